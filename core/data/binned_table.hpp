// A table of codes: each cell is the number of its bin or level, and gaps have the code after the last.
#pragma once

#include <variant>

#include "data/bins.hpp"

namespace splitwood {

using Code = std::uint32_t;

struct BinnedColumn {
  // A category has `categories`, and anything else has `its_bins`. `copy` may be a faster view of `column`.
  BinnedColumn(const Column& column, const Column& copy, Index row_count, Bins its_bins, Index categories);
  // With no codes yet, and no values if `column` has none.
  BinnedColumn(const Column& column, Index row_count, Bins its_bins, Index categories);

  Column values;
  Index rows;
  Bins bins;
  Code missing_code;
  bool has_mixed_bins = false;
  // A sparse column has codes only for `stored_rows`. The other rows have `usual_code`.
  bool sparse = false;
  Code usual_code = 0;
  std::vector<std::int32_t> stored_rows;
  std::variant<RowVector<std::uint8_t>, RowVector<std::uint16_t>, RowVector<Code>> codes;
  // In place of those, bytes that the caller keeps.
  const std::uint8_t* borrowed = nullptr;
  Index byte_stride = 1;

  bool is_category() const { return values.kind == Kind::category; }
  bool is_dense_bytes() const { return !sparse && codes.index() == 0; }
  const std::uint8_t* bytes() const { return borrowed ? borrowed : std::get<0>(codes).data(); }
  void find_codes(std::span<const double> cells, Code* found) const;

  // A threshold that parts bins `low` and `high`, as near as may be to `aim` (NaN for halfway).
  double threshold(Code low, Code high, double aim) const;
  // The last bin before the edge that is nearest to it.
  Code nearest_edge(Code low, Code high, double aim) const;
  // A threshold between two of the column's own values.
  double threshold_within(double low, double high, double aim) const;
};

// The bytes of some columns a row at a time, with each row padded to `row_bytes`.
RowVector<std::uint8_t> interleave(std::span<const BinnedColumn* const> columns, Index rows, Index row_bytes,
                                   int threads);

struct BinnedTable {
  BinnedTable(std::vector<const BinnedColumn*> binned, bool keep_rows, int threads);

  std::vector<const BinnedColumn*> columns;
  Index rows;
  // With `keep_rows`, the dense byte columns again, a row at a time: scattered rows then miss the cache
  // once each, and not once per column.
  RowVector<std::uint8_t> by_row;
  Index row_bytes = 0;              // a multiple of 8
  std::vector<Index> place_in_row;  // by column; -1 if it has none
};

}  // namespace splitwood
