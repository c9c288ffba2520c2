#include "exact/search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/threshold.hpp"

namespace splitwood {

std::span<const Entry> Search::known_entries() const {
  const auto sorted = entries();
  Index known = node.size();
  if (column.has_missing && std::isnan(value(sorted.back()))) {
    while (!starts_run(sorted[--known])) continue;
  }
  return sorted.first(known);
}

double Search::weight_of(std::span<const Entry> some) const {
  if (!scanner.weighted()) return static_cast<double>(some.size());
  if (std::ssize(some) == node.size()) return node.weight;
  double weight = 0;
  for (const Entry entry : some) weight += scanner.weight(slot_of(entry));
  return weight;
}

std::span<const Entry> Search::coarsened(std::span<const Entry> known) const {
  const std::span merged(ensure_size(workspace.arranged, node.size()), known.size());
  double previous = -infinity;
  for (std::size_t i = 0; i < known.size(); ++i) {
    const double here = starts_run(known[i]) ? value(known[i]) : previous;
    merged[i] = make_entry(slot_of(known[i]), std::exchange(previous, here) + resolution < here || i == 0);
  }
  return merged;
}

// The cut at a value drawn evenly from the node's range, or the end if there is only one value.
Index Search::draw_cut(std::span<const Entry> known) const {
  const double highest = value(known.back());
  const double drawn =
      point_in_range([&](Index place) { return value(known[place]); }, std::ssize(known), unit_draw(seed));
  const auto goes_left = [&](Entry entry) { return value(entry) <= drawn && value(entry) < highest; };
  const Index cut = std::partition_point(known.begin(), known.end(), goes_left) - known.begin();
  return cut > 0 ? cut : std::ssize(known);
}

Arrangement Search::arrange(std::span<const Entry> order, Index first_cut, Index last_cut,
                            int cut_direction) const {
  double lightest = rules.min_leaf_weight;
  if (rules.min_side_share > 0) {
    lightest = std::max(lightest, std::min(rules.min_side_share * weight_of(order), rules.min_side_cap));
  }
  return {order, std::max(first_cut, rules.min_leaf_rows),
          std::min(last_cut, std::ssize(order) - rules.min_leaf_rows), lightest, cut_direction};
}

double Search::charged(double gain, const Grouping& grouping) const {
  return grouping.charged(gain, rules.category_penalty, node.chance_gain);
}

// Calls visit(arrangement, grouping) until it returns true.
template <class Visit>
void Search::visit_arrangements(Visit visit) const {
  const auto offer = [&](const Arrangement& arrangement, const Grouping& grouping = {}) {
    return arrangement.first_cut <= arrangement.last_cut && visit(arrangement, grouping);
  };
  if (is_category()) return visit_category_orders(offer);

  const auto sorted = entries(), known = known_entries();
  if (known.empty()) return;
  const Index missing = node.size() - std::ssize(known);
  Index first_cut = 1, last_cut = std::ssize(known) - 1;
  if (rules.random_cuts) {
    first_cut = draw_cut(known);
    last_cut = std::min(first_cut, last_cut);
  }
  if (missing == 0 || ignores_missing()) {
    offer(arrange(resolution > 0 ? coarsened(known) : known, first_cut, last_cut, direction));
    return;
  }
  // "Is missing" says nothing about higher or lower, so no direction binds it.
  const Arrangement missing_apart = arrange(sorted, std::ssize(known), std::ssize(known), 0);
  if (rules.missing == MissingRule::own_branch) {
    if (missing_apart.first_cut > missing_apart.last_cut) return;
    const double gained_apart = scanner.sweep(missing_apart, node, workspace.scratch, false);
    if (!offer(arrange(known, first_cut, last_cut, direction), {.gained_apart = gained_apart}))
      offer(missing_apart);
    return;
  }
  if (offer(arrange(sorted, first_cut, last_cut, direction)) || offer(missing_apart)) return;
  Entry* const missing_first = ensure_size(workspace.arranged, node.size());
  std::rotate_copy(sorted.begin(), sorted.end() - missing, sorted.end(), missing_first);
  offer(arrange({missing_first, sorted.size()}, missing + first_cut, missing + last_cut, direction));
}

template <class Visit>
void Search::visit_category_orders(Visit visit) const {
  CategoryOrder& categories = workspace.categories;
  const auto sorted = category_entries();
  const std::span arranged(ensure_size(workspace.arranged, node.size()), sorted.size());
  workspace.runs.clear();
  categories.clear(scanner.profile_size());
  for_each_run(sorted, [&](std::span<const Entry> run) {
    double weight = 0, difficulty = 0;
    for (const Entry entry : run) {
      weight += scanner.weight(slot_of(entry));
      difficulty += scanner.weighted_difficulty(slot_of(entry));
    }
    scanner.add_to_profile(run, categories.profile());
    categories.add_category(std::ssize(run), weight, difficulty);
    workspace.runs.push_back(run);
  });
  const auto write_a_run_per_group = [&] {
    Entry* output = arranged.data();
    Index previous = -1;
    categories.for_each_category([&](Index category, Index group) {
      Entry* const first = std::exchange(output, std::ranges::copy(workspace.runs[category], output).out);
      *first = make_entry(slot_of(*first), std::exchange(previous, group) != group);
    });
  };

  if (rules.random_cuts) {
    Index runs = categories.shuffle(seed), cut = 0;
    if (runs == 0) return;
    write_a_run_per_group();
    while (runs > 0) runs -= starts_run(arranged[++cut]);
    visit(arrange(arranged, cut, cut, 0));
    return;
  }
  const CategoryOrder::Rules order{rules.min_leaf_rows, rules.min_leaf_weight, few_categories,
                                   rules.category_penalty > 0, scanner.traits.is_entropy};
  categories.visit_orders(order, [&](const Grouping& grouping) {
    write_a_run_per_group();
    return visit(arrange(arranged, 1, node.size() - 1, 0), grouping);
  });
}

double Search::gain_by_category() const {
  const auto sorted = category_entries();
  Index categories = 0, large_enough = 0;
  for_each_run(sorted, [&](std::span<const Entry> run) {
    ++categories;
    large_enough += std::ssize(run) >= rules.min_leaf_rows && weight_of(run) >= rules.min_leaf_weight;
  });
  if (large_enough < 2 || (large_enough < categories && !rules.two_branches_suffice)) return -infinity;
  return scanner.gain_by_run(sorted, node, workspace.scratch);
}

double Search::score() const {
  if (is_category() && rules.branch_per_category) return gain_by_category();
  double best = -infinity;
  visit_arrangements([&](const Arrangement& arrangement, const Grouping& grouping) {
    best = std::max(best, charged(scanner.sweep(arrangement, node, workspace.scratch, false), grouping));
    return false;
  });
  return best;
}

// The cut that made `gain` in the last recorded sweep.
Index Search::locate(const Arrangement& arrangement, double gain) const {
  const double* const gains = workspace.scratch.gains.data();
  Index cut = arrangement.first_cut;
  if (rules.least_improvement <= 0)
    return first_tied_cut(gains, cut, arrangement.last_cut, gain, node, std::ssize(arrangement.entries));
  for (Index other = cut + 1; other <= arrangement.last_cut; ++other) {
    if (gains[other] > gains[cut] + rules.least_improvement * node.weight) cut = other;
  }
  return cut;
}

Measures Search::measure() const {
  Measures measures;
  const auto add_branch = [&](std::span<const Entry> branch) {
    const double share = weight_of(branch) / node.weight;
    if (share > 0) measures.information -= share * std::log2(share);
  };
  if (is_category() && rules.branch_per_category) {
    measures.gain = gain_by_category();
    if (measures.gain > -infinity) for_each_run(entries(), add_branch);
    return measures;
  }
  visit_arrangements([&](const Arrangement& arrangement, const Grouping&) {
    measures.gain = scanner.sweep(arrangement, node, workspace.scratch, true);
    if (measures.gain == -infinity) return true;
    const double* const gains = workspace.scratch.gains.data();
    measures.cuts =
        static_cast<double>(std::count_if(gains + arrangement.first_cut, gains + arrangement.last_cut + 1,
                                          [](double gain) { return gain > -infinity; }));
    const Index cut = locate(arrangement, measures.gain);
    add_branch(arrangement.entries.first(cut));
    add_branch(arrangement.entries.subspan(cut));
    add_branch(entries().subspan(arrangement.entries.size()));
    return true;
  });
  return measures;
}

Split Search::describe(double best_score, double& gain) const {
  Split split;
  if (is_category() && rules.branch_per_category) {
    gain = best_score;
    split = describe_categories();
  } else {
    visit_arrangements([&](const Arrangement& arrangement, const Grouping& grouping) {
      const double found = scanner.sweep(arrangement, node, workspace.scratch, true);
      if (found == -infinity || charged(found, grouping) < best_score - tie_tolerance * node.loss)
        return false;
      const Index cut = locate(arrangement, found);
      gain = found + grouping.gained_apart;
      split = is_category() ? describe_category_sets(arrangement, cut) : describe_threshold(arrangement, cut);
      if (rules.missing == MissingRule::surrogate) {
        split.missing_branch =
            weight_of(arrangement.entries.subspan(cut)) > weight_of(arrangement.entries.first(cut));
      }
      return true;
    });
  }
  require(split.child_count >= 2, "the column offers no split at this node");
  if (rules.missing == MissingRule::share) split.missing_branch = shared;
  gain = std::max(gain, 0.0);
  return split;
}

double Search::threshold_before(std::span<const Entry> order, Index cut) const {
  const double low = value(order[cut - 1]), high = value(order[cut]);
  if (std::isnan(high)) return infinity;
  if (rules.plain_midpoints) return just_past_midpoint(low, high, column.values.single_precision);
  return threshold_between(low, high, column.values.kind, column.values.single_precision);
}

Split Search::describe_threshold(const Arrangement& arrangement, Index cut) const {
  const auto order = arrangement.entries;
  Split split;
  split.child_count = 2;
  split.threshold = threshold_before(order, cut);
  if (!column.has_missing) return split;
  if (std::isnan(value(order.front()))) split.missing_branch = 0;
  if (std::isnan(value(order.back()))) split.missing_branch = 1;
  if (rules.missing == MissingRule::own_branch && std::ssize(order) < node.size())
    split.missing_branch = split.child_count++;
  return split;
}

Split Search::describe_category_sets(const Arrangement& arrangement, Index cut) const {
  std::uint8_t* const branches = ensure_size(workspace.branches, node.size());
  for (Index position = 0; position < std::ssize(arrangement.entries); ++position) {
    branches[slot_of(arrangement.entries[position]) - node.begin] = position >= cut;
  }
  Split split;
  split.child_count = 2;
  for_each_run(category_entries(), [&](std::span<const Entry> run) {
    const std::int32_t branch = branches[slot_of(run[0]) - node.begin];
    if (std::isnan(value(run[0]))) {
      split.missing_branch = branch;
    } else {
      split.keys.push_back(value(run[0]));
      split.key_branches.push_back(branch);
    }
  });
  // With only gaps on one side the question is "is it missing?", which a new level can answer too.
  if (split.missing_branch != not_seen && std::ranges::count(split.key_branches, split.missing_branch) == 0) {
    return {2, no_feature, infinity, 1, {}, {}};
  }
  return split;
}

Split Search::describe_categories() const {
  Split split;
  for_each_run(category_entries(), [&](std::span<const Entry> run) {
    if (std::isnan(value(run[0]))) {
      split.missing_branch = split.child_count++;
    } else {
      split.keys.push_back(value(run[0]));
      split.key_branches.push_back(split.child_count++);
    }
  });
  return split;
}

// The sorted order tells the branches after a few reads of the table, which would each miss the cache.
void Search::mark_branches(const Splits& splits, Index place, std::int32_t missing_mark,
                           std::int32_t* branches) const {
  const auto branch_of = [&](Entry entry) { return splits.branch(place, value(entry)); };
  const auto mark = [&](std::span<const Entry> some, std::int32_t branch) {
    for (const Entry entry : some) branches[slot_of(entry)] = branch;
  };
  auto known = known_entries();
  mark(entries().subspan(known.size()), missing_mark);
  if (is_category())
    return for_each_run(known, [&](std::span<const Entry> run) { mark(run, branch_of(run[0])); });
  while (!known.empty()) {
    const std::int32_t branch = branch_of(known[0]);
    const auto end = std::partition_point(known.begin() + 1, known.end(),
                                          [&](Entry entry) { return branch_of(entry) == branch; });
    mark({known.begin(), end}, branch);
    known = {end, known.end()};
  }
}

}  // namespace splitwood
