#include "examiner.hpp"

#include <deque>

#include "parallel.hpp"

namespace splitwood {
namespace {

// A level that the node doesn't hold goes with the heavier branch.
Test as_test(Index feature, const BinnedColumn& column, const Tally& tally, const BinChoice& choice) {
  Test test{feature, {}, choice.gain - choice.score};
  std::vector<std::uint8_t>& branches = test.branch_of_code;
  if (choice.branches.empty()) {
    branches.assign(column.gap_code + 1, choice.cut < tally.known());
    std::fill_n(branches.begin(), tally.codes[choice.cut - 1] + 1, 0);
    branches.back() = choice.gap_branch == 1;
    return test;
  }
  double excess = 0;
  for (Index bin = 0; bin < tally.size; ++bin) excess += (choice.branches[bin] ? 1 : -1) * tally.weight(bin);
  branches.assign(column.gap_code + 1, excess > 0);
  for (Index bin = 0; bin < tally.size; ++bin) branches[tally.codes[bin]] = choice.branches[bin];
  return test;
}

// The way back. True if the branches must change places, since "is it missing?" has the gaps second.
bool as_choice(const Test& test, const BinnedColumn& column, const Tally& tally, BinChoice& choice) {
  for (Index bin = 0; bin < tally.size; ++bin)
    choice.branches.push_back(test.branch_of_code[tally.codes[bin]]);
  const Index firsts = std::count(choice.branches.begin(), choice.branches.begin() + tally.known(), 0);
  const bool asks_if_missing = firsts == 0 || firsts == tally.known();
  choice.cut = asks_if_missing ? tally.known() : firsts;
  choice.gap_branch = asks_if_missing ? 1 : tally.has_gaps ? choice.branches.back() : not_seen;
  if (asks_if_missing || !column.is_category()) choice.branches.clear();
  return firsts == 0;
}

}  // namespace

Examiner::Examiner(const BinnedTable& table, const Targets& targets, const BinRules& rules)
    : table_(table),
      targets_(targets),
      rules_(rules),
      node_(targets, rules.purity,
            rules.category_penalty > 0 && std::ranges::any_of(table.columns, &BinnedColumn::is_category)),
      tallier_(Refining::never, rules.min_leaf_rows > 1),
      search_(rules),
      value_(targets.width()) {}

PlanPointer Examiner::leaf(const RowList& rows) {
  rows_ = &rows;
  Member* member = room_for(members_, std::ssize(rows));
  for (const Index row : rows)
    *member++ = {targets_.weights ? targets_.weights[row] : 1, targets_.values[row]};
  node_.sums.node = {.end = std::ssize(rows)};
  node_.summarise(rows.data(), members_.data(), value_.data());
  return std::make_shared<const Plan>(Plan{node_.sums.node.loss, 1, value_});
}

double Examiner::charge(Index levels) const {
  return rules_.category_penalty * static_cast<double>(std::max<Index>(levels - 2, 0)) *
         node_.sums.node.chance_gain;
}

std::shared_ptr<const Test> Examiner::best_test(const Visit& visit) {
  lay_out();
  const double tolerance = tie_tolerance * node_.sums.node.loss;
  Test best;
  double highest = 0;
  BinChoice choice;
  for (Index feature = 0; feature < std::ssize(table_.columns); ++feature) {
    if (feature % 16 == 0) checkpoint();
    const BinnedColumn& column = *table_.columns[feature];
    const Tally& tally = tallier_.tally(reader(), node_, feature);
    if (tally.size < 2) continue;
    choice.score = -infinity;
    column.is_category() ? search_.try_levels(tally, node_.sums, choice)
                         : search_.try_thresholds(tally, node_.sums, {1, tally.known() - 1}, choice);
    if (visit) visit(feature, tally, choice);
    if (!(choice.score > highest + tolerance)) continue;
    highest = choice.score;
    best = as_test(feature, column, tally, choice);
  }
  return highest > 0 ? std::make_shared<const Test>(std::move(best)) : nullptr;
}

double Examiner::loss_in(const Plan& plan, Index row) const {
  const Plan* node = &plan;
  while (node->test) node = node->children[node->test->branch(table_, row)].get();
  const double* const value = node->value.data();
  if (rules_.purity == Purity::majority)
    return value[static_cast<Index>(targets_.values[row])] < std::ranges::max(node->value);
  return targets_.squared_distance(targets_.of_row(row), value, targets_.squared_length(value));
}

// Each row would rather go to one subtree or the other, and the best test grants the most of those wishes.
std::shared_ptr<const Test> Examiner::retest(const Plan& plan) {
  lay_out();
  double* const differences = room_for(differences_, std::ssize(*rows_));
  double lowest = plan.test->charge - tie_tolerance * node_.sums.node.loss;
  for (Index place = 0; place < std::ssize(*rows_); ++place) {
    const Index row = (*rows_)[place];
    differences[place] =
        members_[place].weight * (loss_in(*plan.children[0], row) - loss_in(*plan.children[1], row));
    lowest += plan.test->branch(table_, row) ? 0 : differences[place];
  }
  std::shared_ptr<const Test> best = plan.test;
  for (Index feature = 0; feature < std::ssize(table_.columns); ++feature) {
    if (feature % 16 == 0) checkpoint();
    const BinnedColumn& column = *table_.columns[feature];
    const Index gap = column.gap_code;
    sums_.assign(gap + 1, 0);
    reader().visit_codes(
        feature, [=, sums = sums_.data()](Index place, Code code) { sums[code] += differences[place]; });
    // What the rows that go to the first branch add up to. Only a category's levels may go either way.
    double change = std::min(sums_[gap], 0.0), so_far = change, its_charge = 0;
    Index cut = 0;
    if (column.is_category()) {
      its_charge = charge(gap + 1 - std::ranges::count(sums_, 0.0));
      for (Index code = 0; code < gap; ++code) change += std::min(sums_[code], 0.0);
    }
    for (Index code = 0; !column.is_category() && code < gap; ++code) {
      if ((so_far += sums_[code]) < change) std::tie(change, cut) = std::pair(so_far, code + 1);
    }
    if (!(change + its_charge < lowest)) continue;
    lowest = change + its_charge;
    Test test{feature, std::vector<std::uint8_t>(gap + 1), its_charge};
    for (Index code = 0; code <= gap; ++code)
      test.branch_of_code[code] = column.is_category() || code == gap ? sums_[code] >= 0 : code >= cut;
    best = std::make_shared<const Test>(std::move(test));
  }
  return best;
}

PlanPointer Examiner::refit(const Plan& plan, const RowList& rows) {
  PlanPointer alone = leaf(rows);
  if (!plan.test || alone->cost <= 0) return alone;
  auto test = plan.leaves == 2 ? best_test() : retest(plan);
  if (!test) return alone;
  auto sides = test->divide(table_, rows);
  const auto is_too_small = [&](int side) {
    return std::ssize(sides[side]) < rules_.min_leaf_rows * plan.children[side]->leaves;
  };
  if (is_too_small(0) || is_too_small(1)) sides = (test = plan.test)->divide(table_, rows);
  for (const int side : {0, 1}) {
    if (std::ssize(sides[side]) < rules_.min_leaf_rows) return refit(*plan.children[1 - side], rows);
  }
  PlanPointer first = refit(*plan.children[0], sides[0]);
  return join(test, std::move(first), refit(*plan.children[1], sides[1]));
}

GrownTree Examiner::describe(const Plan& root, const RowList& all_rows) {
  GrownTree tree;
  for (std::deque<std::pair<const Plan*, RowList>> waiting{{&root, all_rows}}; !waiting.empty();
       waiting.pop_front()) {
    const auto& [plan, rows] = waiting.front();
    leaf(rows);
    const Node& node = node_.sums.node;
    tree.rows.push_back(static_cast<std::int32_t>(rows.size()));
    tree.weights.push_back(node.weight);
    tree.impurities.push_back(node.loss / node.weight);
    tree.values.insert(tree.values.end(), value_.begin(), value_.end());
    Split split;
    if (const auto& test = plan->test) {
      lay_out();
      const BinnedColumn& column = *table_.columns[test->feature];
      const Tally& tally = tallier_.tally(reader(), node_, test->feature);
      BinChoice choice;
      const int first = as_choice(*test, column, tally, choice);
      split = describe_choice(choice, tally, column, not_a_number);
      split.feature = static_cast<std::int32_t>(test->feature);
      auto sides = test->divide(table_, rows);
      for (const int side : {first, 1 - first})
        waiting.emplace_back(plan->children[side].get(), std::move(sides[side]));
    }
    tree.splits.append(split);
  }
  return tree;
}

}  // namespace splitwood
