// Reads a column's codes for the rows of one node, whatever form the column takes.
#pragma once

#include <atomic>

#include "data/gathered_codes.hpp"

namespace splitwood {

struct NodeRows {
  const BinnedTable& table;
  std::span<const std::int32_t> rows;  // ascending
  Index first_slot;
  // Each row's slot or -1, to speed up sparse columns; may be null. Other threads write to it too.
  const std::atomic<std::int32_t>* slots;
  const GatheredCodes* gathered = nullptr;  // for these rows, if any were

  Index size() const { return std::ssize(rows); }
  // Until a node's rows are this scattered, a column's own cache lines serve several each.
  bool are_scattered() const {
    constexpr Index rows_apart = 5;
    return size() * rows_apart < table.rows;
  }

  // Calls visit(place, code) in order. For a sparse column it skips the rows in the most frequent bin.
  template <class Visit>
  void visit_codes(Index feature, Visit visit) const {
    const BinnedColumn& column = *table.columns[feature];
    if (column.sparse)
      return std::visit([&](const auto& codes) { visit_stored(column, codes, visit); }, column.codes);
    if (!column.is_dense_bytes())
      return std::visit([&](const auto& codes) { visit_dense(codes.data(), 1, visit); }, column.codes);
    if (const std::uint8_t* __restrict const codes = gathered ? gathered->find(feature) : nullptr) {
      for (Index place = 0, count = size(); place < count; ++place) visit(place, Code{codes[place]});
      return;
    }
    const bool by_row = table.place_in_row[feature] >= 0 && are_scattered();
    visit_dense(by_row ? table.by_row.data() + table.place_in_row[feature] : column.bytes(),
                by_row ? table.row_bytes : column.byte_stride, visit);
  }

  // Writes branch_of(code) for each row.
  void mark_branches(Index feature, std::uint8_t* branches, auto branch_of) const {
    const BinnedColumn& column = *table.columns[feature];
    if (column.sparse) std::fill_n(branches, size(), branch_of(column.most_frequent_bin));
    visit_codes(feature, [=](Index place, Code code) { branches[place] = branch_of(code); });
  }

 private:
  // Lists the positions of those given rows that are in the node, by their slots, and returns how many are.
  Index find_own(std::span<const std::int32_t> given, std::int32_t* positions) const;

  template <class Stored, class Visit>
  void visit_dense(const Stored* codes, Index stride, Visit visit) const {
    const std::int32_t* const numbers = rows.data();
    // In a table too long for the cache, the processor doesn't run far enough ahead by itself.
    constexpr Index rows_ahead = 96, most_cached_rows = 200'000;
    const Index count = size();
    Index place = 0;
    for (const Index last = table.rows > most_cached_rows ? count - rows_ahead : 0; place < last; ++place) {
      prefetch(codes + numbers[place + rows_ahead] * stride);
      visit(place, Code{codes[numbers[place] * stride]});
    }
    for (; place < count; ++place) visit(place, Code{codes[numbers[place] * stride]});
  }

  // Looks up whichever list is much the shorter in the other.
  template <class Codes, class Visit>
  void visit_stored(const BinnedColumn& column, const Codes& codes, Visit visit) const {
    constexpr Index steps_per_search = 24;
    const std::vector<std::int32_t>& stored = column.stored_rows;
    const bool has_many_rows = size() * steps_per_search > std::ssize(stored);
    if (has_many_rows && slots) {
      constexpr Index block_size = 256;
      std::int32_t positions[block_size];
      for (Index begin = 0; begin < std::ssize(stored); begin += block_size) {
        const auto block = std::span(stored).subspan(begin, std::min(block_size, std::ssize(stored) - begin));
        for (const Index i : std::span(positions, find_own(block, positions)))
          visit(slots[block[i]].load(std::memory_order_relaxed) - first_slot, Code{codes[begin + i]});
      }
      return;
    }
    auto found = stored.begin();
    for (Index place = 0; place < size(); ++place) {
      found = has_many_rows ? std::find_if(found, stored.end(), [&](Index row) { return row >= rows[place]; })
                            : std::lower_bound(found, stored.end(), rows[place]);
      if (found != stored.end() && *found == rows[place]) visit(place, Code{codes[found - stored.begin()]});
    }
  }
};

}  // namespace splitwood
