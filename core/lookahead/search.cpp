#include "lookahead/search.hpp"

#include <atomic>

#include "common/parallel.hpp"
#include "data/fold_assignment.hpp"
#include "lookahead/exact_evaluator.hpp"
#include "lookahead/rollout.hpp"
#include "lookahead/shortlist.hpp"

namespace splitwood {
namespace {

constexpr Index categories_by_subset = 6;
constexpr Index coarse_rows = 4000, most_refits = 8, most_refitted = 16, most_refitted_in_full = 3;

class LookaheadSearch {
 public:
  LookaheadSearch(const BinnedTable& table, const Targets& targets, const BinParams& params, int threads,
                  const std::function<void(double)>& report)
      : table_(table), targets_(targets), params_(params), report_(report), scratch_(threads) {
    evaluators_.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) evaluators_.emplace_back(table, targets, params);
  }

  // Only the root, whose `thread` is `all_threads`, divides its work among the threads.
  static constexpr int all_threads = -1;
  ParetoFront solve(const RowList& rows, Limits limits, int thread);
  ExactEvaluator& evaluator(int thread) { return evaluators_[std::max(thread, 0)]; }

  // Calls work(task, its thread). At the root, the reported progress goes from `start` to `end`.
  template <class Work>
  void for_each(Index tasks, int thread, double start, double end, Work work) {
    if (thread != all_threads) {
      for (Index task = 0; task < tasks; ++task) work(task, thread);
      return;
    }
    std::atomic<Index> done = 0;
    parallel_for(tasks, static_cast<int>(evaluators_.size()), [&](Index task, int task_thread) {
      work(task, task_thread);
      const double share = static_cast<double>(++done) / static_cast<double>(tasks);
      if (task_thread == 0) report_(std::lerp(start, end, share));
    });
  }

 private:
  double cost_of_scan(Index rows) const;
  std::vector<TreePointer> solve_under(const TestPointer& test, const RowList& rows, double loss,
                                       const Limits& limits, int thread);

  const BinnedTable& table_;
  const Targets& targets_;
  const BinParams& params_;
  const std::function<void(double)>& report_;
  std::vector<ExactEvaluator> evaluators_;
  std::vector<CoarseSample::Buffers> scratch_;
};

// A categorical column is put in several orders, each of which takes a few passes.
double LookaheadSearch::cost_of_scan(Index rows) const {
  Index values = 0;
  for (const BinnedColumn* column : table_.columns)
    values += 2 * rows + (column->is_category() ? 8 : 2) * std::min<Index>(rows, column->missing_code) *
                             (1 + targets_.width());
  return static_cast<double>(values);
}

// Returns the best tree of each size that starts with this test.
std::vector<TreePointer> LookaheadSearch::solve_under(const TestPointer& test, const RowList& rows,
                                                      double loss, const Limits& limits, int thread) {
  const auto sides = test->partition(table_, rows);
  if (std::min(std::ssize(sides[0]), std::ssize(sides[1])) < params_.min_leaf_rows) return {};
  std::vector<TreePointer> fronts[2];
  for (const int side : {0, 1}) {
    const double share = static_cast<double>(sides[side].size()) / static_cast<double>(rows.size());
    Limits own{limits.depth - 1, limits.leaves - 1, limits.work * (0.25 + share / 2), mix(limits.seed, side)};
    if (limits.depth > 30 || limits.leaves < Index{1} << limits.depth) {
      // Where leaves are scarce, a branch with little to gain isn't planned for many.
      const double fair =
          std::sqrt(evaluator(thread).leaf(sides[side])->cost / loss) * static_cast<double>(limits.leaves);
      own.leaves = std::min(own.leaves, static_cast<Index>(fair + 1.5));
    }
    fronts[side] = solve(sides[side], own, thread).candidates();
  }
  ParetoFront front(std::make_shared<const CandidateTree>(CandidateTree{loss, 1, {}}), limits.leaves);
  front.offer_joined(test, fronts[0], fronts[1]);
  std::vector<TreePointer> candidates = front.candidates();
  candidates.erase(candidates.begin());
  return candidates;
}

ParetoFront LookaheadSearch::solve(const RowList& rows, Limits limits, int thread) {
  if (limits.depth < 30) limits.leaves = std::min(limits.leaves, Index{1} << limits.depth);
  limits.leaves = std::clamp<Index>(std::ssize(rows) / params_.min_leaf_rows, 1, limits.leaves);
  limits.depth = std::min(limits.depth, limits.leaves - 1);
  ExactEvaluator& own = evaluator(thread);
  const TreePointer leaf = own.leaf(rows);
  ParetoFront front(leaf, limits.leaves);
  if (limits.leaves == 1 || leaf->cost <= 0) return front;

  CoarseSample coarse(table_, targets_, params_);
  const ExactEvaluator::Visit coarsen_column = [&](Index feature, const Histogram& histogram,
                                                   const BinChoice& best) {
    coarse.add_column(feature, histogram, best, own.penalty(histogram.size));
  };
  std::vector<TestPointer> tests;
  if (TestPointer greedy = own.best_test(limits.depth > 1 ? coarsen_column : ExactEvaluator::Visit()))
    tests.push_back(greedy);
  if (coarse.columns() > 0) {
    coarse.fill(rows, leaf->value, coarse_rows, columns_to_coarsen(limits), limits.seed);
    const TaskRunner run = [&](Index tasks, double start, double end, const auto& work) {
      for_each(tasks, thread, start, end,
               [&](Index task, int task_thread) { work(task, scratch_[task_thread]); });
    };
    for (const auto& cut :
         shortlist(coarse, limits, cost_of_scan(std::ssize(rows)), thread == all_threads, run))
      tests.push_back(std::make_shared<const CodeSplit>(coarse.as_test(cut)));
  }
  // With no work to spare, the greedy test gets no subtrees, or the tests would double with each depth.
  if (tests.size() == 2 && limits.depth > 2 && limits.work < 100 * cost_of_scan(std::ssize(rows))) {
    for (const auto& candidate : solve_under(tests[0], rows, leaf->cost, {1, 2, 0, 0}, std::max(thread, 0)))
      front.offer(candidate);
    tests.erase(tests.begin());
  }

  Limits each = limits;
  each.work *= for_subtrees / static_cast<double>(std::max<std::size_t>(tests.size(), 1));
  std::vector<std::vector<TreePointer>> found(tests.size());
  for_each(std::ssize(tests), thread, 0.45, 0.9, [&](Index task, int task_thread) {
    found[task] = solve_under(tests[task], rows, leaf->cost, each, task_thread);
  });
  std::vector<TreePointer> rough;
  for (const auto& candidates : found) {
    front.offer_all(candidates);
    if (!candidates.empty()) rough.push_back(candidates.back());
  }

  // The thresholds so far are the coarse sample's. The root refines its runners-up and its smaller trees too.
  std::ranges::stable_sort(rough, {}, &CandidateTree::cost);
  rough.resize(std::min<Index>(std::ssize(rough), thread == all_threads ? most_refitted / 2 : 1));
  if (const auto candidates = front.candidates();
      thread == all_threads && std::ssize(candidates) <= most_refitted)
    rough.insert(rough.end(), candidates.begin(), candidates.end() - 1);
  for_each(std::ssize(rough), thread, 0.9, 1, [&](Index task, int task_thread) {
    rough[task] = evaluator(task_thread).refine(rough[task], rows, thread == all_threads ? most_refits : 2);
  });
  front.offer_all(rough);
  return front;
}

// Returns the trees on the lower convex hull of cost against leaves.
std::vector<TreePointer> lower_hull(const std::vector<TreePointer>& candidates) {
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
                                    const Targets& targets, const SearchParams& search,
                                    const LookaheadParams& params, int threads,
                                    const std::function<void(double)>& report) {
  targets.check_rows(given, table.rows);
  require(targets.outputs == 1 && (targets.classes > 0 || !params.counts_errors) &&
              (params.rollouts > 0 || !params.by_entropy) && params.max_depth > 0 && params.max_leaves > 0 &&
              params.most_rows_searched > 0 && search.min_leaf_rows > 0,
          "lookahead can't search this");
  const RowList all(given.begin(), given.end());
  RowList sample(std::min(std::ssize(all), params.most_rows_searched));
  for (Index place = 0; place < std::ssize(sample); ++place)
    sample[place] = all[shuffled(place, std::ssize(all), search.seed)];
  std::ranges::sort(sample);
  const auto weight_of = [&](const RowList& rows) {
    double weight = 0;
    for (const Index row : rows) weight += targets.weight(row);
    return weight;
  };

  const double share = static_cast<double>(sample.size()) / static_cast<double>(all.size());
  const Criterion of_classes = params.by_entropy ? Criterion(Entropy()) : Gini();
  const Criterion impurity = targets.classes > 0 ? of_classes : SquaredError();
  const BinParams exact{params.counts_errors ? Misclassification() : impurity, search.min_leaf_rows, 0,
                        search.category_penalty, categories_by_subset};
  BinParams sampled = exact;
  // With a margin of two standard errors, so that leaves are still large enough in all the rows.
  const double expected = static_cast<double>(exact.min_leaf_rows) * share;
  sampled.min_leaf_rows =
      static_cast<Index>(std::ceil(expected + 2 * std::sqrt(std::max(expected - 1, 0.0) * (1 - share))));
  const ThreadPool pool(threads);
  std::vector<GrownTree> trees;
  run_interruptibly([&] {
    const Limits limits{params.max_depth, params.max_leaves, params.work, search.seed};
    const RolloutLimits rollout_limits{params.max_depth, params.max_leaves, params.rollouts,
                                       params.leaf_penalty.value_or(0) * weight_of(sample)};
    const ParetoFront front = params.rollouts > 0
                                  ? roll_out(table, targets, sampled, sample, rollout_limits, threads)
                                  : LookaheadSearch(table, targets, sampled, threads, report)
                                        .solve(sample, limits, LookaheadSearch::all_threads);
    std::vector<TreePointer> candidates = lower_hull(front.candidates());
    const RowList* rows = &sample;
    if (params.leaf_penalty) {
      const auto objective = [&](const TreePointer& candidate) {
        return candidate->cost +
               *params.leaf_penalty * weight_of(*rows) * static_cast<double>(candidate->leaves);
      };
      std::ranges::stable_sort(candidates, {}, objective);
      candidates.resize(std::min(std::ssize(candidates), share < 1 ? most_refitted_in_full : 1));
      rows = &all;
      const std::function<void(double)> silent = [](double) {};
      LookaheadSearch whole(table, targets, exact, threads, silent);
      const auto refit = [&](Index task, int thread) {
        const TreePointer refitted = whole.evaluator(thread).refit(*candidates[task], all);
        candidates[task] =
            whole.evaluator(thread).refine(refitted, all, params.rollouts > 0 ? 1 : most_refits / 2);
      };
      whole.for_each(share < 1 ? std::ssize(candidates) : 0, LookaheadSearch::all_threads, 0, 1, refit);
      candidates = {std::ranges::min(candidates, {}, objective)};
    }
    ExactEvaluator describer(table, targets, {impurity});
    for (const TreePointer& candidate : candidates) trees.push_back(describer.describe(*candidate, *rows));
  });
  return trees;
}

}  // namespace splitwood
