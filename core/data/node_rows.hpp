// Reads a column's codes for the rows of one node, whatever form the column takes.
#pragma once

#include <atomic>

#include "data/binned_table.hpp"

namespace splitwood {

struct NodeRows {
  const BinnedTable& table;
  std::span<const std::int32_t> rows;  // ascending
  Index first_slot;
  // Each row's slot or -1, to speed up sparse columns; may be null. Other threads write to it too.
  const std::atomic<std::int32_t>* slots;

  Index size() const { return std::ssize(rows); }

  // Calls visit(place, code) in order. For a sparse column it skips the rows in the most frequent bin.
  template <class Visit>
  void visit_codes(Index feature, Visit visit) const {
    const BinnedColumn& column = *table.columns[feature];
    if (column.sparse)
      return std::visit([&](const auto& codes) { visit_stored(column, codes, visit); }, column.codes);
    if (!column.is_dense_bytes())
      return std::visit([&](const auto& codes) { visit_dense(codes.data(), 1, visit); }, column.codes);
    // Until a node's rows are this scattered, a column's own cache lines serve several each.
    constexpr Index rows_apart = 5;
    const bool by_row = table.place_in_row[feature] >= 0 && size() * rows_apart < table.rows;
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
      for (Index i = 0; i < std::ssize(stored); ++i) {
        const Index place = slots[stored[i]].load(std::memory_order_relaxed) - first_slot;
        if (static_cast<std::size_t>(place) < rows.size()) visit(place, Code{codes[i]});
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
