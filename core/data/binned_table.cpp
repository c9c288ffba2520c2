#include "data/binned_table.hpp"

#include "common/parallel.hpp"
#include "data/stored_by_row.hpp"
#include "data/threshold.hpp"

namespace splitwood {
namespace {

constexpr Index block_rows = 1024;
// A sparse column stays sparse if it stores at most one row in this many.
constexpr Index rows_per_stored = 8;
// A drawn threshold falls in one of this many parts of the space between two values, and so prints briefly.
constexpr double slices = 16;

}  // namespace

void BinnedColumn::find_codes(const ThresholdRanks& ranks, std::span<const double> cells, Code* found) const {
  if (!is_category()) ranks.count_below(cells.data(), std::ssize(cells), found);
  for (Index i = 0; i < std::ssize(cells); ++i) {
    if (std::isnan(cells[i])) {
      found[i] = missing_code;
    } else if (is_category()) {
      require(cells[i] < missing_code - 1, "a category is out of range");
      found[i] = cells[i] < 0 ? missing_code - 1 : static_cast<Code>(cells[i]);
    }
  }
}

BinnedColumn::BinnedColumn(const Column& column, Index row_count, Bins its_bins, Index categories)
    : values(column), rows(row_count), bins(std::move(its_bins)) {
  require(rows > 0 && rows <= most_rows && categories >= 0 && categories <= most_rows,
          "a table needs from 1 to 2,147,483,646 rows");
  // The code after the categories is for an unseen one, which only a held-out row can have.
  missing_code = static_cast<Code>(is_category() ? categories + 1 : bins.size());
  for (Index bin = 0; bin < bins.size(); ++bin) has_mixed_bins |= bins.is_mixed(bin);
  mixed_bytes.resize(has_mixed_bins && missing_code <= 0xff ? missing_code + 1 : 0);
  for (Index bin = 0; bin + 1 < std::ssize(mixed_bytes) && bin < bins.size(); ++bin)
    mixed_bytes[bin] = bins.is_mixed(bin);
  if (missing_code > 0xff) codes.emplace<1>();
  if (missing_code > 0xffff) codes.emplace<2>();
}

BinnedColumn::BinnedColumn(const Column& column, const Column& copy, Index row_count, Bins its_bins,
                           Index categories)
    : BinnedColumn(column, row_count, std::move(its_bins), categories) {
  const ThresholdRanks ranks(bins.edges);
  if (copy.sparse && !is_category() && rows_per_stored * std::ssize(copy.stored_rows) <= rows) {
    find_codes(ranks, std::array{0.0}, &most_frequent_bin);
    sparse = !bins.is_mixed(most_frequent_bin);  // or the values that share zero's bin would be taken for 0
  }

  std::visit(
      [&]<class Stored>(RowVector<Stored>& narrow) {
        double block[block_rows];
        Code found[block_rows];
        if (sparse) {
          const Index stored = std::ssize(copy.stored_rows);
          stored_rows.resize(stored);
          narrow.resize(stored);
          Index kept = 0;
          for (Index begin = 0; begin < stored; begin += block_rows) {
            const Index count = std::min(block_rows, stored - begin);
            for (Index i = 0; i < count; ++i) block[i] = copy.stored(begin + i);
            find_codes(ranks, std::span(block).first(count), found);
            for (Index i = 0; i < count; ++i) {
              stored_rows[kept] = copy.stored_rows[begin + i];
              narrow[kept] = static_cast<Stored>(found[i]);
              kept += found[i] != most_frequent_bin;
            }
          }
          stored_rows.resize(kept);
          narrow.resize(kept);
          return;
        }
        narrow.resize(rows);
        for (Index begin = 0; begin < rows; begin += block_rows) {
          const Index count = std::min(block_rows, rows - begin);
          copy.read(begin, count, block);
          find_codes(ranks, std::span(block).first(count), found);
          std::copy_n(found, count, narrow.data() + begin);
        }
      },
      codes);
}

double BinnedColumn::threshold_within(double low, double high, double preferred) const {
  if (!std::isnan(preferred) && std::isfinite(high - low)) {
    const double slice = std::clamp(std::floor((preferred - low) / (high - low) * slices), 0.0, slices - 1);
    const double from = std::lerp(low, high, slice / slices), to = std::lerp(low, high, (slice + 1) / slices);
    if (from < to) return threshold_between(from, to, values.kind, values.single_precision);
  }
  return threshold_between(low, high, values.kind, values.single_precision);
}

double BinnedColumn::threshold(Code low, Code high, double preferred) const {
  if (high == low + 1 && (has_mixed_bins || std::isnan(preferred))) return bins.edges[low];
  // Where bins are single values nothing is lost, so the threshold is the one that an exact search gives.
  if (!has_mixed_bins) return threshold_within(bins.highest[low], bins.lowest[high], preferred);
  return bins.edges[nearest_edge(low, high, preferred)];
}

Code BinnedColumn::nearest_edge(Code low, Code high, double preferred) const {
  if (std::isnan(preferred)) preferred = std::midpoint(bins.highest[low], bins.lowest[high]);
  const auto first = bins.edges.begin() + low;
  const auto above = std::lower_bound(first, bins.edges.begin() + high - 1, preferred);
  return static_cast<Code>(above - bins.edges.begin() -
                           (above != first && preferred - above[-1] <= *above - preferred));
}

RowVector<std::uint8_t> interleave(std::span<const BinnedColumn* const> columns, Index rows, Index row_bytes,
                                   int threads) {
  RowVector<std::uint8_t> by_row(rows * row_bytes);
  const int thread_count = threads_for(rows * row_bytes / 4, threads);
  parallel_for((rows + block_rows - 1) / block_rows, thread_count, [&](Index block, int) {
    const Index begin = block * block_rows, end = std::min(rows, begin + block_rows), stride = row_bytes;
    std::uint8_t* const output = by_row.data();
    for (Index place = 0; place < std::ssize(columns); ++place) {
      const std::uint8_t* const input = columns[place]->bytes();
      const Index step = columns[place]->byte_stride;
      for (Index row = begin; row < end; ++row) output[row * stride + place] = input[row * step];
    }
  });
  return by_row;
}

BinnedTable::BinnedTable(std::vector<const BinnedColumn*> binned, bool keep_rows, int threads)
    : columns(std::move(binned)), place_in_row(columns.size(), -1) {
  require(!columns.empty(), "a table needs a column");
  rows = columns[0]->rows;
  std::vector<const BinnedColumn*> bytes;
  for (Index column = 0; column < std::ssize(columns); ++column) {
    require(columns[column]->rows == rows, "the columns differ in length");
    sparse_columns += columns[column]->sparse;
    stored_codes += std::ssize(columns[column]->stored_rows);
    has_many_categories |= columns[column]->is_category() && columns[column]->missing_code > 2;
    has_values &= columns[column]->values.data || columns[column]->values.sparse;
    if (!keep_rows || !columns[column]->is_dense_bytes() || columns[column]->byte_stride > 1) continue;
    place_in_row[column] = std::ssize(bytes);
    bytes.push_back(columns[column]);
  }
  row_bytes = (std::ssize(bytes) + 7) / 8 * 8;
  by_row = interleave(bytes, rows, row_bytes, threads);
}

const StoredByRow& BinnedTable::stored_by_row() const {
  std::call_once(lazy_->once, [&] { lazy_->stored_by_row = std::make_shared<const StoredByRow>(*this); });
  return *lazy_->stored_by_row;
}

}  // namespace splitwood
