#include "hist/count_search.hpp"

#include "common/simd.hpp"
#include "common/unrolling.hpp"

namespace splitwood {
namespace {

// Up to this many rows, comparing every pair is quicker than a pass over the bins, and has no branch to
// mispredict.
constexpr Index most_rows_by_pairs = 112;
// From this many rows for each class, a histogram of the classes is quicker than sorting the rows.
constexpr Index rows_per_class_for_histogram = 48;
// A sorted row's code lies above its class.
constexpr int code_shift = 48;

// Turns numbers into their running totals.
template <class Number>
void add_up(Number* numbers, Index count) {
  Number total = 0;
  Index place = 0;
  for (; place + 4 <= count; place += 4) {
    for (const Index next : {0, 1, 2, 3}) numbers[place + next] = total += numbers[place + next];
  }
  for (; place < count; ++place) numbers[place] = total += numbers[place];
}

}  // namespace

void CountSearch::gather_dense(const NodeRows& node, const ClassCounts& counts, Index feature) {
  std::int16_t* const codes = ensure_size(codes_, node.size() + lanes);
  node.visit_codes(feature,
                   [codes](Index place, Code code) { codes[place] = static_cast<std::int16_t>(code); });
  size_ = stored_ = node.size();
  unstored_rows_ = 0;
  tallies_ = counts.tallies;
}

void CountSearch::gather_sparse(const NodeRows& node, const ClassCounts& counts, Index feature) {
  const Index space = node.size() + lanes;
  std::int16_t* const codes = ensure_size(codes_, space);
  Tally* const tallies = ensure_size(sparse_tallies_, space);
  Index size = 0;
  node.visit_codes(feature, [&, by_place = counts.tallies](Index place, Code code) {
    codes[size] = static_cast<std::int16_t>(code);
    tallies[size++] = by_place[place];
  });
  tallies_ = tallies;
  size_ = stored_ = size;
  unstored_rows_ = node.size() - size;
  if (size == 0 || unstored_rows_ == 0) return;

  const auto add = [&, zero = node.table.columns[feature]->most_frequent_bin](Tally tally) {
    codes[size_] = static_cast<std::int16_t>(zero);
    tallies[size_] = tally;
    size_ += weight_of(tally) > 0;
  };
  if (counts.has_two_classes()) {
    const Tally all = make_tally(counts.weight, counts.by_class[counts.present()[1]]);
    return add(all - std::accumulate(tallies, tallies + size, Tally{0}));
  }
  std::int32_t* const stored = ensure_size(by_class_, std::ssize(counts.by_class));
  for (const Tally tally : std::span(tallies, size)) stored[upper_half(tally)] += weight_of(tally);
  for (const std::int32_t label : counts.present())
    add(make_tally(counts.by_class[label] - std::exchange(stored[label], 0), label));
}

CountSearch::CodeRange CountSearch::find_range() const {
  std::int16_t least = byte_codes, most = 0;
  const Index padded = (size_ + lanes - 1) & -lanes;
  for (Index place = 0; place < padded; ++place) {
    least = std::min(least, codes_[place]);
    most = std::max(most, codes_[place]);
  }
  return {least, most};
}

// Leaves out the cuts that would make a branch too small.
CountSearch::CodeRange CountSearch::narrowed(CodeRange range) const {
  if (min_leaf_rows_ <= 1) return range;
  std::array<std::int32_t, byte_codes> rows{};
  for (Index place = 0; place < stored_; ++place) ++rows[codes_[place]];
  rows[codes_[size_ - 1]] += static_cast<std::int32_t>(unstored_rows_);
  for (Index below = rows[range.first]; below < min_leaf_rows_ && range.first < range.last;)
    below += rows[++range.first];
  for (Index above = rows[range.last]; above < min_leaf_rows_ && range.first < range.last;)
    above += rows[--range.last];
  return range;
}

bool CountSearch::fills_few_bins(const BinnedColumn& column, Index rows, double weight) const {
  // Codes that differ in their low bits are different bins, which settles nearly every case.
  std::uint64_t mixed = 0;
  const Index looked_at = std::min(size_, 2 * FewBins::most);
  for (Index place = 0; place < looked_at; ++place)
    mixed |= std::uint64_t{column.mixed_bytes[codes_[place]]} << (codes_[place] & 63);
  if (!FewBins::are_possible(std::popcount(mixed), rows) || (mixed == 0 && looked_at == size_)) return false;

  FewBins found;
  std::array<bool, byte_codes> is_seen{};
  for (Index place = 0; place < size_ && found.bins <= FewBins::most; ++place) {
    const bool is_new = !std::exchange(is_seen[codes_[place]], true),
               is_mixed = column.mixed_bytes[codes_[place]];
    found.bins += is_new;
    found.mixed_bins += is_new && is_mixed;
    found.mixed_weight += is_mixed ? weight_of(tallies_[place]) : 0;
  }
  return found.hide_values(rows, weight);
}

// A cut after each row, of two classes whose total weight fits in a byte.
void CountSearch::list_pairwise_cuts() {
  const std::int16_t* const codes = codes_.data();
  const Index size = cuts_ = size_;
  std::uint16_t narrow[most_rows_by_pairs + lanes];
  for (Index place = 0; place < size; ++place)
    narrow[place] = static_cast<std::uint16_t>(tallies_[place] | tallies_[place] >> 24);
  for (Index first = 0; first < size; first += lanes) {
    std::uint16_t sums[lanes] = {};
    for (Index other = 0; other < size; ++other) {
      const std::int16_t code = codes[other];
      const std::uint16_t tally = narrow[other];
      SPLITWOOD_LANES
      for (Index lane = 0; lane < lanes; ++lane)
        sums[lane] += tally & -std::uint16_t{code <= codes[first + lane]};
    }
    SPLITWOOD_LANES
    for (Index lane = 0; lane < lanes; ++lane) {
      last_codes_[first + lane] = codes[first + lane];
      weights_[first + lane] = sums[lane] & 0xff;
      seconds_[first + lane] = sums[lane] >> 8;
    }
  }
}

// A cut after each code. One after an empty bin only repeats the cut before it.
void CountSearch::list_two_class_cuts(CodeRange range) {
  const std::int16_t* const codes = codes_.data();
  const Tally* const tallies = tallies_;
  SPLITWOOD_UNROLLED
  for (Index place = 0, size = size_; place < size; ++place) by_code_[codes[place]] += tallies[place];
  const Index cuts = cuts_ = range.last - range.first + 1;
  Tally* const bins = by_code_.data() + range.first;
  add_up(bins, cuts);
  for (std::int32_t cut = 0; cut < cuts; ++cut) {
    last_codes_[cut] = range.first + cut;
    weights_[cut] = weight_of(bins[cut]);
    seconds_[cut] = upper_half(bins[cut]);
    bins[cut] = 0;
  }
}

void CountSearch::list_cuts_by_histogram(const ClassCounts& counts, CodeRange range) {
  const Index classes = std::ssize(counts.by_class), cuts = cuts_ = range.last - range.first + 1;
  std::int32_t* const bins = ensure_size(by_code_and_class_, byte_codes * classes);
  const std::int16_t* const codes = codes_.data();
  const Tally* const tallies = tallies_;
  for (Index place = 0, size = size_; place < size; ++place)
    bins[upper_half(tallies[place]) * byte_codes + codes[place]] += weight_of(tallies[place]);
  std::iota(last_codes_.begin(), last_codes_.begin() + cuts, range.first);
  std::fill_n(weights_.begin(), cuts, 0);
  std::fill_n(left_squares_.begin(), cuts, 0);
  std::fill_n(right_squares_.begin(), cuts, 0);
  for (const Index label : counts.present()) {
    std::int32_t* __restrict const own = bins + label * byte_codes + range.first;
    const double total = counts.by_class[label];
    add_up(own, cuts);
    for (Index cut = 0; cut < cuts; ++cut) {
      const double left = own[cut];
      weights_[cut] += std::exchange(own[cut], 0);
      left_squares_[cut] += left * left;
      right_squares_[cut] += (total - left) * (total - left);
    }
  }
}

void CountSearch::sort_rows(CodeRange range) {
  const std::int16_t* const codes = codes_.data();
  const Tally* const tallies = tallies_;
  const Index size = size_;
  Tally* const sorted = ensure_size(sorted_, size + 1);
  const auto with_code = [=](Index place) {
    return tallies[place] | static_cast<Tally>(codes[place]) << code_shift;
  };
  sorted[size] = ~Tally{0};
  if (size > most_rows_by_pairs) {
    std::array<std::int32_t, byte_codes> next{};
    for (Index place = 0; place < size; ++place) ++next[codes[place]];
    std::exclusive_scan(&next[range.first], &next[range.last] + 1, &next[range.first], 0);
    for (Index place = 0; place < size; ++place) sorted[next[codes[place]]++] = with_code(place);
    return;
  }
  // With its place below its code each key is distinct, so its rank is the number of lower ones.
  static_assert(most_rows_by_pairs + lanes <= 128);
  std::int16_t keys[most_rows_by_pairs + lanes], ranks[most_rows_by_pairs + lanes];
  for (std::int16_t first = 0; first < size; first += lanes) {
    SPLITWOOD_LANES
    for (std::int16_t lane = 0; lane < lanes; ++lane)
      keys[first + lane] = static_cast<std::int16_t>(codes[first + lane] << 7 | (first + lane));
  }
  for (Index first = 0; first < size; first += lanes) {
    std::int16_t lower[lanes] = {};
    for (Index other = 0; other < size; ++other) {
      const std::int16_t key = keys[other];
      SPLITWOOD_LANES
      for (Index lane = 0; lane < lanes; ++lane) lower[lane] += key < keys[first + lane];
    }
    std::copy_n(lower, lanes, ranks + first);
  }
  for (Index place = 0; place < size; ++place) sorted[ranks[place]] = with_code(place);
}

// Each row changes one class's square in either branch.
void CountSearch::list_sorted_cuts(const ClassCounts& counts) {
  std::int32_t* const left = ensure_size(by_class_, std::ssize(counts.by_class));
  const std::int32_t* const totals = counts.by_class.data();
  const Tally* const sorted = sorted_.data();
  std::int64_t weight = 0, left_squares = 0, right_squares = 0;
  for (const Index label : counts.present()) right_squares += std::int64_t{totals[label]} * totals[label];
  Index cut = 0;
  for (Index place = 0, size = size_; place < size; ++place) {
    const Index label = static_cast<std::uint16_t>(upper_half(sorted[place]));
    const std::int64_t own = weight_of(sorted[place]), before = left[label];
    left[label] = static_cast<std::int32_t>(before + own);
    left_squares += own * (2 * before + own);
    right_squares -= own * (2 * (totals[label] - before) - own);
    last_codes_[cut] = static_cast<std::int32_t>(sorted[place] >> code_shift);
    weights_[cut] = static_cast<std::int32_t>(weight += own);
    left_squares_[cut] = static_cast<double>(left_squares);
    right_squares_[cut] = static_cast<double>(right_squares);
    cut += (sorted[place] ^ sorted[place + 1]) >> code_shift != 0;
  }
  cuts_ = cut;
  for (const Index label : counts.present()) left[label] = 0;
}

// Returns the best gain. A cut that isn't allowed gains nothing.
template <class Gain>
double CountSearch::score_cuts(CodeRange allowed, Gain gain_of) {
  constexpr Index width = lanes / 2;
  const auto cuts = static_cast<std::int32_t>(cuts_);
  double best[width] = {};
  for (std::int32_t first = 0; first < cuts; first += width) {
    SPLITWOOD_LANES
    for (std::int32_t lane = 0; lane < width; ++lane) {
      const std::int32_t cut = first + lane, code = last_codes_[cut];
      const double gain = gain_of(cut);
      gains_[cut] = (cut < cuts) & (code >= allowed.first) & (code < allowed.last) ? gain : 0;
      best[lane] = best[lane] > gains_[cut] ? best[lane] : gains_[cut];
    }
  }
  return std::max(std::max(std::max(best[0], best[4]), std::max(best[1], best[5])),
                  std::max(std::max(best[2], best[6]), std::max(best[3], best[7])));
}

double CountSearch::find_best_gain(const ClassCounts& counts, CodeRange range, CodeRange allowed) {
  const double total = counts.weight;
  if (counts.has_two_classes()) {
    size_ <= most_rows_by_pairs&& counts.weight <= 0xff ? list_pairwise_cuts() : list_two_class_cuts(range);
    return score_cuts(allowed,
                      [&, second = static_cast<double>(counts.by_class[counts.present()[1]])](Index cut) {
                        const double weight = weights_[cut], excess = seconds_[cut] * total - second * weight;
                        return excess * excess / (weight * (total - weight) * (total / 2));
                      });
  }
  if (size_ >= rows_per_class_for_histogram * std::ssize(counts.present())) {
    list_cuts_by_histogram(counts, range);
  } else {
    sort_rows(range);
    list_sorted_cuts(counts);
  }
  // The last cut leaves every row in the first branch.
  return score_cuts(allowed, [&, unsplit = left_squares_[cuts_ - 1] / total](Index cut) {
    const double left = weights_[cut], right = total - left;
    return (left_squares_[cut] * right + right_squares_[cut] * left) / (left * right) - unsplit;
  });
}

// Returns the codes on either side of the lowest cut that gains this much, which must be above 0.
std::pair<Code, Code> CountSearch::locate(double least_gain) const {
  std::int32_t low = byte_codes;
  for (Index cut = 0, padded = (cuts_ + lanes / 2 - 1) & -(lanes / 2); cut < padded; ++cut)
    low = std::min(low, last_codes_[cut] | (gains_[cut] >= least_gain ? 0 : std::int32_t{byte_codes}));
  // Codes up to `low` wrap around to the highest distances.
  std::uint16_t distance = byte_codes;
  for (Index place = 0, padded = (size_ + lanes - 1) & -lanes; place < padded; ++place)
    distance = std::min(distance, static_cast<std::uint16_t>(codes_[place] - low - 1));
  return {low, low + 1 + distance};
}

CountSearch::Outcome CountSearch::search(const NodeRows& node, const ClassCounts& counts, Index feature,
                                         double tolerance, CountedCut& best) {
  const BinnedColumn& column = *node.table.columns[feature];
  column.sparse ? gather_sparse(node, counts, feature) : gather_dense(node, counts, feature);
  if (size_ == 0) return Outcome::no_better;
  std::fill_n(&codes_[size_], lanes, std::int16_t{codes_[0]});
  if (column.has_mixed_bins && exact_thresholds_ == ExactThresholds::when_few_bins &&
      fills_few_bins(column, node.size(), counts.weight))
    return Outcome::needs_histogram;

  const auto missing = static_cast<std::int16_t>(column.missing_code);
  Outcome outcome = Outcome::no_better;
  for (Code missing_first = 0;; ++missing_first) {
    const CodeRange range = find_range(), allowed = narrowed(range);
    const bool has_missing = missing_first || range.last == missing;
    const double gain = allowed.first < allowed.last ? find_best_gain(counts, range, allowed) : -infinity;
    if (gain > best.gain + tolerance) {
      if (gain <= tolerance) return Outcome::needs_histogram;  // `first_tied_cut` has a rule for this
      const auto [low, high] = locate(gain - tolerance);
      best = {gain, low - missing_first, high - missing_first, has_missing ? !missing_first : not_seen};
      outcome = Outcome::better;
    }
    if (missing_first || !has_missing) return outcome;
    for (std::int16_t& code : std::span(codes_).first(size_ + lanes)) code = code == missing ? 0 : code + 1;
  }
}

CountSearch::Outcome CountSearch::try_column(const NodeRows& node, const ClassCounts& counts, Index feature,
                                             double tolerance, CountedCut& best) {
  const BinnedColumn& column = *node.table.columns[feature];
  const bool needs_values = column.has_mixed_bins && exact_thresholds_ == ExactThresholds::always;
  if (column.is_category() || column.missing_code >= byte_codes || needs_values)
    return Outcome::needs_histogram;
  return vectorised([&] { return search(node, counts, feature, tolerance, best); });
}

}  // namespace splitwood
