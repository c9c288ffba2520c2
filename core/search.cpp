#include "search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "threshold.hpp"

namespace splitwood {
namespace {

// Rare levels are pooled below 1, 4, 16... rows, and the best charged gain wins.
constexpr Index pooling_step = 4;
// A column with few levels can't memorise much, so it keeps this share of its gain whatever the charge.
// That ranks it last, but lets an unpruned tree go on until its leaves are pure.
constexpr double kept_share = 1e-3;

}  // namespace

Index Search::count_known() const {
  const auto sorted = entries();
  Index known = node.size();
  if (column.has_gaps && std::isnan(value(sorted.back()))) {
    while (!starts_run(sorted[--known])) continue;
  }
  return known;
}

// The cut at a value drawn evenly from the node's range, or `known` if there is only one value.
Index Search::draw_cut(Index known) const {
  const auto sorted = entries().first(known);
  const double highest = value(sorted.back());
  const double drawn = std::lerp(value(sorted.front()), highest, unit_draw(seed));
  const auto goes_left = [&](Entry entry) { return value(entry) <= drawn && value(entry) < highest; };
  const Index cut = std::partition_point(sorted.begin(), sorted.end(), goes_left) - sorted.begin();
  return cut > 0 ? cut : known;
}

Arrangement Search::arrange(std::span<const Entry> order, Index first_cut, Index last_cut,
                            int cut_direction) const {
  return {order, std::max(first_cut, rules.min_leaf_rows),
          std::min(last_cut, node.size() - rules.min_leaf_rows), rules.min_leaf_weight,

          cut_direction};
}

// Each group past the second is one more choice made by looking at the targets, and is charged for it.
double Search::charged(double gain, const Grouping& grouping) const {
  if (grouping.groups <= 2 || rules.category_penalty == 0 || gain == -infinity) return gain;
  // Where rare levels hold the rows that are hardest to predict, chance gains more than the node's average.
  const double choices = std::max(static_cast<double>(grouping.groups), grouping.difficulty) - 2;
  const double score = gain - rules.category_penalty * choices * node.chance_gain;
  if (grouping.groups <= few_levels) return std::max(score, kept_share * gain);
  return score > 0 ? score : -infinity;
}

// Calls visit(arrangement, grouping) until it returns true.
template <class Visit>
void Search::visit_arrangements(Visit visit) const {
  const auto offer = [&](const Arrangement& arrangement, const Grouping& grouping = {}) {
    return arrangement.first_cut <= arrangement.last_cut && visit(arrangement, grouping);
  };
  if (column.values.kind == Kind::category) return visit_level_orders(offer);

  const auto sorted = entries();
  const Index known = count_known(), gaps = node.size() - known;
  if (known == 0) return;
  Index first_cut = 1, last_cut = known - 1;
  if (rules.random_cuts) {
    first_cut = draw_cut(known);
    last_cut = std::min(first_cut, last_cut);
  }
  if (offer(arrange(sorted, first_cut, last_cut, direction)) || gaps == 0) return;
  // "Is missing" says nothing about higher or lower, so no direction binds it.
  if (offer(arrange(sorted, known, known, 0))) return;
  Entry* const gaps_first = room_for(workspace.arranged, node.size());
  std::rotate_copy(sorted.begin(), sorted.begin() + known, sorted.end(), gaps_first);
  offer(arrange({gaps_first, sorted.size()}, gaps + first_cut, gaps + last_cut, direction));
}

template <class Visit>
void Search::visit_level_orders(Visit visit) const {
  LevelOrder& levels = workspace.levels;
  const std::span arranged(room_for(workspace.arranged, node.size()), entries().size());
  levels.tally(entries(), criterion);
  if (rules.random_cuts) {
    const Index groups = levels.group(1).groups;
    if (groups < 2) return;
    levels.shuffle(seed);
    levels.write(arranged.data());
    Index cut = 0;
    for (auto runs = 1 + mix(seed, groups) % (groups - 1); runs > 0;) runs -= starts_run(arranged[++cut]);
    visit(arrange(arranged, cut, cut, 0));
    return;
  }
  for (Index min_rows = 1, previous = 0;; min_rows *= pooling_step) {
    const Grouping grouping = levels.group(min_rows);
    const Index groups = grouping.groups;
    if (groups < 2) return;
    if (std::exchange(previous, groups) == groups) continue;
    levels.sort(criterion, rules.min_leaf_rows, rules.min_leaf_weight);
    levels.write(arranged.data());
    if (visit(arrange(arranged, 1, node.size() - 1, 0), grouping)) return;
    if (groups <= few_levels || rules.category_penalty == 0) return;
  }
}

double Search::score() const {
  double best = -infinity;
  visit_arrangements([&](const Arrangement& arrangement, const Grouping& grouping) {
    best = std::max(best, charged(criterion.sweep(arrangement, node, workspace.scratch, false), grouping));
    return false;
  });
  return best;
}

Split Search::describe(double best_score) const {
  const double tolerance = tie_tolerance * node.loss;
  Split split;
  bool found = false;
  visit_arrangements([&](const Arrangement& arrangement, const Grouping& grouping) {
    const double gain = criterion.sweep(arrangement, node, workspace.scratch, true);
    if (gain == -infinity || charged(gain, grouping) < best_score - tolerance) return false;
    Index cut = arrangement.first_cut;
    while (cut < arrangement.last_cut && !(workspace.scratch.gains[cut] >= gain - tolerance)) ++cut;
    // When no cut gains anything, as is common with medians, the first would peel off one row per depth.
    for (Index other = cut + 1; gain <= tolerance && other <= arrangement.last_cut; ++other) {
      const bool is_more_even = std::abs(2 * other - node.size()) < std::abs(2 * cut - node.size());
      if (is_more_even && workspace.scratch.gains[other] >= gain - tolerance) cut = other;
    }
    split.gain = std::max(gain, 0.0);
    if (column.values.kind == Kind::category) {
      describe_levels(arrangement, cut, split);
    } else {
      describe_threshold(arrangement, cut, split);
    }
    return found = true;
  });
  require(found, "the column offers no split at this node");
  return split;
}

void Search::describe_threshold(const Arrangement& arrangement, Index cut, Split& split) const {
  const auto order = arrangement.entries;
  const double low = value(order[cut - 1]), high = value(order[cut]);
  split.threshold = std::isnan(high)
                        ? infinity
                        : threshold_between(low, high, column.values.kind, column.values.single_precision);
  if (!column.has_gaps) return;
  if (std::isnan(value(order.front()))) split.gap_branch = 0;
  if (std::isnan(value(order.back()))) split.gap_branch = 1;
}

void Search::describe_levels(const Arrangement& arrangement, Index cut, Split& split) const {
  std::uint8_t* const branches = room_for(workspace.branches, node.size());
  for (Index position = 0; position < node.size(); ++position) {
    branches[slot_of(arrangement.entries[position]) - node.begin] = position >= cut;
  }
  for (const Entry entry : entries()) {
    if (!starts_run(entry)) continue;
    const double code = value(entry);
    const std::int32_t branch = branches[slot_of(entry) - node.begin];
    if (std::isnan(code)) {
      split.gap_branch = branch;
      continue;
    }
    require(code >= 0 && code <= most_rows, "a level's code is out of range");
    split.level_codes.push_back(static_cast<std::int32_t>(code));
    split.level_branches.push_back(branch);
  }
  // With only gaps on one side the question is "is it missing?", which a new level can answer too.
  if (split.gap_branch != not_seen && std::ranges::count(split.level_branches, split.gap_branch) == 0) {
    split = {split.gain, infinity, 1, {}, {}};
  }
}

// The sorted order tells the branches after a few reads of the table, which would each miss the cache.
Index Search::mark_branches(const Splits& splits, Index place, Entry* branches) const {
  Index on_right = 0;
  const auto branch_of = [&](Entry entry) { return splits.branch(place, value(entry)); };
  const auto mark = [&](auto begin, auto end) {
    if (begin == end) return;
    const Entry branch = branch_of(*begin) == 1;
    for (auto entry = begin; entry != end; ++entry) branches[slot_of(*entry)] = branch;
    on_right += branch * (end - begin);
  };
  const auto sorted = entries();
  if (splits.level_count[place] > 0) {
    for (auto begin = sorted.begin(), end = begin; begin != sorted.end(); begin = end) {
      mark(begin, end = std::find_if(begin + 1, sorted.end(), starts_run));
    }
  } else {
    const auto gaps = sorted.begin() + count_known();
    const auto cut =
        std::partition_point(sorted.begin(), gaps, [&](Entry entry) { return branch_of(entry) == 0; });
    mark(sorted.begin(), cut);
    mark(cut, gaps);
    mark(gaps, sorted.end());
  }
  return on_right;
}

}  // namespace splitwood
