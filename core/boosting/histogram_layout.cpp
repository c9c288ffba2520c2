#include "boosting/histogram_layout.hpp"

#include <numeric>
#include <utility>

#include "common/parallel.hpp"
#include "common/vectors.hpp"

namespace splitwood {
namespace {

// A part's cells fit in the second cache.
constexpr Index columns_per_part = 64, rows_per_checkpoint = 1 << 16, rows_ahead = 24, few_columns = 8;
constexpr Index byte_codes = 256;
// Listing a column's unusual rows pays if they are at most one in this many.
constexpr Index rows_per_unusual = 10;

template <Index statistics>
struct Cell {
  Fixed statistic[statistics];

  void operator+=(const Cell& other) {
    for (Index i = 0; i < statistics; ++i) statistic[i] += other.statistic[i];
  }
};

template <Index statistics, class Cells>
void add_rows(std::span<const std::int32_t> rows, const std::uint8_t* bytes, Index row_bytes,
              const Cell<statistics>* amounts, Index columns, Cells cells_of) {
  const Index size = std::ssize(rows);
  for (Index place = 0; place < size; ++place) {
    const Index coming = rows[std::min(place + rows_ahead, size - 1)];
    prefetch(bytes + coming * row_bytes);
    prefetch(bytes + coming * row_bytes + columns - 1);
    prefetch(amounts + coming);
    const std::uint8_t* const codes = bytes + rows[place] * row_bytes;
    const Cell<statistics> amount = amounts[rows[place]];
    Index column = 0;
    for (; column + 4 <= columns; column += 4) {
      for (Index each = 0; each < 4; ++each) cells_of(column + each)[codes[column + each]] += amount;
    }
    for (Index each = 0; each < 3 && column + each < columns; ++each)
      cells_of(column + each)[codes[column + each]] += amount;
  }
}

// The commonest code and its share of the rows, judged from a few thousand.
std::pair<Index, double> find_usual(const BinnedColumn& column, bool is_shared) {
  if (is_shared || column.borrowed) return {0, 0};
  if (column.sparse) return {column.usual_code, 1};
  std::vector<Index> counts(column.missing_code + 1);
  const Index step = column.rows / 4096 + 1;
  std::visit(
      [&](const auto& codes) {
        for (Index row = 0; row < column.rows; row += step) ++counts[codes[row]];
      },
      column.codes);
  const auto usual = std::ranges::max_element(counts);
  return {usual - counts.begin(), static_cast<double>(*usual * step) / static_cast<double>(column.rows)};
}

}  // namespace

HistogramLayout::HistogramLayout(const BinnedTable& binned, bool is_shared, int threads)
    : binned_(binned), first_cells_(binned.columns.size()), usual_codes_(binned.columns.size(), -1) {
  std::vector<Index> dense, listed;
  for (Index feature = 0; feature < std::ssize(binned.columns); ++feature) {
    const auto [code, share] = find_usual(*binned.columns[feature], is_shared);
    const bool is_dense = binned.columns[feature]->is_dense_bytes() && rows_per_unusual * (1 - share) > 1;
    (is_dense ? dense : listed).push_back(feature);
    if (!is_dense) usual_codes_[feature] = code;
  }
  // A few such columns cost less as bytes than a list for each row does.
  const auto is_bytes = [&](Index feature) { return binned.columns[feature]->is_dense_bytes(); };
  if (std::ssize(listed) <= few_columns && std::ranges::all_of(listed, is_bytes)) {
    dense.insert(dense.end(), listed.begin(), listed.end());
    listed.clear();
    std::ranges::fill(usual_codes_, -1);
  }

  Index cells = 0, codes = 0;
  for (const Index feature : dense) codes += binned.columns[feature]->missing_code + 1;
  is_padded_ = 4 * codes > 3 * byte_codes * std::ssize(dense);
  const auto place = [&](Index feature) {
    return first_cells_[feature] = std::exchange(cells, cells + binned.columns[feature]->missing_code + 1);
  };
  std::vector<const BinnedColumn*> bytes;
  for (const Index feature : dense) {
    if (bytes.size() % columns_per_part == 0) part_cells_.push_back(cells);
    dense_cells_.push_back(place(feature));
    if (is_padded_) cells = dense_cells_.back() + byte_codes;
    bytes.push_back(binned.columns[feature]);
  }
  if (!listed.empty()) part_cells_.push_back(cells);
  std::ranges::for_each(listed, place);
  part_cells_.push_back(cells);
  require(cells <= most_rows, "the columns have too many bins in all");
  if (!bytes.empty()) lay_out_rows(bytes, threads);
  if (!listed.empty()) list_entries(listed);
}

void HistogramLayout::lay_out_rows(std::span<const BinnedColumn* const> columns, int threads) {
  by_row_ = columns[0]->bytes();
  row_bytes_ = columns[0]->byte_stride;
  bool is_in_place = true;
  for (Index place = 1; place < std::ssize(columns); ++place)
    is_in_place &= columns[place]->bytes() - place == by_row_ && columns[place]->byte_stride == row_bytes_;
  if (is_in_place) return;
  row_bytes_ = (std::ssize(columns) + 7) / 8 * 8;
  copied_ = interleave(columns, binned_.rows, row_bytes_, threads);
  by_row_ = copied_.data();
}

void HistogramLayout::list_entries(std::span<const Index> features) {
  const auto for_each_unusual = [&](auto visit) {
    for (const Index feature : features) {
      const BinnedColumn& column = *binned_.columns[feature];
      std::visit(
          [&, usual = usual_codes_[feature]](const auto& codes) {
            for (Index place = 0; place < std::ssize(codes); ++place) {
              if (codes[place] != usual)
                visit(column.sparse ? column.stored_rows[place] : place,
                      first_cells_[feature] + codes[place]);
            }
          },
          column.codes);
    }
  };
  first_entries_.assign(binned_.rows + 2, 0);
  for_each_unusual([&](Index row, Index) { ++first_entries_[row + 2]; });
  std::partial_sum(first_entries_.begin(), first_entries_.end(), first_entries_.begin());
  entries_.resize(first_entries_.back());
  for_each_unusual(
      [&](Index row, Index cell) { entries_[first_entries_[row + 1]++] = static_cast<std::uint32_t>(cell); });
}

template <Index statistics>
void HistogramLayout::build_group(Index part, std::span<const std::int32_t> rows, const Fixed* amounts,
                                  Fixed* histogram) const {
  const auto* const by_row = reinterpret_cast<const Cell<statistics>*>(amounts);
  auto* const cells = reinterpret_cast<Cell<statistics>*>(histogram);
  const Index first = part * columns_per_part,
              last = std::min(first + columns_per_part, std::ssize(dense_cells_));
  if (first >= last) {
    return vectorised([&, entries = entries_.data()] {
      for (const Index row : rows) {
        const Cell<statistics> amount = by_row[row];
        for (const Index cell : std::span(entries + first_entries_[row], entries + first_entries_[row + 1]))
          cells[cell] += amount;
      }
    });
  }
  Cell<statistics>* by_column[columns_per_part];
  for (Index column = first; column < last; ++column)
    by_column[column - first] = cells + dense_cells_[column];
  for (Index begin = 0; begin < std::ssize(rows); begin += rows_per_checkpoint) {
    if (begin > 0) checkpoint();
    const auto some = rows.subspan(begin, std::min(rows_per_checkpoint, std::ssize(rows) - begin));
    const auto add = [&](auto cells_of) {
      vectorised(
          [&] { add_rows<statistics>(some, by_row_ + first, row_bytes_, by_row, last - first, cells_of); });
    };
    is_padded_ ? add([start = by_column[0]](Index column) { return start + column * byte_codes; })
               : add([&](Index column) { return by_column[column]; });
  }
}

void HistogramLayout::build_histograms(Index part, std::span<const std::int32_t> rows, const Fixed* amounts,
                                       Index statistics, Fixed* histogram) const {
  std::fill(histogram + part_cells_[part] * statistics, histogram + part_cells_[part + 1] * statistics, 0);
  if (statistics == 2) build_group<2>(part, rows, amounts, histogram);
  if (statistics == 4) build_group<4>(part, rows, amounts, histogram);
  if (statistics == 8) build_group<8>(part, rows, amounts, histogram);
}

void HistogramLayout::read(Index feature, Fixed* histogram, const Fixed* total, const Units& given,
                           Histogram& output) const {
  const Units units = given;
  const Index codes = binned_.columns[feature]->missing_code + 1, statistics = units.statistics;
  Fixed* const cells = histogram + first_cells_[feature] * statistics;
  if (const Index usual = usual_codes_[feature]; usual >= 0) {
    for (Index statistic = 0; statistic < statistics; ++statistic) {
      Fixed rest = total[statistic];
      cells[usual * statistics + statistic] = 0;
      for (Index code = 0; code < codes; ++code) rest -= cells[code * statistics + statistic];
      cells[usual * statistics + statistic] = rest;
    }
  }
  output.reset(units.gradients, false, codes + 1);
  const auto collect = [&](auto width) {
    double* const bins = output.cell(0);
    Code* const collected = output.codes.data();
    Index size = 0;
    for (Index code = 0; code < codes; ++code) {
      const Fixed* const cell = cells + code * statistics;
      if (width > 1 && cell[0] == 0) continue;
      units.convert(cell, width, bins + size * (width + 3));
      collected[size] = static_cast<Code>(code);
      size += cell[0] != 0;
    }
    return size;
  };
  output.size = units.gradients == 1 ? collect(std::integral_constant<Index, 1>()) : collect(units.gradients);
  output.has_missing = cells[(codes - 1) * statistics] != 0;
}

}  // namespace splitwood
