#include "hist/split_search.hpp"

#include "common/simd.hpp"

namespace splitwood {
namespace {

// Where the second branch is the total less the first, this floor keeps rounding from passing for a gain.
constexpr double lightest_share = 1e-15;
constexpr Index fewest_cuts_for_vectors = 16;
// An end cut leaves less than this share of the node's weight on one side.
constexpr double end_share = 1. / 64;

bool beats(double score, const BinChoice& best, const NodeSums& sums) {
  return score > best.score + tie_tolerance * sums.node.loss;
}

// The fast sweep, for a quadratic criterion with no constraint. `start` holds the weight and the sums before
// the first cut's last bin, and `scratch` has room for two numbers a cut.
template <Index width>
double sweep_quadratic(const Histogram& histogram, const NodeSums& sums, CutRange range, double l2,
                       const double* start, double* scratch, double* __restrict gains) {
  const Index stride = histogram.stride;
  double* __restrict const weights = scratch, * __restrict const right_squares = scratch + range.last + 1;
  const double* stats = histogram.stats(range.first - 1);
  double left[width + 1], total[width + 1];
  std::copy_n(start, width + 1, left);
  std::copy_n(sums.total.data(), width + 1, total);
  for (Index cut = range.first; cut <= range.last; ++cut, stats += stride) {
    weights[cut] = left[0] += stats[0];
    if constexpr (width == 1) {
      gains[cut] = left[1] += stats[1];
    } else {
      double on_left = 0, on_right = 0;
      for (Index k = 1; k <= width; ++k) {
        left[k] += stats[k];
        on_left += left[k] * left[k];
        on_right += (total[k] - left[k]) * (total[k] - left[k]);
      }
      gains[cut] = on_left;
      right_squares[cut] = on_right;
    }
  }
  const double total_weight = total[0], total_sum = total[1], scale = sums.scale;
  const double unsplit = SquaredError::proxy_gain(std::span(total + 1, width), total_weight + l2),
               lightest = lightest_share * total_weight;
  const auto score_cuts = [=] {
    // Proxy gains are never negative, so their bits order as they do, and a maximum of integers vectorises.
    std::int64_t best = 0;
    for (Index cut = range.first; cut <= range.last; ++cut) {
      const double sum = gains[cut], rest = total_weight - weights[cut];
      const double on_left = width == 1 ? sum * sum : sum,
                   on_right = width == 1 ? (total_sum - sum) * (total_sum - sum) : right_squares[cut];
      const double left_weight = weights[cut] + l2, right_weight = (rest > lightest ? rest : lightest) + l2;
      const double proxy_gain =
          (on_left * right_weight + on_right * left_weight) / (left_weight * right_weight);
      gains[cut] = scale * (proxy_gain - unsplit);
      best = std::max(best, std::bit_cast<std::int64_t>(proxy_gain));
    }
    return scale * (std::bit_cast<double>(best) - unsplit);
  };
  return range.last - range.first < fewest_cuts_for_vectors ? score_cuts() : vectorised(score_cuts);
}

}  // namespace

// Leaves out the cuts that would make a branch too small.
CutRange SplitSearch::narrow(const Histogram& histogram, const NodeSums& sums, CutRange range,
                             bool missing_first) const {
  if (params_.min_leaf_rows <= 1 && params_.min_leaf_weight <= 0) return range;
  const auto bins_needed = [&](Index first, Index step, bool with_missing) {
    double rows = 0, weight = 0;
    const auto add = [&](Index bin) {
      rows += histogram.has_sums_only() ? 1 : histogram.rows(bin);
      weight += histogram.weight(bin);
    };
    if (with_missing) add(histogram.size - 1);
    Index bins = 0;
    while (rows < static_cast<double>(params_.min_leaf_rows) || weight < params_.min_leaf_weight) {
      if (bins == histogram.known()) return sums.node.size() + 1;
      add(first + step * bins++);
    }
    return bins;
  };
  range.first = std::max(range.first, bins_needed(0, 1, missing_first));
  range.last = std::min(range.last, histogram.known() - bins_needed(histogram.known() - 1, -1,
                                                                    histogram.has_missing && !missing_first));
  return range;
}

// Returns the best gain, leaves each cut's in `gains_`, and narrows `range` to the allowed cuts.
double SplitSearch::sweep(const Histogram& histogram, const NodeSums& sums, CutRange& range,
                          bool missing_first) {
  range = narrow(histogram, sums, range, missing_first);
  if (range.first > range.last) return -infinity;
  const Index width = histogram.width;
  double *const gains = ensure_size(gains_, histogram.size + 1), *const left = ensure_size(left_, width + 1);
  left[0] = left[1] = 0;
  std::fill(left + 2, left + width + 1, 0.0);
  if (missing_first) histogram.add_to(histogram.size - 1, left);
  for (Index bin = 0; bin + 1 < range.first; ++bin) histogram.add_to(bin, left);
  const auto quadratic = [&]<Index sum_count> {
    double* const scratch = ensure_size(right_, 2 * (histogram.size + 1));
    return sweep_quadratic<sum_count>(histogram, sums, range, params_.l2, left, scratch, gains);
  };
  if (params_.criterion.is_quadratic && range.direction == 0 && params_.l1 == 0) {
    // A booster's trees have up to seven sums. A tree of classes keeps the precision of a light branch.
    switch (width == 1 || params_.is_boosted ? width : 0) {
      case 1:
        return quadratic.operator()<1>();
      case 3:
        return quadratic.operator()<3>();
      case 4:
        return quadratic.operator()<4>();
      case 5:
        return quadratic.operator()<5>();
      case 6:
        return quadratic.operator()<6>();
      case 7:
        return quadratic.operator()<7>();
      default:
        break;
    }
  }

  double best = -infinity;
  params_.criterion.visit(
      [&]<class Policy>(Policy) { best = sweep_both_sides<Policy>(histogram, sums, range, missing_first); });
  return best;
}

// The sweep for any criterion. `left_` holds the bins before the first cut's last one.
template <class Policy>
double SplitSearch::sweep_both_sides(const Histogram& histogram, const NodeSums& sums, CutRange range,
                                     bool missing_first) {
  const Index width = histogram.width;
  double *const gains = gains_.data(), *const left = left_.data();
  double* const shrunk = ensure_size(shrunk_, width);
  const auto proxy_gain = [&](const double* side) {
    for (Index stat = 0; params_.l1 > 0 && stat < width; ++stat)
      shrunk[stat] = soft_threshold(side[1 + stat], params_.l1);
    return Policy::proxy_gain(std::span(params_.l1 > 0 ? shrunk : side + 1, width), side[0] + params_.l2);
  };
  // The second branch is built by adding too, in a pass of its own, so that a light one loses no precision.
  double* const right = ensure_size(right_, width + 1);
  double* const predictions = ensure_size(predictions_, histogram.size + 1);
  const auto prediction = [&](const double* stats) {
    return sums.centre + soft_threshold(stats[width], params_.l1) / (stats[0] + params_.l2);
  };
  std::fill_n(right, width + 1, 0.0);
  for (Index bin = histogram.size - 1 - missing_first; bin >= range.first; --bin) {
    histogram.add_to(bin, right);
    if (bin > range.last) continue;
    gains[bin] = proxy_gain(right);
    if (range.direction != 0) predictions[bin] = prediction(right);
  }
  const double unsplit = proxy_gain(sums.total.data());
  double best = -infinity;
  for (Index cut = range.first; cut <= range.last; ++cut) {
    histogram.add_to(cut - 1, left);
    const double proxy_gains = gains[cut] + proxy_gain(left);
    const bool allowed =
        range.direction == 0 || sums.node.permits(prediction(left), predictions[cut], range.direction);
    gains[cut] = allowed && proxy_gains > -infinity ? sums.scale * (proxy_gains - unsplit) : -infinity;
    best = std::max(best, gains[cut]);
  }
  return best;
}

Index SplitSearch::locate(const NodeSums& sums, CutRange range, double gain) const {
  return first_tied_cut(gains_.data(), range.first, range.last, gain, sums.node, range.first + range.last);
}

// Bins are narrow in a column's tails, so noise often favours a cut that splits off a few rows. If a cut's
// lighter child has a share s of the hessian, with s below `end_share`, its gain is multiplied by
// sqrt(s / end_share) while the column's cuts are compared. A real step in a tail still wins, because a cut
// that takes k times as many rows has only 1 / k of its gain.
Index SplitSearch::discount_end_cuts(const Histogram& histogram, const NodeSums& sums, CutRange range,
                                     bool missing_first, Index best_cut) const {
  const double total = sums.total[0], missing = missing_first ? histogram.weight(histogram.size - 1) : 0;
  const auto discounted = [&](Index cut, double left) {
    return gains_[cut] * std::sqrt(std::clamp(std::min(left, total - left) / (end_share * total), 0., 1.));
  };
  double left = missing;
  for (Index bin = 0; bin < best_cut; ++bin) left += histogram.weight(bin);
  double highest = discounted(best_cut, left);
  if (highest == gains_[best_cut]) return best_cut;
  left = missing;
  for (Index cut = 1; cut <= range.last; ++cut) {
    left += histogram.weight(cut - 1);
    if (cut < range.first || gains_[cut] <= highest || !(discounted(cut, left) > highest)) continue;
    highest = discounted(cut, left);
    best_cut = cut;
  }
  return best_cut;
}

bool SplitSearch::try_thresholds(const Histogram& histogram, const NodeSums& sums, CutRange range,
                                 BinChoice& best) {
  bool improved = false;
  const auto offer = [&](CutRange cuts, bool missing_first) {
    double gain = sweep(histogram, sums, cuts, missing_first);
    if (!beats(gain, best, sums)) return false;
    Index cut = locate(sums, cuts, gain);
    if (params_.is_boosted && cuts.first < cuts.last) {
      cut = discount_end_cuts(histogram, sums, cuts, missing_first, cut);
      if (!beats(gain = gains_[cut], best, sums)) return false;
    }
    best.score = best.gain = gain;
    best.cut = cut;
    best.missing_branch = histogram.has_missing ? !missing_first : not_seen;
    best.branches.clear();
    improved = true;
    return false;  // a later place may still be better
  };
  histogram.has_missing ? place_missing(range, histogram.known(), offer) : void(offer(range, false));
  return improved;
}

void SplitSearch::list_categories(const Histogram& histogram, const NodeSums& sums) {
  // With two classes, the second's share is enough to order categories.
  const bool is_binary = params_.criterion.for_classes && histogram.width == 2 && sums.scale == 1;
  const Index dimensions = is_binary ? 1 : histogram.width;
  categories_.clear(dimensions);
  for (Index bin = 0; bin < histogram.size; ++bin) {
    std::copy_n(histogram.stats(bin) + 1 + is_binary, dimensions, categories_.target_sums());
    categories_.add_category(static_cast<Index>(histogram.rows(bin)), histogram.weight(bin) + params_.l2,
                             histogram.relative_error(bin));
  }
}

// Sweeps the groups of `categories_` in their present order.
bool SplitSearch::try_order(const Histogram& histogram, const NodeSums& sums, CutRange range,
                            const Grouping& grouping, BinChoice& best) {
  reordered_.reset(histogram.width, false, grouping.groups);
  reordered_.size = grouping.groups;
  std::fill_n(reordered_.stats(0), grouping.groups * histogram.stride, 0.0);
  categories_.for_each_category([&](Index bin, Index group) {
    for (Index stat = 0; stat < histogram.stride; ++stat)
      reordered_.stats(group)[stat] += histogram.stats(bin)[stat];
  });
  const double gain = sweep(reordered_, sums, range, false);
  const double score = grouping.penalised(gain, params_.category_penalty, sums.node.chance_gain);
  if (!beats(score, best, sums)) return false;

  const Index cut = locate(sums, range, gain);
  best.score = score;
  best.gain = gain;
  best.branches.resize(histogram.size);
  categories_.for_each_category([&](Index bin, Index group) { best.branches[bin] = group >= cut; });
  best.missing_branch = histogram.has_missing ? best.branches.back() : not_seen;
  // With only missing values on one side, the split is "is it missing?", which an unseen category can answer.
  if (histogram.has_missing && std::ranges::count(best.branches, best.missing_branch) == 1) {
    best.branches.clear();
    best.cut = histogram.known();
    best.missing_branch = 1;
  }
  return true;
}

bool SplitSearch::try_categories(const Histogram& histogram, const NodeSums& sums, BinChoice& best) {
  list_categories(histogram, sums);
  const CategoryOrder::Params order{params_.min_leaf_rows, params_.min_leaf_weight,
                                    params_.most_categories_by_subset, params_.category_penalty > 0,
                                    params_.criterion.is_entropy};
  bool improved = false;
  categories_.visit_orders(order, [&](const Grouping& grouping) {
    improved |= try_order(histogram, sums, {1, grouping.groups - 1}, grouping, best);
    return false;
  });
  return improved;
}

bool SplitSearch::try_random_categories(const Histogram& histogram, const NodeSums& sums, std::uint64_t seed,
                                        BinChoice& best) {
  list_categories(histogram, sums);
  const Index cut = categories_.shuffle(seed);
  return cut > 0 && try_order(histogram, sums, {cut, cut}, {histogram.size, 0, 0, false}, best);
}

Split describe_choice(const BinChoice& choice, const Histogram& histogram, const BinnedColumn& column,
                      double preferred) {
  Split split{2, no_feature, not_a_number, choice.missing_branch, {}, {}};
  const Index cut = choice.cut;
  if (!choice.branches.empty()) {
    split.keys.assign(histogram.codes.begin(), histogram.codes.begin() + histogram.known());
    split.key_branches.assign(choice.branches.begin(), choice.branches.begin() + histogram.known());
  } else if (cut == histogram.known()) {
    split.threshold = infinity;
  } else if (histogram.by_value) {
    split.threshold = column.threshold_within(histogram.values[cut - 1], histogram.values[cut], preferred);
  } else {
    split.threshold = column.threshold(histogram.codes[cut - 1], histogram.codes[cut], preferred);
  }
  return split;
}

}  // namespace splitwood
