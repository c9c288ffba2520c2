#include "boosting/histogram_layout.hpp"

#include "common/parallel.hpp"
#include "common/simd.hpp"

namespace splitwood {
namespace {

// A group's bins fit in the L2 cache.
constexpr Index columns_per_group = 64, rows_per_checkpoint = 1 << 16, rows_ahead = 24, few_columns = 8;
// A padded column's bins. With just 256, the first bins of all the columns would compete for one set of the
// cache, which makes columns that are mostly zero several times slower.
constexpr Index padded_bins = 260;
// Listing the rows outside a column's most frequent bin pays if they are at most one in this many.
constexpr Index rows_per_listed = 10;

// The words of a bin or a row, as FixedPointFormat describes them. Several scores share one hessian.
template <Index words>
struct GradientPair {
  Fixed word[words];

  void operator+=(const GradientPair& other) {
    for (Index i = 0; i < words; ++i) word[i] += other.word[i];
  }
};

template <Index words, class BinsOf>
void add_rows(std::span<const std::int32_t> rows, const std::uint8_t* bytes, Index row_bytes,
              const GradientPair<words>* pairs, Index columns, BinsOf bins_of) {
  const Index size = std::ssize(rows);
  for (Index place = 0; place < size; ++place) {
    const Index coming = rows[std::min(place + rows_ahead, size - 1)];
    prefetch(bytes + coming * row_bytes);
    prefetch(bytes + coming * row_bytes + columns - 1);
    prefetch(pairs + coming);
    const std::uint8_t* const codes = bytes + rows[place] * row_bytes;
    const GradientPair<words> pair = pairs[rows[place]];
    Index column = 0;
    for (; column + 4 <= columns; column += 4) {
      for (Index each = 0; each < 4; ++each) bins_of(column + each)[codes[column + each]] += pair;
    }
    for (Index each = 0; each < 3 && column + each < columns; ++each)
      bins_of(column + each)[codes[column + each]] += pair;
  }
}

// Returns the most frequent bin and its share of the rows, estimated from a few thousand.
std::pair<Index, double> find_most_frequent(const BinnedColumn& column, bool is_shared) {
  if (is_shared || column.borrowed) return {0, 0};
  if (column.sparse) return {column.most_frequent_bin, 1};
  std::vector<Index> counts(column.missing_code + 1);
  const Index step = column.rows / 4096 + 1;
  std::visit(
      [&](const auto& codes) {
        for (Index row = 0; row < column.rows; row += step) ++counts[codes[row]];
      },
      column.codes);
  const auto frequent = std::ranges::max_element(counts);
  return {frequent - counts.begin(),
          static_cast<double>(*frequent * step) / static_cast<double>(column.rows)};
}

}  // namespace

HistogramLayout::HistogramLayout(const BinnedTable& binned, bool is_shared, int threads)
    : binned_(binned), first_bins_(binned.columns.size()), most_frequent_bins_(binned.columns.size(), -1) {
  std::vector<Index> dense, listed;
  for (Index feature = 0; feature < std::ssize(binned.columns); ++feature) {
    const auto [code, share] = find_most_frequent(*binned.columns[feature], is_shared);
    const bool is_dense = binned.columns[feature]->is_dense_bytes() && rows_per_listed * (1 - share) > 1;
    (is_dense ? dense : listed).push_back(feature);
    if (!is_dense) most_frequent_bins_[feature] = code;
  }
  // A few such columns cost less as bytes than a list for each row does.
  const auto is_bytes = [&](Index feature) { return binned.columns[feature]->is_dense_bytes(); };
  if (std::ssize(listed) <= few_columns && std::ranges::all_of(listed, is_bytes)) {
    dense.insert(dense.end(), listed.begin(), listed.end());
    listed.clear();
    std::ranges::fill(most_frequent_bins_, -1);
  }

  Index bins = 0, codes = 0;
  for (const Index feature : dense) codes += binned.columns[feature]->missing_code + 1;
  is_padded_ = 4 * codes > 3 * padded_bins * std::ssize(dense);
  const auto place = [&](Index feature) {
    return first_bins_[feature] = std::exchange(bins, bins + binned.columns[feature]->missing_code + 1);
  };
  std::vector<const BinnedColumn*> bytes;
  for (const Index feature : dense) {
    if (bytes.size() % columns_per_group == 0) group_starts_.push_back(bins);
    dense_starts_.push_back(place(feature));
    if (is_padded_) bins = dense_starts_.back() + padded_bins;
    bytes.push_back(binned.columns[feature]);
  }
  if (!listed.empty()) group_starts_.push_back(bins);
  std::ranges::for_each(listed, place);
  group_starts_.push_back(bins);
  require(bins <= most_rows, "the columns have too many bins in all");
  if (!bytes.empty()) lay_out_rows(bytes, threads);
  if (!listed.empty()) list_bins(listed);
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

void HistogramLayout::list_bins(std::span<const Index> features) {
  const auto for_each_listed = [&](auto visit) {
    for (const Index feature : features) {
      const BinnedColumn& column = *binned_.columns[feature];
      std::visit(
          [&, frequent = most_frequent_bins_[feature]](const auto& codes) {
            for (Index place = 0; place < std::ssize(codes); ++place) {
              if (codes[place] != frequent)
                visit(column.sparse ? column.stored_rows[place] : place, first_bins_[feature] + codes[place]);
            }
          },
          column.codes);
    }
  };
  row_starts_.assign(binned_.rows + 2, 0);
  for_each_listed([&](Index row, Index) { ++row_starts_[row + 2]; });
  std::partial_sum(row_starts_.begin(), row_starts_.end(), row_starts_.begin());
  listed_bins_.resize(row_starts_.back());
  for_each_listed(
      [&](Index row, Index bin) { listed_bins_[row_starts_[row + 1]++] = static_cast<std::uint32_t>(bin); });
}

template <Index words>
void HistogramLayout::build_group(Index group, std::span<const std::int32_t> rows, const Fixed* pairs,
                                  Fixed* histogram) const {
  const auto* const by_row = reinterpret_cast<const GradientPair<words>*>(pairs);
  auto* const bins = reinterpret_cast<GradientPair<words>*>(histogram);
  const Index first = group * columns_per_group,
              last = std::min(first + columns_per_group, std::ssize(dense_starts_));
  if (first >= last) {
    return vectorised([&, listed = listed_bins_.data()] {
      for (const Index row : rows) {
        const GradientPair<words> pair = by_row[row];
        for (const Index bin : std::span(listed + row_starts_[row], listed + row_starts_[row + 1]))
          bins[bin] += pair;
      }
    });
  }
  GradientPair<words>* by_column[columns_per_group];
  for (Index column = first; column < last; ++column)
    by_column[column - first] = bins + dense_starts_[column];
  for (Index begin = 0; begin < std::ssize(rows); begin += rows_per_checkpoint) {
    if (begin > 0) checkpoint();
    const auto some = rows.subspan(begin, std::min(rows_per_checkpoint, std::ssize(rows) - begin));
    const auto add = [&](auto bins_of) {
      vectorised([&] { add_rows<words>(some, by_row_ + first, row_bytes_, by_row, last - first, bins_of); });
    };
    is_padded_ ? add([start = by_column[0]](Index column) { return start + column * padded_bins; })
               : add([&](Index column) { return by_column[column]; });
  }
}

void HistogramLayout::build_histograms(Index group, std::span<const std::int32_t> rows, const Fixed* pairs,
                                       Index words, Fixed* histogram) const {
  std::fill(histogram + group_starts_[group] * words, histogram + group_starts_[group + 1] * words, 0);
  if (words == 2) build_group<2>(group, rows, pairs, histogram);
  if (words == 4) build_group<4>(group, rows, pairs, histogram);
  if (words == 8) build_group<8>(group, rows, pairs, histogram);
}

void HistogramLayout::read(Index feature, Fixed* histogram, const Fixed* total, const FixedPointFormat& given,
                           Histogram& output) const {
  const FixedPointFormat format = given;
  const Index codes = binned_.columns[feature]->missing_code + 1, words = format.words;
  Fixed* const bins = histogram + first_bins_[feature] * words;
  if (const Index frequent = most_frequent_bins_[feature]; frequent >= 0) {
    for (Index word = 0; word < words; ++word) {
      Fixed rest = total[word];
      bins[frequent * words + word] = 0;
      for (Index code = 0; code < codes; ++code) rest -= bins[code * words + word];
      bins[frequent * words + word] = rest;
    }
  }
  output.reset(format.gradients, false, codes + 1);
  const auto collect = [&](auto width) {
    double* const converted = output.stats(0);
    Code* const collected = output.codes.data();
    Index size = 0;
    for (Index code = 0; code < codes; ++code) {
      const Fixed* const stats = bins + code * words;
      if (width > 1 && stats[0] == 0) continue;
      format.convert(stats, width, converted + size * (width + 3));
      collected[size] = static_cast<Code>(code);
      size += stats[0] != 0;
    }
    return size;
  };
  // A width that is known to the compiler converts a whole bin in a few vector instructions.
  const auto collect_as = [&]<Index width> {
    return vectorised([&] { return collect(std::integral_constant<Index, width>()); });
  };
  output.size = format.gradients == 1   ? collect(std::integral_constant<Index, 1>())
                : format.gradients == 3 ? collect_as.operator()<3>()
                : format.gradients == 7 ? collect_as.operator()<7>()
                                        : collect(format.gradients);
  output.has_missing = bins[(codes - 1) * words] != 0;
}

}  // namespace splitwood
