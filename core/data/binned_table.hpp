// A table of codes: each value is replaced by the number of its bin or category. Missing values come last.
#pragma once

#include <mutex>
#include <variant>

#include "data/bins.hpp"
#include "data/threshold_ranks.hpp"

namespace splitwood {

using Code = std::uint32_t;

struct BinnedColumn {
  // A categorical column has `categories`; any other has `its_bins`. `copy` may be a faster view of `column`.
  BinnedColumn(const Column& column, const Column& copy, Index row_count, Bins its_bins, Index categories);
  // Leaves the codes for the caller to fill. `column` may have no data.
  BinnedColumn(const Column& column, Index row_count, Bins its_bins, Index categories);

  Column values;
  Index rows;
  Bins bins;
  Code missing_code;
  bool has_mixed_bins = false;            // whether any bin holds several distinct values
  std::vector<std::uint8_t> mixed_bytes;  // if any does, and codes are bytes: by code, whether its bin does
  // A sparse column has codes only for `stored_rows`. The other rows are in `most_frequent_bin`.
  bool sparse = false;
  Code most_frequent_bin = 0;
  std::vector<std::int32_t> stored_rows;
  std::variant<RowVector<std::uint8_t>, RowVector<std::uint16_t>, RowVector<Code>> codes;
  // One-byte codes that the caller owns, if `codes` is empty.
  const std::uint8_t* borrowed = nullptr;
  Index byte_stride = 1;

  bool is_category() const { return values.kind == Kind::category; }
  bool is_dense_bytes() const { return !sparse && codes.index() == 0; }
  const std::uint8_t* bytes() const { return borrowed ? borrowed : std::get<0>(codes).data(); }
  void find_codes(const ThresholdRanks& ranks, std::span<const double> cells, Code* found) const;

  // Returns a threshold between bins `low` and `high`, as near as possible to `preferred` (NaN for halfway).
  double threshold(Code low, Code high, double preferred) const;
  // Returns the bin whose upper edge is the nearest to `preferred`, of the edges between `low` and `high`.
  Code nearest_edge(Code low, Code high, double preferred) const;
  // Returns a threshold near `preferred` between two of the column's own values.
  double threshold_within(double low, double high, double preferred) const;
};

// Returns some columns' one-byte codes in row-major order, with each row padded to `row_bytes`.
RowVector<std::uint8_t> interleave(std::span<const BinnedColumn* const> columns, Index rows, Index row_bytes,
                                   int threads);

class StoredByRow;

struct BinnedTable {
  BinnedTable(std::vector<const BinnedColumn*> binned, bool keep_rows, int threads);

  std::vector<const BinnedColumn*> columns;
  Index rows;
  // With `keep_rows`, a row-major copy of the dense one-byte columns. Scattered rows then miss the cache
  // once each, and not once per column.
  RowVector<std::uint8_t> by_row;
  Index row_bytes = 0;              // a multiple of 8
  std::vector<Index> place_in_row;  // by column; -1 if it has none
  // The sparse columns, and their stored codes in all.
  Index sparse_columns = 0, stored_codes = 0;
  bool has_many_categories = false;  // whether any column has more than one
  bool has_values = true;            // whether every column still has its own

  // It is built on first use, by whichever thread asks.
  const StoredByRow& stored_by_row() const;

 private:
  struct Lazy {
    std::once_flag once;
    std::shared_ptr<const StoredByRow> stored_by_row;
  };
  std::shared_ptr<Lazy> lazy_ = std::make_shared<Lazy>();
};

}  // namespace splitwood
