#include "lookahead/exact_evaluator.hpp"

#include <deque>

#include "common/parallel.hpp"

namespace splitwood {
namespace {

// The inverse of `as_test`. Returns true if the branches must swap, to put lone missing values second.
bool as_choice(const CodeSplit& test, const BinnedColumn& column, const Histogram& histogram,
               BinChoice& choice) {
  for (Index bin = 0; bin < histogram.size; ++bin)
    choice.branches.push_back(test.branch_of_code[histogram.codes[bin]]);
  const Index firsts = std::count(choice.branches.begin(), choice.branches.begin() + histogram.known(), 0);
  const bool asks_if_missing = firsts == 0 || firsts == histogram.known();
  choice.cut = asks_if_missing ? histogram.known() : firsts;
  choice.missing_branch = asks_if_missing ? 1 : histogram.has_missing ? choice.branches.back() : not_seen;
  if (asks_if_missing || !column.is_category()) choice.branches.clear();
  return firsts == 0;
}

}  // namespace

TestPointer as_test(Index feature, const BinnedColumn& column, const Histogram& histogram,
                    const BinChoice& choice) {
  CodeSplit test{feature, {}, choice.gain - choice.score, choice.score};
  std::vector<std::uint8_t>& branches = test.branch_of_code;
  if (choice.branches.empty()) {
    branches.assign(column.missing_code + 1, choice.cut < histogram.known());
    std::fill_n(branches.begin(), histogram.codes[choice.cut - 1] + 1, 0);
    branches.back() = choice.missing_branch == 1;
    return std::make_shared<const CodeSplit>(std::move(test));
  }
  double excess = 0;
  for (Index bin = 0; bin < histogram.size; ++bin)
    excess += (choice.branches[bin] ? 1 : -1) * histogram.weight(bin);
  branches.assign(column.missing_code + 1, excess > 0);
  for (Index bin = 0; bin < histogram.size; ++bin) branches[histogram.codes[bin]] = choice.branches[bin];
  return std::make_shared<const CodeSplit>(std::move(test));
}

ExactEvaluator::ExactEvaluator(const BinnedTable& table, const Targets& targets, const BinParams& params)
    : table_(table),
      targets_(targets),
      params_(params),
      node_(targets, params.criterion,
            params.category_penalty > 0 && std::ranges::any_of(table.columns, &BinnedColumn::is_category)),
      builder_(ExactThresholds::never, params.min_leaf_rows > 1),
      search_(params),
      slots_(table.sparse_columns > 0 ? table.rows : 0),
      value_(targets.width()) {
  for (auto& slot : slots_) slot.store(-1, std::memory_order_relaxed);
}

void ExactEvaluator::lay_out() {
  node_.lay_out(rows_->data(), samples_.data(), value_.data(), nullptr);
  if (slots_.empty()) return;
  for (const Index row : slotted_) slots_[row].store(-1, std::memory_order_relaxed);
  slotted_ = *rows_;
  for (std::int32_t place = 0; const Index row : slotted_)
    slots_[row].store(place++, std::memory_order_relaxed);
}

TreePointer ExactEvaluator::leaf(const RowList& rows) {
  rows_ = &rows;
  Sample* sample = ensure_size(samples_, std::ssize(rows));
  for (const Index row : rows) *sample++ = {targets_.weight(row), targets_.values[row]};
  node_.sums.node = {.end = std::ssize(rows)};
  node_.summarise(rows.data(), samples_.data(), value_.data());
  return std::make_shared<const CandidateTree>(CandidateTree{node_.sums.node.loss, 1, value_});
}

double ExactEvaluator::penalty(Index categories) const {
  return params_.category_penalty * static_cast<double>(std::max<Index>(categories - 2, 0)) *
         node_.sums.node.chance_gain;
}

TestPointer ExactEvaluator::best_test(const Visit& visit) {
  if (node_.sums.node.loss <= 0 || std::ssize(*rows_) < 2 * params_.min_leaf_rows) return nullptr;
  lay_out();
  const double tolerance = tie_tolerance * node_.sums.node.loss;
  TestPointer best;
  double highest = 0;
  BinChoice choice;
  for (Index feature = 0; feature < std::ssize(table_.columns); ++feature) {
    if (feature % 16 == 0) checkpoint();
    const BinnedColumn& column = *table_.columns[feature];
    const Histogram& histogram = builder_.build(reader(), node_, feature);
    if (histogram.size < 2) continue;
    choice.score = -infinity;
    column.is_category() ? search_.try_categories(histogram, node_.sums, choice)
                         : search_.try_thresholds(histogram, node_.sums, {1, histogram.known() - 1}, choice);
    if (visit) visit(feature, histogram, choice);
    if (!(choice.score > highest + tolerance)) continue;
    highest = choice.score;
    best = as_test(feature, column, histogram, choice);
  }
  return best;
}

double ExactEvaluator::loss_in(const CandidateTree& candidate, Index row) const {
  const CandidateTree* node = &candidate;
  while (node->test) node = node->children[node->test->branch(table_, row)].get();
  const double* const value = node->value.data();
  if (params_.criterion.is_entropy)  // with a floor, since a pure leaf would refuse any row of another class
    return -std::log2(std::max(value[static_cast<Index>(targets_.values[row])], 1e-4));
  if (!params_.criterion.is_quadratic)
    return value[static_cast<Index>(targets_.values[row])] < std::ranges::max(node->value);
  return targets_.squared_distance(targets_.of_row(row), value, targets_.squared_length(value));
}

// Each row has a lower loss in one subtree or the other. Returns the test with the lowest total.
TestPointer ExactEvaluator::retest(const CandidateTree& candidate) {
  lay_out();
  double* const differences = ensure_size(differences_, std::ssize(*rows_));
  double lowest = candidate.test->penalty - tie_tolerance * node_.sums.node.loss;
  for (Index place = 0; place < std::ssize(*rows_); ++place) {
    const Index row = (*rows_)[place];
    differences[place] = samples_[place].weight *
                         (loss_in(*candidate.children[0], row) - loss_in(*candidate.children[1], row));
    lowest += candidate.test->branch(table_, row) ? 0 : differences[place];
  }
  const double total = std::accumulate(differences, differences + rows_->size(), 0.0);
  TestPointer best = candidate.test;
  for (Index feature = 0; feature < std::ssize(table_.columns); ++feature) {
    if (feature % 16 == 0) checkpoint();
    const BinnedColumn& column = *table_.columns[feature];
    const Index missing_code = column.missing_code;
    sums_.assign(missing_code + 1, 0);
    reader().visit_codes(
        feature, [=, sums = sums_.data()](Index place, Code code) { sums[code] += differences[place]; });
    if (column.sparse)
      sums_[column.most_frequent_bin] = total - std::accumulate(sums_.begin(), sums_.end(), 0.0);
    // Sum the differences of the rows in the first branch. Only categories may each go either way.
    double change = std::min(sums_[missing_code], 0.0), so_far = change, its_penalty = 0;
    Index cut = 0;
    if (column.is_category()) {
      its_penalty = penalty(missing_code + 1 - std::ranges::count(sums_, 0.0));
      for (Index code = 0; code < missing_code; ++code) change += std::min(sums_[code], 0.0);
    }
    for (Index code = 0; !column.is_category() && code < missing_code; ++code) {
      if ((so_far += sums_[code]) < change) std::tie(change, cut) = std::pair(so_far, code + 1);
    }
    if (!(change + its_penalty < lowest)) continue;
    lowest = change + its_penalty;
    CodeSplit test{feature, std::vector<std::uint8_t>(missing_code + 1), its_penalty};
    for (Index code = 0; code <= missing_code; ++code)
      test.branch_of_code[code] =
          column.is_category() || code == missing_code ? sums_[code] >= 0 : code >= cut;
    best = std::make_shared<const CodeSplit>(std::move(test));
  }
  return best;
}

TreePointer ExactEvaluator::refit(const CandidateTree& candidate, const RowList& rows) {
  TreePointer unsplit = leaf(rows);
  if (!candidate.test || unsplit->cost <= 0) return unsplit;
  auto test = candidate.leaves == 2 ? best_test() : retest(candidate);
  if (!test) return unsplit;
  auto sides = test->partition(table_, rows);
  const auto is_too_small = [&](int side) {
    return std::ssize(sides[side]) < params_.min_leaf_rows * candidate.children[side]->leaves;
  };
  if (is_too_small(0) || is_too_small(1)) sides = (test = candidate.test)->partition(table_, rows);
  for (const int side : {0, 1}) {
    if (std::ssize(sides[side]) < params_.min_leaf_rows) return refit(*candidate.children[1 - side], rows);
  }
  TreePointer first = refit(*candidate.children[0], sides[0]);
  return join(test, std::move(first), refit(*candidate.children[1], sides[1]));
}

TreePointer ExactEvaluator::refine(TreePointer candidate, const RowList& rows, Index refits) {
  while (candidate->leaves > 2 && refits-- > 0) {
    TreePointer next = refit(*candidate, rows);
    if (!(next->cost < candidate->cost * (1 - 1e-9))) break;
    candidate = std::move(next);
  }
  return candidate;
}

GrownTree ExactEvaluator::describe(const CandidateTree& root, const RowList& all_rows) {
  GrownTree tree;
  for (std::deque<std::pair<const CandidateTree*, RowList>> waiting{{&root, all_rows}}; !waiting.empty();
       waiting.pop_front()) {
    const auto& [candidate, rows] = waiting.front();
    leaf(rows);
    Split split;
    if (const auto& test = candidate->test) {
      lay_out();
      const BinnedColumn& column = *table_.columns[test->feature];
      const Histogram& histogram = builder_.build(reader(), node_, test->feature);
      BinChoice choice;
      const int first = as_choice(*test, column, histogram, choice);
      split = describe_choice(choice, histogram, column, not_a_number);
      split.feature = static_cast<std::int32_t>(test->feature);
      auto sides = test->partition(table_, rows);
      for (const int side : {first, 1 - first})
        waiting.emplace_back(candidate->children[side].get(), std::move(sides[side]));
    }
    tree.append(split, std::ssize(rows), node_.sums.node.weight, node_.sums.node.loss, value_);
  }
  return tree;
}

}  // namespace splitwood
