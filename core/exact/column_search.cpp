#include "exact/column_search.hpp"

#include "data/threshold.hpp"

namespace splitwood {

std::span<const Entry> ColumnSearch::known_entries() const {
  Index known = std::ssize(entries);
  if (column.has_missing && std::isnan(value(entries.back()))) {
    while (!starts_run(entries[--known])) continue;
  }
  return entries.first(known);
}

// Returns the place of the entry that stands for the zeros, or else the end.
Index ColumnSearch::zeros_place(std::span<const Entry> some) const {
  return zeros.rows > 0 ? std::ranges::find_if(some, is_zeros) - some.begin() : std::ssize(some);
}

// An entry is one row, but for that of the zeros. These two convert from a number of entries at one end of an
// ordering to their rows, and back to the fewest that hold so many. The zeros are `place` from that end.
Index ColumnSearch::rows_for(Index count, Index place) const {
  return count > place ? count + zeros.rows - 1 : count;
}

Index ColumnSearch::entries_for(Index count, Index place) const {
  return count > place && zeros.rows > 0 ? std::max(place + 1, count - zeros.rows + 1) : count;
}

double ColumnSearch::weight_of(std::span<const Entry> some) const {
  if (!scanner.weighted()) return static_cast<double>(rows_in(some));
  if (rows_in(some) == node.size()) return node.weight;
  double weight = 0;
  for (const Entry entry : some) weight += is_zeros(entry) ? zeros.weight : scanner.weight(slot_of(entry));
  return weight;
}

std::span<const Entry> ColumnSearch::coarsened(std::span<const Entry> known) const {
  const std::span merged(ensure_size(workspace.reordered, node.size()), known.size());
  double previous = -infinity;
  for (std::size_t i = 0; i < known.size(); ++i) {
    const double here = starts_run(known[i]) ? value(known[i]) : previous;
    merged[i] = make_entry(slot_of(known[i]), std::exchange(previous, here) + resolution < here || i == 0);
  }
  return merged;
}

// Returns the cut at a value drawn evenly from the node's range, or the end if there is only one value.
Index ColumnSearch::draw_cut(std::span<const Entry> known) const {
  const double highest = value(known.back());
  const double drawn =
      point_in_range([&](Index place) { return value(known[place]); }, std::ssize(known), unit_draw(seed));
  const auto goes_left = [&](Entry entry) { return value(entry) <= drawn && value(entry) < highest; };
  const Index cut = std::partition_point(known.begin(), known.end(), goes_left) - known.begin();
  return cut > 0 ? cut : std::ssize(known);
}

Ordering ColumnSearch::ordering_of(std::span<const Entry> order, Index first_cut, Index last_cut,
                                   int cut_direction) const {
  double lightest = params.min_leaf_weight;
  if (params.min_side_share > 0) {
    lightest = std::max(lightest, std::min(params.min_side_share * weight_of(order), params.min_side_cap));
  }
  const Index size = std::ssize(order), place = zeros_place(order);
  const Index first_leaf = entries_for(params.min_leaf_rows, place),
              second_leaf = entries_for(params.min_leaf_rows, place < size ? size - 1 - place : size);
  return {
      order, std::max(first_cut, first_leaf), std::min(last_cut, size - second_leaf), lightest, cut_direction,
      zeros};
}

double ColumnSearch::penalised(double gain, const Grouping& grouping) const {
  return grouping.penalised(gain, params.category_penalty, node.chance_gain);
}

// Calls visit(ordering, grouping) until it returns true.
template <class Visit>
void ColumnSearch::visit_orderings(Visit visit) const {
  const auto offer = [&](const Ordering& ordering, const Grouping& grouping = {}) {
    return ordering.first_cut <= ordering.last_cut && visit(ordering, grouping);
  };
  if (is_category()) return visit_category_orders(offer);

  const auto sorted = entries, known = known_entries();
  if (known.empty()) return;
  const Index missing = std::ssize(sorted) - std::ssize(known);
  Index first_cut = 1, last_cut = std::ssize(known) - 1;
  if (params.random_cuts) {
    first_cut = draw_cut(known);
    last_cut = std::min(first_cut, last_cut);
  }
  if (missing == 0 || ignores_missing()) {
    offer(ordering_of(resolution > 0 ? coarsened(known) : known, first_cut, last_cut, direction));
    return;
  }
  if (params.missing == MissingRule::own_branch) {
    const Ordering missing_apart = ordering_of(sorted, std::ssize(known), std::ssize(known), 0);
    if (missing_apart.first_cut > missing_apart.last_cut) return;
    const double gained_apart = scanner.sweep(missing_apart, node, workspace.scratch, false);
    if (!offer(ordering_of(known, first_cut, last_cut, direction), {.gained_apart = gained_apart}))
      offer(missing_apart);
    return;
  }
  place_missing({first_cut, last_cut, direction}, std::ssize(known), [&](CutRange cuts, bool missing_first) {
    if (!missing_first) return offer(ordering_of(sorted, cuts.first, cuts.last, cuts.direction));
    Entry* const rotated = ensure_size(workspace.reordered, node.size());
    std::rotate_copy(sorted.begin(), sorted.end() - missing, sorted.end(), rotated);
    return offer(ordering_of({rotated, sorted.size()}, missing + cuts.first, missing + cuts.last, direction));
  });
}

template <class Visit>
void ColumnSearch::visit_category_orders(Visit visit) const {
  CategoryOrder& categories = workspace.categories;
  const auto sorted = category_entries();
  const std::span reordered(ensure_size(workspace.reordered, node.size()), sorted.size());
  workspace.runs.clear();
  categories.clear(scanner.sum_count());
  for_each_run(sorted, [&](std::span<const Entry> run) {
    double weight = 0, relative_error = 0;
    for (const Entry entry : run) {
      weight += scanner.weight(slot_of(entry));
      relative_error += scanner.weighted_error(slot_of(entry));
    }
    scanner.add_target_sums(run, categories.target_sums());
    categories.add_category(std::ssize(run), weight, relative_error);
    workspace.runs.push_back(run);
  });
  const auto write_a_run_per_group = [&] {
    Entry* output = reordered.data();
    Index previous = -1;
    categories.for_each_category([&](Index category, Index group) {
      Entry* const first = std::exchange(output, std::ranges::copy(workspace.runs[category], output).out);
      *first = make_entry(slot_of(*first), std::exchange(previous, group) != group);
    });
  };

  if (params.random_cuts) {
    Index runs = categories.shuffle(seed), cut = 0;
    if (runs == 0) return;
    write_a_run_per_group();
    while (runs > 0) runs -= starts_run(reordered[++cut]);
    visit(ordering_of(reordered, cut, cut, 0));
    return;
  }
  const CategoryOrder::Params order{params.min_leaf_rows, params.min_leaf_weight, few_categories,
                                    params.category_penalty > 0, scanner.traits.is_entropy};
  categories.visit_orders(order, [&](const Grouping& grouping) {
    write_a_run_per_group();
    return visit(ordering_of(reordered, 1, node.size() - 1, 0), grouping);
  });
}

double ColumnSearch::gain_by_category() const {
  const auto sorted = category_entries();
  Index categories = 0, large_enough = 0;
  for_each_run(sorted, [&](std::span<const Entry> run) {
    ++categories;
    large_enough += std::ssize(run) >= params.min_leaf_rows && weight_of(run) >= params.min_leaf_weight;
  });
  if (large_enough < 2 || (large_enough < categories && !params.two_branches_suffice)) return -infinity;
  return scanner.gain_by_run(sorted, node, workspace.scratch);
}

double ColumnSearch::score() const {
  if (is_category() && params.branch_per_category) return gain_by_category();
  double best = -infinity;
  visit_orderings([&](const Ordering& ordering, const Grouping& grouping) {
    best = std::max(best, penalised(scanner.sweep(ordering, node, workspace.scratch, false), grouping));
    return false;
  });
  return best;
}

// Returns the cut that made `gain` in the last recorded sweep.
Index ColumnSearch::locate(const Ordering& ordering, double gain) const {
  const double* const gains = workspace.scratch.gains.data();
  Index cut = ordering.first_cut;
  if (params.least_improvement <= 0) {
    const auto rows_before = [&, place = zeros_place(ordering.entries)](Index other) {
      return rows_for(other, place);
    };
    return first_tied_cut(gains, cut, ordering.last_cut, gain, node, rows_in(ordering.entries), rows_before);
  }
  for (Index other = cut + 1; other <= ordering.last_cut; ++other) {
    if (gains[other] > gains[cut] + params.least_improvement * node.weight) cut = other;
  }
  return cut;
}

GainRatioTerms ColumnSearch::measure() const {
  GainRatioTerms terms;
  const auto add_branch = [&](std::span<const Entry> branch) {
    terms.information -= times_log(weight_of(branch) / node.weight);
  };
  if (is_category() && params.branch_per_category) {
    terms.gain = gain_by_category();
    if (terms.gain > -infinity) for_each_run(entries, add_branch);
    return terms;
  }
  visit_orderings([&](const Ordering& ordering, const Grouping&) {
    terms.gain = scanner.sweep(ordering, node, workspace.scratch, true);
    if (terms.gain == -infinity) return true;
    const double* const gains = workspace.scratch.gains.data();
    terms.cuts = static_cast<double>(std::count_if(gains + ordering.first_cut, gains + ordering.last_cut + 1,
                                                   [](double gain) { return gain > -infinity; }));
    const Index cut = locate(ordering, terms.gain);
    add_branch(ordering.entries.first(cut));
    add_branch(ordering.entries.subspan(cut));
    add_branch(entries.subspan(ordering.entries.size()));
    return true;
  });
  return terms;
}

void ColumnSearch::write_statistics(Index count, double* results, Index stride) const {
  if (count == 1) return void(*results = score());
  const GainRatioTerms terms = measure();
  results[0] = terms.gain;
  results[stride] = terms.information;
  results[2 * stride] = terms.cuts;
}

// branch_of(entry) is called once for each category, in order.
template <class BranchOf>
Split ColumnSearch::describe_categories(BranchOf branch_of) const {
  Split split;
  for_each_run(category_entries(), [&](std::span<const Entry> run) {
    const std::int32_t branch = branch_of(run[0]);
    split.child_count = std::max(split.child_count, branch + 1);
    if (std::isnan(value(run[0]))) {
      split.missing_branch = branch;
    } else {
      split.keys.push_back(value(run[0]));
      split.key_branches.push_back(branch);
    }
  });
  return split;
}

Split ColumnSearch::describe(double best_score, double& gain) const {
  Split split;
  if (is_category() && params.branch_per_category) {
    gain = best_score;
    split = describe_categories([next = 0](Entry) mutable { return next++; });
  } else {
    visit_orderings([&](const Ordering& ordering, const Grouping& grouping) {
      const double found = scanner.sweep(ordering, node, workspace.scratch, true);
      if (found == -infinity || penalised(found, grouping) < best_score - tie_tolerance * node.loss)
        return false;
      const Index cut = locate(ordering, found);
      gain = found + grouping.gained_apart;
      split = is_category() ? describe_category_sets(ordering, cut) : describe_threshold(ordering, cut);
      if (params.missing == MissingRule::surrogate) {
        split.missing_branch =
            weight_of(ordering.entries.subspan(cut)) > weight_of(ordering.entries.first(cut));
      }
      return true;
    });
  }
  require(split.child_count >= 2, "the column offers no split at this node");
  if (params.missing == MissingRule::share) split.missing_branch = shared;
  gain = std::max(gain, 0.0);
  return split;
}

double ColumnSearch::threshold_before(std::span<const Entry> order, Index cut) const {
  const double low = value(order[cut - 1]), high = value(order[cut]);
  if (std::isnan(high)) return infinity;
  if (params.plain_midpoints) return just_past_midpoint(low, high, column.values.single_precision);
  return threshold_between(low, high, column.values.kind, column.values.single_precision);
}

Split ColumnSearch::describe_threshold(const Ordering& ordering, Index cut) const {
  const auto order = ordering.entries;
  Split split;
  split.child_count = 2;
  split.threshold = threshold_before(order, cut);
  if (!column.has_missing) return split;
  if (std::isnan(value(order.front()))) split.missing_branch = 0;
  if (std::isnan(value(order.back()))) split.missing_branch = 1;
  if (params.missing == MissingRule::own_branch && order.size() < entries.size())
    split.missing_branch = split.child_count++;
  return split;
}

Split ColumnSearch::describe_category_sets(const Ordering& ordering, Index cut) const {
  std::uint8_t* const branches = ensure_size(workspace.branches, node.size());
  for (Index position = 0; position < std::ssize(ordering.entries); ++position) {
    branches[slot_of(ordering.entries[position]) - node.begin] = position >= cut;
  }
  Split split = describe_categories([&](Entry entry) { return branches[slot_of(entry) - node.begin]; });
  // With only missing values on one side, the split is "is it missing?", which an unseen category can answer.
  const bool asks_if_missing =
      split.missing_branch != not_seen && std::ranges::count(split.key_branches, split.missing_branch) == 0;
  return asks_if_missing ? Split{2, no_feature, infinity, 1, {}, {}} : split;
}

// Binary search of the sorted order needs few reads of the table, each of which would miss the cache.
void ColumnSearch::mark_branches(const Splits& splits, Index place, std::int32_t missing_mark,
                                 std::int32_t* branches) const {
  const auto branch_of = [&](Entry entry) { return splits.branch(place, value(entry)); };
  const auto mark = [&](std::span<const Entry> some, std::int32_t branch) {
    for (const Entry entry : some) {
      if (!is_zeros(entry)) branches[slot_of(entry)] = branch;
    }
  };
  if (zeros.rows > 0) std::fill(branches + node.begin, branches + node.end, splits.branch(place, 0));
  auto known = known_entries();
  mark(entries.subspan(known.size()), missing_mark);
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
