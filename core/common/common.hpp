// The types and helpers that the whole core shares, with the standard headers that it uses throughout.
//
// The core's own terms:
//   frontier        the nodes at the depth that the exact engine is growing
//   slot            a row's position once the rows are grouped by node; a node owns a range of slots
//   place           a position within one node, or in any other short list
//   entry           a slot in a column's sorted order, flagged if its value differs from the previous entry's
//   run             consecutive entries with equal values; a column's missing values are its last run
//   cut             a candidate split of an ordered list: the items before it go to the first branch
//   sweep           one pass that scores every cut of a list
//   code            the number of a value's bin or category; missing values have the highest
//   loss            a node's impurity times its weight; a split's gain is the drop in loss
//   proxy gain      minus a branch's loss, up to terms that cancel in a gain (scikit-learn's proxy)
//   chance gain     about what one more category of a column of pure noise adds to a node's best gain
//   score           a split's gain less the penalty for many categories; in boosting also a raw prediction
//   relative error  a row's squared distance from its node's value, over the node's mean of those
//   worker          a process that holds some of a cluster's rows; a thread is always called a thread
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "common/memory.hpp"

namespace splitwood {

using Index = std::ptrdiff_t;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Entries hold no values, so a sorted column takes no more memory than a float32 one.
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

// A stable partition without branches: each row is written to both sides, and only one side advances. So each
// needs space for one extra row. `first` may be `rows`. Returns how many rows took the first branch.
// branch_of(place, the rows so far in the first branch) returns 0 or 1.
Index partition_rows(const std::int32_t* rows, Index size, std::int32_t* first, std::int32_t* second,
                     auto branch_of) {
  Index firsts = 0, seconds = 0;
  for (Index place = 0; place < size; ++place) {
    const std::int32_t row = rows[place];
    const Index branch = branch_of(place, firsts);
    first[firsts] = second[seconds] = row;
    firsts += 1 - branch;
    seconds += branch;
  }
  return firsts;
}

// Returns an unsigned integer that sorts as the number does. Adding zero makes -0 equal to +0.
template <class Bits, class Number>
Bits ordered_bits(Number number) {
  constexpr int top = sizeof(Bits) * 8 - 1;
  const Bits bits = std::bit_cast<Bits>(number + Number{0});
  return bits ^ (-(bits >> top) | Bits{1} << top);
}

// Returns the sum of term(0) to term(size - 1), in a fixed order that vectorises.
template <class Term>
double sum_of(Index size, Term term) {
  double partial_sums[8] = {};
  Index first = 0;
  for (; first + 8 <= size; first += 8) {
    for (Index k = 0; k < 8; ++k) partial_sums[k] += term(first + k);
  }
  for (; first < size; ++first) partial_sums[0] += term(first);
  return std::accumulate(partial_sums, partial_sums + 8, 0.0);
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
inline std::uint64_t mix(std::uint64_t seed, std::uint64_t salt) {
  std::uint64_t bits = seed + (salt + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

inline double unit_draw(std::uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

}  // namespace splitwood
