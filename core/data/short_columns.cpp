#include "data/short_columns.hpp"

#include "common/parallel.hpp"

namespace splitwood {
namespace {

constexpr Index fewest_values_for_radix = 64;
// Neighbouring columns of a row-major table share cache lines, so a thread takes several.
constexpr Index columns_per_task = 16;

template <class Number>
using BitsOf = std::conditional_t<sizeof(Number) == 4, std::uint32_t, std::uint64_t>;

// Sorts numbers, none of them missing, a byte at a time.
template <class Number, class Bits = BitsOf<Number>>
void sort_numbers(std::vector<Number>& numbers, std::vector<Bits>& scratch) {
  const Index size = std::ssize(numbers);
  if (std::ranges::is_sorted(numbers)) return;
  if (size < fewest_values_for_radix) return std::ranges::sort(numbers), void();
  Bits *keys = ensure_size(scratch, 2 * size), *spare = keys + size;
  std::ranges::transform(numbers, keys, ordered_bits<Bits, Number>);
  using Counts = std::array<std::uint32_t, 256>;
  std::array<Counts, sizeof(Bits)> counts{};
  for (const Bits key : std::span(keys, size)) {
    for (std::size_t byte = 0; byte < sizeof(Bits); ++byte) ++counts[byte][key >> 8 * byte & 0xff];
  }
  for (std::size_t byte = 0; byte < sizeof(Bits); ++byte) {
    const auto digit = [byte](Bits key) { return key >> 8 * byte & 0xff; };
    if (counts[byte][digit(keys[0])] == size) continue;
    // Filling each digit's range from both ends halves the waits for a counter.
    Counts begins, ends;
    std::exclusive_scan(counts[byte].begin(), counts[byte].end(), begins.begin(), std::uint32_t{0});
    std::ranges::transform(begins, counts[byte], ends.begin(), std::plus());
    for (Index place = 0; place < size / 2; ++place) {
      const Bits early = keys[place], late = keys[size - 1 - place];
      const Index first = begins[digit(early)]++, last = --ends[digit(late)];
      spare[first] = early;
      spare[last] = late;
    }
    if (size % 2) spare[begins[digit(keys[size / 2])]] = keys[size / 2];
    std::swap(keys, spare);
  }
  constexpr Bits sign = ~(~Bits{0} >> 1);
  std::ranges::transform(keys, keys + size, numbers.begin(),
                         [](Bits key) { return std::bit_cast<Number>(key & sign ? key ^ sign : ~key); });
}

struct RowCounts {
  Index counted, sampled;  // the sampled rows are among the counted ones
};

// Each thread has one for each precision.
template <class Number>
class alignas(128) ColumnBinner {
 public:
  BinnedColumn bin(const Column& column, const BinningRules& rules, RowCounts rows) {
    const Index length = std::ssize(rules.uses);
    stored_.resize(column.sparse ? column.stored_rows.size() : length);
    for (Index place = 0; place < std::ssize(stored_); ++place)
      stored_[place] = static_cast<const Number*>(column.data)[place * column.stride];
    Column copy = column;
    copy.data = stored_.data();
    copy.stride = 1;

    const auto choose = [&] {
      return choose_bins(view(sorted_, column.kind), std::ssize(sorted_),
                         column.sparse ? counts_.data() : nullptr, rules.most_bins);
    };
    sort_rows(column, rules.uses, RowUse::counted, rows.counted);
    if (rows.sampled == 0 || count_distinct() <= rules.few_values) return {column, copy, length, choose(), 0};
    counted_.swap(sorted_);
    sort_rows(column, rules.uses, RowUse::sampled, rows.sampled);
    Bins bins = choose();
    widen_bins(bins, view(counted_, column.kind), std::ssize(counted_));
    return {column, copy, length, std::move(bins), 0};
  }

 private:
  static Column view(const std::vector<Number>& numbers, Kind kind) {
    return {numbers.data(), 1, sizeof(Number) == 4, kind};
  }

  Index count_distinct() const {
    Index count = !sorted_.empty();
    for (Index place = 1; place < std::ssize(sorted_); ++place) count += sorted_[place] != sorted_[place - 1];
    return count;
  }

  // Sorts the known values of the `rows` rows that have at least this use. A sparse column's get counts too.
  void sort_rows(const Column& column, std::span<const RowUse> uses, RowUse least, Index rows) {
    sorted_.resize(stored_.size());
    Index known = 0, zeros = rows;
    for (Index place = 0; place < std::ssize(stored_); ++place) {
      const bool is_used = uses[column.sparse ? column.stored_rows[place] : place] >= least;
      sorted_[known] = stored_[place];
      known += is_used & !std::isnan(stored_[place]);
      zeros -= is_used;
    }
    sorted_.resize(known);
    sort_numbers(sorted_, spare_);
    if (!column.sparse) return;

    counts_.clear();
    for (auto run = sorted_.begin(), end = run; run != sorted_.end(); run = end) {
      end = std::find_if(run, sorted_.end(), [value = *run](Number other) { return other != value; });
      sorted_[counts_.size()] = *run;
      counts_.push_back(end - run);
    }
    sorted_.resize(counts_.size());
    if (zeros == 0) return;
    const Index place = std::ranges::lower_bound(sorted_, Number{0}) - sorted_.begin();
    sorted_.insert(sorted_.begin() + place, 0);
    counts_.insert(counts_.begin() + place, zeros);
  }

  std::vector<Number> stored_, sorted_, counted_;
  std::vector<BitsOf<Number>> spare_;
  std::vector<std::int64_t> counts_;
};

}  // namespace

std::vector<std::optional<BinnedColumn>> bin_short_columns(std::span<const Column> columns,
                                                           const BinningRules& rules, int threads) {
  const Index width = std::ssize(columns), length = std::ssize(rules.uses);
  const RowCounts rows{length - std::ranges::count(rules.uses, RowUse::none),
                       std::ranges::count(rules.uses, RowUse::sampled)};
  Index cells = 0;
  for (const Column& column : columns) {
    require(column.kind != Kind::category, "a categorical column has no bins");
    cells += column.sparse ? std::ssize(column.stored_rows) : length;
  }
  threads = threads_for(8 * cells, threads);
  const Index step = std::clamp<Index>(width / (2 * threads), 1, columns_per_task);
  std::vector<ColumnBinner<float>> singles(threads);
  std::vector<ColumnBinner<double>> doubles(threads);
  std::vector<std::optional<BinnedColumn>> binned(width);
  parallel_for((width + step - 1) / step, threads, [&](Index task, int thread) {
    for (Index place = task * step; place < std::min(width, (task + 1) * step); ++place) {
      binned[place] = columns[place].single_precision ? singles[thread].bin(columns[place], rules, rows)
                                                      : doubles[thread].bin(columns[place], rules, rows);
    }
  });
  return binned;
}

}  // namespace splitwood
