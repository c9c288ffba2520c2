// A hash of each row's values, by which copies of a row are found.
#pragma once

#include "common/parallel.hpp"
#include "data/column.hpp"

namespace splitwood {

// A row's hash is the sum of its cells'. A zero adds nothing, so a sparse column costs only what it stores.
inline std::uint64_t hash_of_cell(double value, Index column) {
  const auto bits = std::bit_cast<std::uint64_t>(std::isnan(value) ? not_a_number : value);
  return value == 0 ? 0 : mix(bits ^ bits >> 32, column);
}

inline void hash_rows(std::span<const Column> columns, int threads, std::span<std::uint64_t> hashes) {
  constexpr Index block_rows = 512;  // few enough that a table stored by rows stays in the cache
  const Index rows = std::ssize(hashes), width = std::ssize(columns);
  std::vector<Index> dense;
  std::ranges::fill(hashes, 0);
  for (Index number = 0; number < width; ++number) {
    const Column& column = columns[number];
    if (!column.sparse) dense.push_back(number);
    for (Index place = 0; place < std::ssize(column.stored_rows); ++place)
      hashes[column.stored_rows[place]] += hash_of_cell(column.stored(place), number);
  }
  const int thread_count = threads_for(rows * std::ssize(dense), threads);
  parallel_for((rows + block_rows - 1) / block_rows, thread_count, [&](Index block, int) {
    const Index begin = block * block_rows, count = std::min(block_rows, rows - begin);
    double values[block_rows];
    for (const Index number : dense) {
      columns[number].read(begin, count, values);
      for (Index row = 0; row < count; ++row) hashes[begin + row] += hash_of_cell(values[row], number);
    }
  });
}

}  // namespace splitwood
