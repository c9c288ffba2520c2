#include "data/short_columns.hpp"

#include "common/parallel.hpp"

namespace splitwood {
namespace {

constexpr Index fewest_values_for_radix = 64;
// Neighbouring columns of a row-major table share cache lines, so a thread takes several.
constexpr Index columns_per_task = 16;

// Sorts numbers, none of them missing, a byte at a time.
template <class Number>
void sort_numbers(std::vector<Number>& numbers, std::vector<Number>& spare) {
  using Bits = std::conditional_t<sizeof(Number) == 4, std::uint32_t, std::uint64_t>;
  if (std::ranges::is_sorted(numbers)) return;
  if (std::ssize(numbers) < fewest_values_for_radix) return std::ranges::sort(numbers), void();
  const auto digit = [](Number number, std::size_t byte) {
    return ordered_bits<Bits>(number) >> 8 * byte & 0xff;
  };
  std::array<std::array<std::uint32_t, 256>, sizeof(Number)> counts{};
  for (const Number number : numbers) {
    for (std::size_t byte = 0; byte < sizeof(Number); ++byte) ++counts[byte][digit(number, byte)];
  }
  spare.resize(numbers.size());
  for (std::size_t byte = 0; byte < sizeof(Number); ++byte) {
    auto& next = counts[byte];
    if (next[digit(numbers[0], byte)] == numbers.size()) continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::uint32_t{0});
    for (const Number number : numbers) spare[next[digit(number, byte)]++] = number;
    numbers.swap(spare);
  }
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

  std::vector<Number> stored_, sorted_, counted_, spare_;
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
