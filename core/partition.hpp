// Hands a node's sorted entries down to its children, still sorted.
//
// `destination` maps each slot to make_entry(its new slot, false). Renumbering keeps a node's slots
// contiguous, so that lookups by slot fall within the cache as nodes shrink.
#pragma once

#include <span>

#include "common.hpp"

namespace splitwood {

inline constexpr Entry dropped = std::numeric_limits<Entry>::max();

// The children own slots from `begin` and from `middle`. Branch-free, since sides can't be predicted.
inline void partition(std::span<const Entry> entries, const Entry* destination, Index begin, Index middle,
                      Entry* output) {
  const Entry first_on_right = make_entry(middle, false);
  Index left = begin, right = middle;
  // Whether a run has started since each side last received an entry.
  Entry left_mark = 1, right_mark = 1;
  for (const Entry entry : entries) {
    const Entry moved = destination[slot_of(entry)];
    const Index goes_left = -static_cast<Index>(moved < first_on_right);  // all ones, or zero
    const Entry mask = static_cast<Entry>(goes_left);
    left_mark |= entry;
    right_mark |= entry;
    output[right + ((left - right) & goes_left)] = moved | (((left_mark & mask) | (right_mark & ~mask)) & 1);
    left_mark &= ~mask;
    right_mark &= mask;
    left -= goes_left;
    right += 1 + goes_left;
  }
}

// Keeps the entries whose destination isn't `dropped`. `output` needs room for one more than are kept.
inline void select(std::span<const Entry> entries, const Entry* destination, Entry* output) {
  Entry mark = 1;
  for (const Entry entry : entries) {
    const Entry moved = destination[slot_of(entry)];
    const Entry is_dropped = moved == dropped;
    mark |= entry & 1;
    *output = moved | mark;
    output += 1 - is_dropped;
    mark &= is_dropped;
  }
}

}  // namespace splitwood
