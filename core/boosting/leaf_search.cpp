#include "boosting/leaf_search.hpp"

#include "common/exponential.hpp"

namespace splitwood {
namespace {

constexpr Index categories_by_subset = 4;
// Below this share of what chance gains, a gain is rounding.
constexpr double least_gain = 1e-9;

Index random_cut(std::uint64_t seed, Index cuts) { return 1 + static_cast<Index>(mix(seed, 1) % cuts); }

}  // namespace

LeafSearch::LeafSearch(const HistogramLayout& table, const BoostParams& params)
    : table_(table),
      params_(params),
      search_({SquaredError(), params.min_leaf_rows, 0, params.category_penalty, categories_by_subset,
               params.l1, params.l2, true}),
      draws_({}, table.binned().columns.size()) {}

void LeafSearch::start(const BoostedNode& leaf, const RootSums& root) {
  const FixedPointFormat& format = root.format;
  sums_.node = {.end = format.rows(leaf.sums.data()),
                .loss = root.chance_gain,  // only as the scale of a tie, which rounding mustn't decide
                .chance_gain = root.chance_gain,
                .lowest = leaf.lowest,
                .highest = leaf.highest};
  format.convert(leaf.sums.data(), format.gradients, ensure_size(sums_.total, format.gradients + 3));
  std::array<double, 8> shrunk;
  for (Index k = 0; k < format.gradients; ++k) shrunk[k] = soft_threshold(sums_.total[1 + k], params_.l1);
  unsplit_ = SquaredError::proxy_gain(std::span(shrunk).first(format.gradients), sums_.total[0] + params_.l2);
}

bool LeafSearch::is_random(std::uint64_t seed) const {
  return params_.random_cut_share > 0 && unit_draw(mix(seed, 0)) < params_.random_cut_share;
}

double LeafSearch::penalised(double gain, Index cuts) const {
  if (cuts <= 1 || params_.threshold_penalty == 0) return gain;
  const double luck = quick_log(static_cast<double>(cuts)) * sums_.node.chance_gain;
  return std::max(gain - params_.threshold_penalty * luck, kept_share * gain);
}

// Returns whether the column in `histogram_` has a split that scores above `to_beat`, and puts it in
// `choice_`.
bool LeafSearch::search_column(Index feature, std::uint64_t seed, double to_beat) {
  if (histogram_.size < 2) return false;
  choice_.score = to_beat;
  if (table_.column(feature).is_category)
    return is_random(seed) ? search_.try_random_categories(histogram_, sums_, mix(seed, 1), choice_)
                           : search_.try_categories(histogram_, sums_, choice_);
  CutRange range{1, histogram_.known() - 1,
                 params_.monotonic_cst.empty() ? 0 : params_.monotonic_cst[feature]};
  if (range.last > 1 && is_random(seed)) range.first = range.last = random_cut(seed, range.last);
  if (!search_.try_thresholds(histogram_, sums_, range, choice_)) return false;
  choice_.score = penalised(choice_.gain, range.last - range.first + 1);
  return choice_.score > to_beat + tie_tolerance * sums_.node.loss;
}

void LeafSearch::draw(const BoostedNode& leaf, DrawnColumns& drawn) {
  drawn.order.clear();
  drawn.allowed = params_.interactions.draws_at(leaf);
  if (!drawn.allowed && params_.max_features >= std::ssize(draws_.features()))
    return drawn.bounds.resize(draws_.features().size());
  drawn.bounds.assign(draws_.features().size(), not_a_number);
  draws_for(drawn).draw(leaf.seed, params_.max_features, true, [&](std::int32_t feature) {
    drawn.order.push_back(feature);
    drawn.bounds[feature] = 0;
    return true;
  });
}

template <Index words>
double LeafSearch::bound_column(const Fixed* bins, const HistogramLayout::ColumnBins& column,
                                std::uint64_t seed, const FixedPointFormat& format, const Fixed* total,
                                const GainBound& quick) {
  if (column.is_category) {
    format.read(bins, column.codes, histogram_);
    return search_column(column.feature, seed, 0) ? choice_.score : 0;
  }
  const bool draws_cut = is_random(seed);
  const Index known = column.codes - 1;
  Index cuts = -1;
  if (draws_cut || params_.threshold_penalty > 0) {
    for (Index code = 0; code < known; ++code) cuts += bins[code * words] != 0;
  }
  if (!draws_cut || cuts <= 1) return penalised(quick.proxy_gain(bins, column.codes) - unsplit_, cuts);
  // The bins on each side of the drawn cut become one, and the missing values follow.
  Fixed first[words] = {}, merged[3 * words];
  for (Index code = 0, wanted = random_cut(seed, cuts); wanted > 0; wanted -= bins[code++ * words] != 0) {
    for (Index word = 0; word < words; ++word) first[word] += bins[code * words + word];
  }
  for (Index word = 0; word < words; ++word) {
    merged[word] = first[word];
    merged[2 * words + word] = bins[known * words + word];
    merged[words + word] = total[word] - first[word] - merged[2 * words + word];
  }
  return quick.proxy_gain(merged, 3) - unsplit_;
}

void LeafSearch::bound(BoostedNode& leaf, const RootSums& root, const HistogramLayout::Group& group,
                       DrawnColumns& drawn) {
  start(leaf, root);
  const FixedPointFormat format = root.format;
  const BinSums total = leaf.sums;
  const GainBound quick(format, total.data(), params_.min_leaf_rows, params_.l2);
  const Index most_in_one_bin = format.rows(total.data()) - params_.min_leaf_rows;
  with_words(format.words, [&]<Index words> {
    for (const HistogramLayout::ColumnBins& column : table_.columns(group)) {
      double& found = drawn.bounds[column.feature];
      if (!drawn.order.empty() && std::isnan(found)) continue;
      const Fixed* const bins = table_.complete<words>(column, leaf.histogram.data(), total.data());
      // Deep in a tree, most sparse columns have too few other rows for a branch.
      const bool is_empty =
          column.most_frequent >= 0 && format.rows(bins + column.most_frequent * words) > most_in_one_bin;
      found = is_empty ? 0
                       : bound_column<words>(bins, column, mix(~leaf.seed, column.feature), format,
                                             total.data(), quick);
    }
  });
}

void LeafSearch::choose(BoostedNode& leaf, const RootSums& root, DrawnColumns& drawn) {
  start(leaf, root);
  const auto read = [&](Index feature) {
    const HistogramLayout::ColumnBins& column = table_.column(feature);
    const Fixed* const bins = with_words(root.format.words, [&]<Index words> {
      return table_.complete<words>(column, leaf.histogram.data(), leaf.sums.data());
    });
    root.format.read(bins, column.codes, histogram_);
    return histogram_.size > 1;
  };
  Index chosen = no_feature;
  const double lowest = least_gain * root.chance_gain, tie = tie_tolerance * root.chance_gain;
  double highest = lowest;
  const auto try_column = [&](Index feature, bool wins_ties) {
    if (!read(feature)) return false;
    if (!search_column(feature, mix(~leaf.seed, feature), std::max(highest - 2 * tie * wins_ties, lowest)))
      return true;
    highest = choice_.score;
    chosen = feature;
    std::swap(choice_, best_);
    std::swap(histogram_, best_histogram_);
    return true;
  };

  // The column with the highest bound goes first, and then few others can match it. Of tied columns, the one
  // that was drawn first wins.
  const bool draws_all = drawn.order.empty();
  const std::vector<std::int32_t>& order = draws_all ? draws_.features() : drawn.order;
  const Index likeliest = std::ranges::max(order, {}, [&](Index feature) { return drawn.bounds[feature]; });
  if (drawn.bounds[likeliest] > lowest) try_column(likeliest, false);
  bool is_earlier = true;
  for (const Index feature : order) {
    is_earlier &= feature != likeliest;
    if (feature != likeliest && drawn.bounds[feature] > std::max(highest - tie, lowest))
      try_column(feature, is_earlier && chosen == likeliest);
  }
  // If all the drawn columns are constant here, the draws go on until one isn't.
  if (chosen == no_feature && !draws_all && std::ranges::none_of(order, read)) {
    draws_for(drawn).draw(leaf.seed, params_.max_features, true, [&](Index feature) {
      return std::isnan(drawn.bounds[feature]) && try_column(feature, false);
    });
  }
  if (chosen == no_feature) return;
  // A date can mimic any column that wasn't drawn, but only until the training rows end.
  if (!draws_all && params_.checks_dates && table_.binned().columns[chosen]->values.kind == Kind::date) {
    for (const Index feature : draws_for(drawn).features()) {
      if (std::isnan(drawn.bounds[feature])) try_column(feature, false);
    }
  }
  if (params_.min_gain == 0 || best_.gain >= params_.min_gain) describe(leaf, chosen, root.format);
}

// Thresholds are bin edges, so that unsampled rows go by their codes just as they would by value.
void LeafSearch::describe(BoostedNode& leaf, Index feature, const FixedPointFormat& format) {
  const BinnedColumn& column = *table_.binned().columns[feature];
  const Histogram& histogram = best_histogram_;
  const BinChoice& choice = best_;
  leaf.split = describe_choice(choice, histogram, column, not_a_number);
  leaf.split.feature = static_cast<std::int32_t>(feature);
  leaf.score = choice.score;
  leaf.gain = choice.gain;

  const auto branch_of = [&](Index bin) -> std::uint8_t {
    if (!choice.branches.empty()) return choice.branches[bin];
    return bin < histogram.known() ? bin >= choice.cut : choice.missing_branch == 1;
  };
  const Fixed* const bins = leaf.histogram.data() + table_.column(feature).first_bin * format.words;
  for (Index word = 0; word < format.words; ++word) {
    Fixed sum = 0;
    for (Index bin = 0; bin < histogram.size; ++bin)
      sum += branch_of(bin) ? 0 : bins[histogram.codes[bin] * format.words + word];
    leaf.first_sums[word] = sum;
  }

  const std::uint8_t heavier = 2 * format.rows(leaf.first_sums.data()) < format.rows(leaf.sums.data());
  std::vector<std::uint8_t>& by_code = leaf.branch_of_code;
  by_code.assign(column.missing_code + 1, choice.branches.empty() ? 0 : heavier);
  for (Index bin = 0; bin < std::ssize(choice.branches); ++bin)
    by_code[histogram.codes[bin]] = choice.branches[bin];
  if (std::isfinite(leaf.split.threshold)) {
    const Code last =
        column.nearest_edge(histogram.codes[choice.cut - 1], histogram.codes[choice.cut], not_a_number);
    leaf.split.threshold = column.bins.edges[last];
    std::fill(by_code.begin() + last + 1, by_code.end(), 1);
  }
  by_code.back() = choice.missing_branch == not_seen ? heavier : choice.missing_branch == 1;
}

}  // namespace splitwood
