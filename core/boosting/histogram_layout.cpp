#include "boosting/histogram_layout.hpp"

#include <cstring>

#include "common/parallel.hpp"
#include "common/simd.hpp"

namespace splitwood {
namespace {

// A group's bins fit in the L2 cache beside a tile, and a slice's in the L1 cache.
constexpr Index columns_per_group = 64, columns_per_slice = 8, codes_per_tile = 1 << 16,
                most_tile_rows = 1024;
// A further group must be worth reading the rows again.
constexpr Index fewest_dense_in_group = 3, fewest_listed_bins_in_group = 8192;
constexpr Index rows_together = 32, tiles_per_checkpoint = 32, few_columns = 8;
// With 256 bins each, the first bins of all the columns would compete for one set of the cache, which makes
// columns that are mostly zero several times slower.
constexpr Index fewest_padded_bins = 192, padded_bins = 260;
// Listing the rows outside a column's most frequent bin pays if they are at most one in this many.
constexpr Index rows_per_listed = 10;

// The words of a bin or a row, as FixedPointFormat describes them. Several scores share one hessian.
template <Index words>
struct GradientPair {
  Fixed word[words];

  void add_to(Fixed* __restrict bin) const {
#ifdef SPLITWOOD_SHUFFLES
    // Left to itself, the compiler adds a word at a time, which takes twice as long.
    constexpr Index together = std::min<Index>(words, 4);
    using Words [[gnu::vector_size(together * sizeof(Fixed))]] = Fixed;
    for (Index i = 0; i < words; i += together) {
      Words own, sums;
      std::memcpy(&own, word + i, sizeof own);
      std::memcpy(&sums, bin + i, sizeof sums);
      sums += own;
      std::memcpy(bin + i, &sums, sizeof sums);
    }
#else
    for (Index i = 0; i < words; ++i) bin[i] += word[i];
#endif
  }
};

// Writes where a slice's `codes` lie among its bins, in words. Each column's bins begin at its start.
void widen(const std::uint8_t* codes, const std::uint16_t* starts, std::uint16_t words,
           std::uint16_t* offsets) {
#ifdef SPLITWOOD_SHUFFLES
  using Bytes [[gnu::vector_size(16)]] = std::uint8_t;
  using Shorts [[gnu::vector_size(16)]] = std::uint16_t;
  using Longs [[gnu::vector_size(16)]] = std::uint64_t;
  std::uint64_t loaded;
  Shorts found;
  std::memcpy(&loaded, codes, sizeof loaded);
  std::memcpy(&found, starts, sizeof found);
  found += (Shorts)__builtin_shufflevector((Bytes)Longs{loaded, 0}, Bytes{}, 0, 16, 1, 17, 2, 18, 3, 19, 4,
                                           20, 5, 21, 6, 22, 7, 23);
  found *= words;
  std::memcpy(offsets, &found, sizeof found);
#else
  for (Index lane = 0; lane < columns_per_slice; ++lane)
    offsets[lane] = static_cast<std::uint16_t>((starts[lane] + codes[lane]) * words);
#endif
}

// Part of what the next tile will read, which is fetched from memory while this one is added.
struct Coming {
  std::span<const std::int32_t> rows = {};
  const std::uint8_t* items = nullptr;
  Index item_bytes = 0;
};

// Each row has `columns_per_slice` offsets from `bins`, of which the first `columns` count.
template <Index words, Index most_columns = columns_per_slice>
void add_slice(Index columns, const std::uint16_t* offsets, const Fixed* pairs, Index rows, Fixed* bins,
               Coming coming) {
  if constexpr (most_columns > 1) {
    if (columns < most_columns)
      return add_slice<words, most_columns - 1>(columns, offsets, pairs, rows, bins, coming);
  }
  const auto add = [=](Index row) {
    GradientPair<words> pair;
    std::memcpy(&pair, pairs + row * words, sizeof pair);
    for (Index column = 0; column < most_columns; ++column)
      pair.add_to(bins + offsets[row * columns_per_slice + column]);
  };
  Index row = 0;
  for (; row + 2 <= std::ssize(coming.rows); row += 2) {
    for (const Index own : {row, row + 1}) prefetch(coming.items + coming.rows[own] * coming.item_bytes);
    add(row);
    add(row + 1);
  }
  for (; row < rows; ++row) add(row);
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
    : binned_(binned), places_(binned.columns.size()) {
  std::vector<ColumnBins> listed;
  for (std::int32_t feature = 0; feature < std::ssize(binned.columns); ++feature) {
    const BinnedColumn& column = *binned.columns[feature];
    const auto [code, share] = find_most_frequent(column, is_shared);
    const bool is_dense = column.is_dense_bytes() && rows_per_listed * (1 - share) > 1;
    require(column.missing_code < most_rows, "a column has too many bins");
    (is_dense ? columns_ : listed)
        .push_back({feature, 0, static_cast<std::int32_t>(column.missing_code + 1),
                    static_cast<std::int32_t>(code), column.is_category()});
  }
  // A few such columns cost less as bytes than a list for each row does.
  const auto is_bytes = [&](const ColumnBins& one) { return binned.columns[one.feature]->is_dense_bytes(); };
  const bool lists_none = std::ssize(listed) <= few_columns && std::ranges::all_of(listed, is_bytes);
  dense_columns_ = std::ssize(columns_) + (lists_none ? std::ssize(listed) : 0);
  columns_.insert(columns_.end(), listed.begin(), listed.end());

  for (std::int32_t place = 0; place < std::ssize(columns_); ++place) {
    ColumnBins& column = columns_[place];
    places_[column.feature] = place;
    column.first_bin = static_cast<std::int32_t>(bins_);
    const bool is_dense = place < dense_columns_;
    if (is_dense) column.most_frequent = -1;
    bins_ += is_dense && column.codes >= fewest_padded_bins ? padded_bins : column.codes;
    require(bins_ <= most_rows, "the columns have too many bins in all");
  }
  if (dense_columns_ > 0) lay_out_rows(threads);
  if (dense_columns_ < std::ssize(columns_)) list_bins();
}

void HistogramLayout::lay_out_rows(int threads) {
  std::vector<const BinnedColumn*> dense;
  for (const ColumnBins& column : std::span(columns_).first(dense_columns_))
    dense.push_back(binned_.columns[column.feature]);
  by_row_ = dense[0]->bytes();
  row_bytes_ = dense[0]->byte_stride;
  bool is_in_place = row_bytes_ > 0;
  for (Index place = 1; place < dense_columns_; ++place)
    is_in_place &= dense[place]->bytes() - place == by_row_ && dense[place]->byte_stride == row_bytes_;
  if (is_in_place) return;
  row_bytes_ = (dense_columns_ + 7) / 8 * 8;
  copied_ = interleave(dense, binned_.rows, row_bytes_, threads);
  by_row_ = copied_.data();
}

void HistogramLayout::list_bins() {
  const auto for_each_listed = [&](auto visit) {
    for (const ColumnBins& listed : std::span(columns_).subspan(dense_columns_)) {
      const BinnedColumn& column = *binned_.columns[listed.feature];
      std::visit(
          [&, frequent = Index{listed.most_frequent}, first = Index{listed.first_bin}](const auto& codes) {
            for (Index place = 0; place < std::ssize(codes); ++place) {
              if (codes[place] != frequent)
                visit(column.sparse ? column.stored_rows[place] : place, first + codes[place]);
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

std::vector<HistogramLayout::Group> HistogramLayout::groups(Index threads) const {
  const Index size = std::ssize(columns_), listed = size - dense_columns_;
  const auto first_bin = [&](Index place) { return place < size ? columns_[place].first_bin : bins_; };
  std::vector<Group> found;
  const auto divide = [&](Index first, Index columns, Index parts) {
    for (Index part = 0; columns > 0 && part < parts; ++part) {
      const Index begin = first + columns * part / parts, end = first + columns * (part + 1) / parts;
      found.push_back({begin, end, first_bin(begin), first_bin(end)});
    }
  };
  const Index per_thread = (dense_columns_ + columns_per_group * threads - 1) / (columns_per_group * threads);
  divide(0, dense_columns_,
         std::min(per_thread * threads, std::max<Index>(dense_columns_ / fewest_dense_in_group, 1)));
  const Index worthwhile = (bins_ - first_bin(dense_columns_)) / fewest_listed_bins_in_group;
  divide(dense_columns_, listed, std::clamp<Index>(std::min(worthwhile, listed), 1, threads));
  return found;
}

// Going through each row's columns in turn would miss the L1 cache at nearly every bin. So a tile of rows is
// fetched once, and then goes into the bins of one slice of the columns at a time.
template <Index words>
void HistogramLayout::add_dense(const Group& group, std::span<const std::int32_t> rows, const Fixed* pairs,
                                Tile& tile, Fixed* histogram) const {
  const Index width = group.last - group.first, slices = (width + columns_per_slice - 1) / columns_per_slice;
  const Index slice_width = (width + slices - 1) / slices, size = std::ssize(rows), row_bytes = row_bytes_;
  const Index tile_rows = std::min(most_tile_rows, codes_per_tile / (slices * columns_per_slice));
  // The slices' offsets are staggered, so that they fall in different sets of the cache.
  const Index stride = (tile_rows + 4) * columns_per_slice;
  std::uint16_t* const offsets = ensure_size(tile.offsets, slices * stride);
  Fixed* const tile_pairs = ensure_size(tile.pairs, tile_rows * words);
  const ColumnBins* const own = &columns_[group.first];
  std::array<std::uint16_t, columns_per_slice> starts[columns_per_group / columns_per_slice] = {};
  for (Index slice = 0, place = 0; slice < slices; ++slice) {
    for (Index lane = 0; lane < slice_width && place < width; ++lane, ++place)
      starts[slice][lane] = static_cast<std::uint16_t>(own[place].first_bin - own[place - lane].first_bin);
  }
  const std::uint8_t* const bytes = by_row_ + group.first;
  // A slice is read whole, which from this row on could pass the table's end.
  const Index first_unsafe_row = binned_.rows - 1 - columns_per_slice / row_bytes;
  std::uint8_t last_rows[1 + columns_per_slice][columns_per_group + columns_per_slice] = {};

  for (Index begin = 0; begin < size; begin += tile_rows) {
    if (begin / tile_rows % tiles_per_checkpoint == tiles_per_checkpoint - 1) checkpoint();
    const Index count = std::min(tile_rows, size - begin);
    // The last tile's slices have fetched these rows, if there were enough of them.
    const bool fetches = begin == 0 || slices < 2;
    // Neighbouring rows, as at the root, have their pairs in order already.
    const bool is_run = rows[begin + count - 1] - rows[begin] == count - 1;
    vectorised([=, &starts, &last_rows] {
      for (Index first = 0; first < count; first += rows_together) {
        const Index together = std::min(rows_together, count - first);
        const std::uint8_t* codes[rows_together];
        for (Index place = begin + first + together;
             fetches && place < std::min(begin + first + 2 * together, size); ++place) {
          prefetch(bytes + rows[place] * row_bytes);
          prefetch(bytes + rows[place] * row_bytes + width - 1);
          prefetch(pairs + rows[place] * words);
        }
        for (Index place = 0; place < together; ++place) {
          const Index row = rows[begin + first + place];
          if (!is_run)
            std::memcpy(tile_pairs + (first + place) * words, pairs + row * words, words * sizeof(Fixed));
          codes[place] = bytes + row * row_bytes;
          if (row >= first_unsafe_row) [[unlikely]]
            codes[place] = static_cast<std::uint8_t*>(
                std::memcpy(last_rows[row - first_unsafe_row], codes[place], width));
        }
        for (Index slice = 0; slice < slices; ++slice) {
          const auto own_starts = starts[slice];
          std::uint16_t* const output = offsets + slice * stride + first * columns_per_slice;
          for (Index place = 0; place < together; ++place)
            widen(codes[place] + slice * slice_width, own_starts.data(), words,
                  output + place * columns_per_slice);
        }
      }
    });
    const auto next = rows.subspan(begin + count, std::min(tile_rows, size - begin - count));
    // Counted from the last slice.
    const Coming coming[] = {{next, bytes, row_bytes},
                             {next, reinterpret_cast<const std::uint8_t*>(pairs), words * sizeof(Fixed)},
                             {is_run ? next.first(0) : next, bytes + width - 1, row_bytes},
                             {}};
    for (Index slice = 0; slice < slices; ++slice) {
      vectorised([=, &coming] {
        add_slice<words>(std::min(slice_width, width - slice * slice_width), offsets + slice * stride,
                         is_run ? pairs + rows[begin] * words : tile_pairs, count,
                         histogram + own[slice * slice_width].first_bin * words,
                         coming[std::min<Index>(slices - 1 - slice, 3)]);
      });
    }
  }
}

template <Index words>
void HistogramLayout::add_listed(const Group& group, std::span<const std::int32_t> rows, const Fixed* pairs,
                                 Fixed* histogram) const {
  const bool is_first = group.first == dense_columns_;
  vectorised([=, listed = listed_bins_.data(), starts = row_starts_.data()] {
    for (Index place = 0; place < std::ssize(rows); ++place) {
      const Index row = rows[place];
      prefetch(listed + starts[rows[std::min(place + 4, std::ssize(rows) - 1)]]);
      GradientPair<words> pair;
      std::memcpy(&pair, pairs + row * words, sizeof pair);
      const std::uint32_t *bin = listed + starts[row], *const end = listed + starts[row + 1];
      if (!is_first) bin = std::lower_bound(bin, end, group.first_bin);
      for (; bin != end && *bin < group.last_bin; ++bin) pair.add_to(histogram + *bin * words);
    }
  });
}

void HistogramLayout::add_rows(const Group& group, std::span<const std::int32_t> rows, const Fixed* pairs,
                               Index words, Tile& tile, Fixed* histogram) const {
  with_words(words, [&]<Index count> {
    group.first < dense_columns_ ? add_dense<count>(group, rows, pairs, tile, histogram)
                                 : add_listed<count>(group, rows, pairs, histogram);
  });
}

void FixedPointFormat::read(const Fixed* bins, Index codes, Histogram& output) const {
  output.reset(gradients, false, codes + 1);
  const auto collect = [&, format = *this](auto width) {
    double* const converted = output.stats(0);
    Code* const collected = output.codes.data();
    Index size = 0;
    for (Index code = 0; code < codes; ++code) {
      const Fixed* const stats = bins + code * format.words;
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
  output.size = gradients == 1   ? collect(std::integral_constant<Index, 1>())
                : gradients == 3 ? collect_as.operator()<3>()
                : gradients == 7 ? collect_as.operator()<7>()
                                 : collect(gradients);
  output.has_missing = bins[(codes - 1) * words] != 0;
}

}  // namespace splitwood
