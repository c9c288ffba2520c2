// Each column is sorted once; every tree grown on the table starts from that order.
#pragma once

#include "data/column.hpp"

namespace splitwood {

struct SortedColumn {
  Column values;
  bool has_missing = false;
  // Slots are row numbers here, and equal values are in row order.
  std::shared_ptr<RowVector<Entry>> entries;
  Index negatives = 0;  // in a sparse column, whose zeros have no entries, those that come before them
};

struct SortedTable {
  SortedTable(const std::vector<Column>& unsorted, Index row_count, int threads);

  std::vector<SortedColumn> columns;
  Index rows;
  bool is_sparse;  // whether any column is
};

}  // namespace splitwood
