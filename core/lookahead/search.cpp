#include "lookahead/search.hpp"

#include <atomic>

#include "common/parallel.hpp"
#include "data/fold_assignment.hpp"
#include "lookahead/exact_evaluator.hpp"
#include "lookahead/shortlist.hpp"

namespace splitwood {
namespace {

using TestPointer = std::shared_ptr<const CodeSplit>;

constexpr Index categories_by_subset = 6;
constexpr Index sketch_rows = 4000, most_refits = 8, most_refitted = 16, most_refitted_in_full = 3;

class Searcher {
 public:
  Searcher(const BinnedTable& table, const Targets& targets, const BinRules& rules, int threads,
           const std::function<void(double)>& report)
      : table_(table), targets_(targets), rules_(rules), report_(report), scratch_(threads) {
    evaluators_.reserve(threads);
    for (int worker = 0; worker < threads; ++worker) evaluators_.emplace_back(table, targets, rules);
  }

  // Only the root, whose `worker` is `everyone`, shares out its work.
  static constexpr int everyone = -1;
  ParetoFront solve(const RowList& rows, Limits limits, int worker);
  TreePointer polish(TreePointer candidate, const RowList& rows, Index refits, int worker);
  ExactEvaluator& evaluator(int worker) { return evaluators_[std::max(worker, 0)]; }

  // Calls work(task, its worker). At the root that is the part of the search from `start` to `end`.
  template <class Work>
  void for_each(Index tasks, int worker, double start, double end, Work work) {
    for (Index task = 0; worker != everyone && task < tasks; ++task) work(task, worker);
    std::atomic<Index> done = 0;
    if (worker != everyone) return;
    parallel_for(tasks, static_cast<int>(evaluators_.size()), [&](Index task, int helper) {
      work(task, helper);
      const double share = static_cast<double>(++done) / static_cast<double>(tasks);
      if (helper == 0) report_(std::lerp(start, end, share));
    });
  }

 private:
  double cost_of_scan(Index rows) const;
  std::vector<TreePointer> solve_under(const TestPointer& test, const RowList& rows, double loss,
                                       const Limits& limits, int worker);

  const BinnedTable& table_;
  const Targets& targets_;
  const BinRules& rules_;
  const std::function<void(double)>& report_;
  std::vector<ExactEvaluator> evaluators_;
  std::vector<Sketch::Scratch> scratch_;
};

// A category's levels are put in several orders, each of which takes a few passes.
double Searcher::cost_of_scan(Index rows) const {
  Index cells = 0;
  for (const BinnedColumn* column : table_.columns)
    cells += 2 * rows + (column->is_category() ? 8 : 2) * std::min<Index>(rows, column->missing_code) *
                            (1 + targets_.width());
  return static_cast<double>(cells);
}

// The best tree of each size that starts with this test.
std::vector<TreePointer> Searcher::solve_under(const TestPointer& test, const RowList& rows, double loss,
                                               const Limits& limits, int worker) {
  const auto sides = test->divide(table_, rows);
  if (std::min(std::ssize(sides[0]), std::ssize(sides[1])) < rules_.min_leaf_rows) return {};
  std::vector<TreePointer> fronts[2];
  for (const int side : {0, 1}) {
    const double share = static_cast<double>(sides[side].size()) / static_cast<double>(rows.size());
    Limits own{limits.depth - 1, limits.leaves - 1, limits.work * (0.25 + share / 2), mix(limits.seed, side)};
    if (limits.depth > 30 || limits.leaves < Index{1} << limits.depth) {
      // Where leaves are scarce, a branch with little to gain isn't planned for many.
      const double fair =
          std::sqrt(evaluator(worker).leaf(sides[side])->cost / loss) * static_cast<double>(limits.leaves);
      own.leaves = std::min(own.leaves, static_cast<Index>(fair + 1.5));
    }
    fronts[side] = solve(sides[side], own, worker).candidates();
  }
  ParetoFront front(std::make_shared<const CandidateTree>(CandidateTree{loss, 1, {}}), limits.leaves);
  for (const TreePointer& first : fronts[0]) {
    for (const TreePointer& second : fronts[1]) {
      if (front.improves(first->leaves + second->leaves, first->cost + second->cost + test->charge))
        front.offer(join(test, first, second));
    }
  }
  std::vector<TreePointer> candidates = front.candidates();
  candidates.erase(candidates.begin());
  return candidates;
}

TreePointer Searcher::polish(TreePointer candidate, const RowList& rows, Index refits, int worker) {
  while (candidate->leaves > 2 && refits-- > 0) {
    TreePointer next = evaluator(worker).refit(*candidate, rows);
    if (!(next->cost < candidate->cost * (1 - 1e-9))) break;
    candidate = std::move(next);
  }
  return candidate;
}

ParetoFront Searcher::solve(const RowList& rows, Limits limits, int worker) {
  if (limits.depth < 30) limits.leaves = std::min(limits.leaves, Index{1} << limits.depth);
  limits.leaves = std::clamp<Index>(std::ssize(rows) / rules_.min_leaf_rows, 1, limits.leaves);
  limits.depth = std::min(limits.depth, limits.leaves - 1);
  ExactEvaluator& own = evaluator(worker);
  const TreePointer leaf = own.leaf(rows);
  ParetoFront front(leaf, limits.leaves);
  if (limits.leaves == 1 || leaf->cost <= 0) return front;

  Sketch sketch(table_, targets_, rules_);
  const ExactEvaluator::Visit sketch_column = [&](Index feature, const Histogram& histogram,
                                                  const BinChoice& best) {
    sketch.add_column(feature, histogram, best, own.charge(histogram.size));
  };
  std::vector<TestPointer> tests;
  if (TestPointer greedy = own.best_test(limits.depth > 1 ? sketch_column : ExactEvaluator::Visit()))
    tests.push_back(greedy);
  if (sketch.columns() > 0) {
    sketch.fill(rows, leaf->value, sketch_rows, columns_to_sketch(limits), limits.seed);
    const TaskRunner run = [&](Index tasks, double start, double end, const auto& work) {
      for_each(tasks, worker, start, end, [&](Index task, int helper) { work(task, scratch_[helper]); });
    };
    for (const auto& cut : shortlist(sketch, limits, cost_of_scan(std::ssize(rows)), worker == everyone, run))
      tests.push_back(std::make_shared<const CodeSplit>(sketch.as_test(cut)));
  }
  // With no work to spare nothing is planned under the greedy test, or the tests would double with each
  // depth.
  if (tests.size() == 2 && limits.depth > 2 && limits.work < 100 * cost_of_scan(std::ssize(rows))) {
    for (const auto& candidate : solve_under(tests[0], rows, leaf->cost, {1, 2, 0, 0}, std::max(worker, 0)))
      front.offer(candidate);
    tests.erase(tests.begin());
  }

  Limits each = limits;
  each.work *= for_subtrees / static_cast<double>(std::max<std::size_t>(tests.size(), 1));
  std::vector<std::vector<TreePointer>> found(tests.size());
  for_each(std::ssize(tests), worker, 0.45, 0.9, [&](Index task, int helper) {
    found[task] = solve_under(tests[task], rows, leaf->cost, each, helper);
  });
  std::vector<TreePointer> rough;
  for (const auto& candidates : found) {
    for (const TreePointer& candidate : candidates) front.offer(candidate);
    if (!candidates.empty()) rough.push_back(candidates.back());
  }

  // The thresholds so far are the sketch's. The root refines its runners-up and its smaller trees too.
  std::ranges::stable_sort(rough, {}, &CandidateTree::cost);
  rough.resize(std::min<Index>(std::ssize(rough), worker == everyone ? most_refitted / 2 : 1));
  if (const auto candidates = front.candidates();
      worker == everyone && std::ssize(candidates) <= most_refitted)
    rough.insert(rough.end(), candidates.begin(), candidates.end() - 1);
  for_each(std::ssize(rough), worker, 0.9, 1, [&](Index task, int helper) {
    rough[task] = polish(rough[task], rows, worker == everyone ? most_refits : 2, helper);
  });
  for (const TreePointer& candidate : rough) front.offer(candidate);
  return front;
}

// Those on the lower convex hull of cost against leaves.
std::vector<TreePointer> choosable(const std::vector<TreePointer>& candidates) {
  const auto saving = [](const TreePointer& small, const TreePointer& large) {
    return (small->cost - large->cost) / static_cast<double>(large->leaves - small->leaves);
  };
  std::vector<TreePointer> hull;
  for (const TreePointer& candidate : candidates) {
    while (hull.size() >= 2 && saving(hull.end()[-2], hull.back()) <= saving(hull.back(), candidate))
      hull.pop_back();
    hull.push_back(candidate);
  }
  return hull;
}

}  // namespace

std::vector<GrownTree> search_trees(const BinnedTable& table, std::span<const std::int32_t> given,
                                    const Targets& targets, const SearchRules& search,
                                    const LookaheadRules& rules, int threads,
                                    const std::function<void(double)>& report) {
  targets.check_rows(given, table.rows);
  require(targets.outputs == 1 && (targets.classes > 0 || !rules.counts_errors) && rules.max_depth > 0 &&
              rules.max_leaves > 0 && rules.most_rows_searched > 0 && search.min_leaf_rows > 0 &&
              std::ranges::none_of(table.columns, &BinnedColumn::sparse),
          "lookahead can't search this");
  const RowList all(given.begin(), given.end());
  RowList sample(std::min(std::ssize(all), rules.most_rows_searched));
  for (Index place = 0; place < std::ssize(sample); ++place)
    sample[place] = all[shuffled(place, std::ssize(all), search.seed)];
  std::ranges::sort(sample);
  const auto weight_of = [&](const RowList& rows) {
    double weight = 0;
    for (const Index row : rows) weight += targets.weights ? targets.weights[row] : 1;
    return weight;
  };

  const double share = static_cast<double>(sample.size()) / static_cast<double>(all.size());
  const BinRules exact{Criterion::named(rules.counts_errors   ? "misclassification"
                                        : targets.classes > 0 ? "gini"
                                                              : "squared_error",
                                        targets.classes > 0),
                       search.min_leaf_rows, 0, search.category_penalty, categories_by_subset};
  BinRules sampled = exact;
  // With a margin of two standard errors, so that leaves are still large enough in all the rows.
  const double expected = static_cast<double>(exact.min_leaf_rows) * share;
  sampled.min_leaf_rows =
      static_cast<Index>(std::ceil(expected + 2 * std::sqrt(std::max(expected - 1, 0.0) * (1 - share))));
  const Team team(threads);
  std::vector<GrownTree> trees;
  parallel_for(1, 1, [&](Index, int) {
    Searcher searcher(table, targets, sampled, threads, report);
    const Limits limits{rules.max_depth, rules.max_leaves, rules.work, search.seed};
    std::vector<TreePointer> candidates =
        choosable(searcher.solve(sample, limits, Searcher::everyone).candidates());
    const RowList* rows = &sample;
    if (rules.leaf_penalty) {
      const auto objective = [&](const TreePointer& candidate) {
        return candidate->cost +
               *rules.leaf_penalty * weight_of(*rows) * static_cast<double>(candidate->leaves);
      };
      std::ranges::stable_sort(candidates, {}, objective);
      candidates.resize(std::min(std::ssize(candidates), share < 1 ? most_refitted_in_full : 1));
      rows = &all;
      const std::function<void(double)> silent = [](double) {};
      Searcher whole(table, targets, exact, threads, silent);
      whole.for_each(share < 1 ? std::ssize(candidates) : 0, Searcher::everyone, 0, 1,
                     [&](Index task, int worker) {
                       candidates[task] = whole.polish(whole.evaluator(worker).refit(*candidates[task], all),
                                                       all, most_refits / 2, worker);
                     });
      candidates = {std::ranges::min(candidates, {}, objective)};
    }
    const BinRules plain{targets.classes > 0 ? Criterion(Gini()) : SquaredError()};
    ExactEvaluator describer(table, targets, plain);
    for (const TreePointer& candidate : candidates) trees.push_back(describer.describe(*candidate, *rows));
  });
  return trees;
}

}  // namespace splitwood
