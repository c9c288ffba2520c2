#include "boosting/leaf_search.hpp"

#include "common/exponential.hpp"

namespace splitwood {
namespace {

constexpr Index categories_by_subset = 4;
// Below this share of what chance gains, a gain is rounding.
constexpr double least_gain = 1e-9;

}  // namespace

LeafSearch::LeafSearch(const HistogramLayout& table, const BoostParams& params)
    : table_(table),
      params_(params),
      search_({SquaredError(), params.min_leaf_rows, 0, params.category_penalty, categories_by_subset,
               params.l1, params.l2, true}),
      draws_({}, table.binned().columns.size()) {}

// Returns whether the column in `histogram_` has a split that scores above `to_beat`, and puts it in
// `choice_`.
bool LeafSearch::search_column(Index feature, std::uint64_t seed, double to_beat) {
  choice_.score = to_beat;
  const bool is_random = unit_draw(mix(seed, 0)) < params_.random_cut_share;
  if (table_.binned().columns[feature]->is_category())
    return is_random ? search_.try_random_categories(histogram_, sums_, mix(seed, 1), choice_)
                     : search_.try_categories(histogram_, sums_, choice_);
  CutRange range{1, histogram_.known() - 1,
                 params_.monotonic_cst.empty() ? 0 : params_.monotonic_cst[feature]};
  if (range.last > 1 && is_random) range.first = range.last = 1 + mix(seed, 1) % range.last;
  if (!search_.try_thresholds(histogram_, sums_, range, choice_)) return false;
  if (range.last <= range.first || params_.threshold_penalty == 0) return true;
  const double luck = quick_log(static_cast<double>(range.last)) * sums_.node.chance_gain;
  choice_.score = std::max(choice_.gain - params_.threshold_penalty * luck, kept_share * choice_.gain);
  return choice_.score > to_beat + tie_tolerance * sums_.node.loss;
}

void LeafSearch::search(BoostedNode& leaf, Fixed* fixed_point, const RootSums& root) {
  const FixedPointFormat& format = root.format;
  sums_.node = {.end = format.rows(leaf.sums.data()),
                .loss = root.chance_gain,  // only as the scale of a tie, which rounding mustn't decide
                .chance_gain = root.chance_gain,
                .lowest = leaf.lowest,
                .highest = leaf.highest};
  format.convert(leaf.sums.data(), format.gradients, ensure_size(sums_.total, format.gradients + 3));
  Index chosen = no_feature;
  double highest = least_gain * root.chance_gain;
  const bool shuffles = params_.max_features < std::ssize(draws_.features());
  const auto try_column = [&](Index feature) {
    table_.read(feature, fixed_point, leaf.sums.data(), format, histogram_);
    if (histogram_.size < 2) return false;
    if (!search_column(feature, mix(~leaf.seed, feature), highest)) return true;
    highest = choice_.score;
    chosen = feature;
    std::swap(choice_, best_);
    return true;
  };
  draws_.draw(leaf.seed, params_.max_features, shuffles, try_column);
  if (chosen == no_feature) return;
  // A date can mimic any column that wasn't drawn, but only until the training rows end.
  if (shuffles && params_.checks_dates && table_.binned().columns[chosen]->values.kind == Kind::date)
    std::ranges::for_each(draws_.features(), try_column);
  describe(leaf, chosen, best_, fixed_point, format);
}

// Thresholds are bin edges, so that unsampled rows go by their codes just as they would by value.
void LeafSearch::describe(BoostedNode& leaf, Index feature, const BinChoice& choice, Fixed* fixed_point,
                          const FixedPointFormat& format) {
  const BinnedColumn& column = *table_.binned().columns[feature];
  table_.read(feature, fixed_point, leaf.sums.data(), format, histogram_);
  leaf.split = describe_choice(choice, histogram_, column, not_a_number);
  leaf.split.feature = static_cast<std::int32_t>(feature);
  leaf.score = choice.score;
  leaf.gain = choice.gain;

  const auto branch_of = [&](Index bin) -> std::uint8_t {
    if (!choice.branches.empty()) return choice.branches[bin];
    return bin < histogram_.known() ? bin >= choice.cut : choice.missing_branch == 1;
  };
  const Fixed* const bins = fixed_point + table_.first_bin(feature) * format.words;
  for (Index word = 0; word < format.words; ++word) {
    Fixed sum = 0;
    for (Index bin = 0; bin < histogram_.size; ++bin)
      sum += branch_of(bin) ? 0 : bins[histogram_.codes[bin] * format.words + word];
    leaf.first_sums[word] = sum;
  }

  const std::uint8_t heavier = 2 * format.rows(leaf.first_sums.data()) < format.rows(leaf.sums.data());
  std::vector<std::uint8_t>& by_code = leaf.branch_of_code;
  by_code.assign(column.missing_code + 1, choice.branches.empty() ? 0 : heavier);
  for (Index bin = 0; bin < std::ssize(choice.branches); ++bin)
    by_code[histogram_.codes[bin]] = choice.branches[bin];
  if (std::isfinite(leaf.split.threshold)) {
    const Code last =
        column.nearest_edge(histogram_.codes[choice.cut - 1], histogram_.codes[choice.cut], not_a_number);
    leaf.split.threshold = column.bins.edges[last];
    std::fill(by_code.begin() + last + 1, by_code.end(), 1);
  }
  by_code.back() = choice.missing_branch == not_seen ? heavier : choice.missing_branch == 1;
}

}  // namespace splitwood
