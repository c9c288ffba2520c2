// For each row, the sparse columns that store it. A small node can then pass over the columns that it has
// nothing in.
#pragma once

#include "data/binned_table.hpp"

namespace splitwood {

class StoredByRow {
 public:
  explicit StoredByRow(const BinnedTable& table)
      : starts_(table.rows + 2), dense_((table.columns.size() + 63) / 64) {
    for (const BinnedColumn* column : table.columns) {
      for (const Index row : column->stored_rows) ++starts_[row + 2];
    }
    std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
    features_.resize(starts_.back());
    for (std::uint32_t feature = 0; feature < table.columns.size(); ++feature) {
      if (!table.columns[feature]->sparse) dense_[feature / 64] |= std::uint64_t{1} << feature % 64;
      for (const Index row : table.columns[feature]->stored_rows) features_[starts_[row + 1]++] = feature;
    }
  }

  // Sets a bit for each column that is dense or stores any of the rows, and clears the others.
  void mark_columns(std::span<const std::int32_t> rows, std::vector<std::uint64_t>& marks) const {
    marks = dense_;
    std::uint64_t* const words = marks.data();
    for (const Index row : rows) {
      for (const std::uint32_t feature :
           std::span(features_.data() + starts_[row], features_.data() + starts_[row + 1]))
        words[feature / 64] |= std::uint64_t{1} << feature % 64;
    }
  }

 private:
  std::vector<Index> starts_;
  RowVector<std::uint32_t> features_;
  std::vector<std::uint64_t> dense_;
};

}  // namespace splitwood
