// The vocabulary that every kernel shares.
//
//   row       a line of the user's table
//   frontier  the nodes of the depth that is being grown
//   slot      a row's place in the frontier; each node owns a contiguous range of slots
//   entry     a slot in a column's sorted order, marked if its value differs from the previous entry's
//   run       consecutive entries with one value; a column's gaps are its last run
//   cut       a position in a list of entries; those before it go to the first branch
//   loss      a node's impurity times its weight
//   gain      the drop in loss that a cut brings
//   bin       a range of a column's values, or one level; a code is a bin's number
//   tally     the sums of a node's rows in each bin of a column
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <stdexcept>
#include <vector>

#include "common/memory.hpp"

namespace splitwood {

using Index = std::ptrdiff_t;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Entries hold no values, so a sorted column takes no more room than a float32 one.
using Entry = std::uint32_t;
inline constexpr Index most_rows = std::numeric_limits<std::int32_t>::max() - 1;

inline Entry make_entry(Index slot, bool starts_run) { return static_cast<Entry>(slot) << 1 | starts_run; }
inline Index slot_of(Entry entry) { return entry >> 1; }
inline bool starts_run(Entry entry) { return entry & 1; }

template <class Visit>
void for_each_run(std::span<const Entry> entries, Visit visit) {
  for (auto begin = entries.begin(), end = begin; begin != entries.end(); begin = end) {
    end = std::find_if(begin + 1, entries.end(), starts_run);
    visit(std::span(begin, end));
  }
}

inline double times_log(double count) { return count > 0 ? count * std::log2(count) : 0; }

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// Scratch space only grows, so that no node pays for an allocation.
template <class Buffer>
auto* ensure_size(Buffer& buffer, Index size) {
  if (std::ssize(buffer) < size) buffer.resize(size);
  return buffer.data();
}

// SplitMix64's mixer. Random draws are hashes, so that they don't depend on which thread makes them.
inline std::uint64_t mix(std::uint64_t seed, std::uint64_t part) {
  std::uint64_t bits = seed + (part + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

inline double unit_draw(std::uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

}  // namespace splitwood
