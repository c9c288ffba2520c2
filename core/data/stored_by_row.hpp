// For each row, the sparse columns that store it. A small node can then pass over the columns that it has
// nothing in.
#pragma once

#include "data/binned_table.hpp"

namespace splitwood {

class StoredByRow {
 public:
  explicit StoredByRow(const BinnedTable& table) : starts_(table.rows + 2) {
    for (const BinnedColumn* column : table.columns) {
      for (const Index row : column->stored_rows) ++starts_[row + 2];
    }
    std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
    features_.resize(starts_.back());
    for (std::uint32_t feature = 0; feature < table.columns.size(); ++feature) {
      if (!table.columns[feature]->sparse) dense_.push_back(feature);
      for (const Index row : table.columns[feature]->stored_rows) features_[starts_[row + 1]++] = feature;
    }
  }

  std::span<const std::uint32_t> dense_columns() const { return dense_; }
  std::span<const std::uint32_t> of_row(Index row) const {
    return {features_.data() + starts_[row], features_.data() + starts_[row + 1]};
  }

 private:
  std::vector<Index> starts_;
  RowVector<std::uint32_t> features_;
  std::vector<std::uint32_t> dense_;
};

// The columns that may split a node. Each thread has its own.
class StoredColumns {
 public:
  bool has_all() const { return has_all_; }
  bool has(Index feature) const { return has_all_ || stamps_[feature] >= stamp_; }

  void take_all() { has_all_ = true; }
  // Takes the dense columns, and the sparse ones that store any of these rows.
  void take(const BinnedTable& table, std::span<const std::int32_t> rows) {
    const StoredByRow& stored = table.stored_by_row();
    // A new stamp drops the last node's columns without a pass over them.
    if (stamps_.empty() || ++stamp_ == always) {
      stamps_.assign(table.columns.size(), 0);
      for (const Index feature : stored.dense_columns()) stamps_[feature] = always;
      stamp_ = 1;
    }
    std::uint8_t* const stamps = stamps_.data();
    const std::uint8_t stamp = stamp_;
    for (const Index row : rows) prefetch(stored.of_row(row).data());
    for (const Index row : rows) {
      for (const Index feature : stored.of_row(row)) stamps[feature] = stamp;
    }
    has_all_ = false;
  }

 private:
  static constexpr std::uint8_t always = 0xff;
  std::vector<std::uint8_t> stamps_;
  std::uint8_t stamp_ = 0;
  bool has_all_ = true;
};

}  // namespace splitwood
