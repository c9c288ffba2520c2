#include "lookahead.hpp"

#include <atomic>

#include "dealing.hpp"
#include "examiner.hpp"
#include "parallel.hpp"
#include "shortlist.hpp"

namespace splitwood {
namespace {

using TestPointer = std::shared_ptr<const Test>;

constexpr Index levels_by_subset = 6;
constexpr Index sketch_rows = 4000, most_refits = 8, most_refitted = 16, most_refitted_in_full = 3;

class Searcher {
 public:
  Searcher(const BinnedTable& table, const Targets& targets, const BinRules& rules, int threads,
           const std::function<void(double)>& report)
      : table_(table), targets_(targets), rules_(rules), report_(report), scratch_(threads) {
    examiners_.reserve(threads);
    for (int worker = 0; worker < threads; ++worker) examiners_.emplace_back(table, targets, rules);
  }

  // Only the root, whose `worker` is `everyone`, shares out its work.
  static constexpr int everyone = -1;
  Front solve(const RowList& rows, Limits limits, int worker);
  PlanPointer polish(PlanPointer plan, const RowList& rows, Index refits, int worker);
  Examiner& examiner(int worker) { return examiners_[std::max(worker, 0)]; }

  // Calls work(task, its worker). At the root that is the part of the search from `start` to `end`.
  template <class Work>
  void for_each(Index tasks, int worker, double start, double end, Work work) {
    for (Index task = 0; worker != everyone && task < tasks; ++task) work(task, worker);
    std::atomic<Index> done = 0;
    if (worker != everyone) return;
    parallel_for(tasks, static_cast<int>(examiners_.size()), [&](Index task, int helper) {
      work(task, helper);
      const double share = static_cast<double>(++done) / static_cast<double>(tasks);
      if (helper == 0) report_(std::lerp(start, end, share));
    });
  }

 private:
  double cost_of_scan(Index rows) const;
  std::vector<PlanPointer> solve_under(const TestPointer& test, const RowList& rows, double loss,
                                       const Limits& limits, int worker);

  const BinnedTable& table_;
  const Targets& targets_;
  const BinRules& rules_;
  const std::function<void(double)>& report_;
  std::vector<Examiner> examiners_;
  std::vector<Sketch::Scratch> scratch_;
};

// A category's levels are put in several orders, each of which takes a few passes.
double Searcher::cost_of_scan(Index rows) const {
  Index cells = 0;
  for (const BinnedColumn* column : table_.columns)
    cells += 2 * rows + (column->is_category() ? 8 : 2) * std::min<Index>(rows, column->gap_code) *
                            (1 + targets_.width());
  return static_cast<double>(cells);
}

// The best tree of each size that starts with this test.
std::vector<PlanPointer> Searcher::solve_under(const TestPointer& test, const RowList& rows, double loss,
                                               const Limits& limits, int worker) {
  const auto sides = test->divide(table_, rows);
  if (std::min(std::ssize(sides[0]), std::ssize(sides[1])) < rules_.min_leaf_rows) return {};
  std::vector<PlanPointer> fronts[2];
  for (const int side : {0, 1}) {
    const double share = static_cast<double>(sides[side].size()) / static_cast<double>(rows.size());
    Limits own{limits.depth - 1, limits.leaves - 1, limits.work * (0.25 + share / 2), mix(limits.seed, side)};
    if (limits.depth > 30 || limits.leaves < Index{1} << limits.depth) {
      // Where leaves are scarce, a branch with little to gain isn't planned for many.
      const double fair =
          std::sqrt(examiner(worker).leaf(sides[side])->cost / loss) * static_cast<double>(limits.leaves);
      own.leaves = std::min(own.leaves, static_cast<Index>(fair + 1.5));
    }
    fronts[side] = solve(sides[side], own, worker).plans();
  }
  Front front(std::make_shared<const Plan>(Plan{loss, 1, {}}), limits.leaves);
  for (const PlanPointer& first : fronts[0]) {
    for (const PlanPointer& second : fronts[1]) {
      if (front.improves(first->leaves + second->leaves, first->cost + second->cost + test->charge))
        front.offer(join(test, first, second));
    }
  }
  std::vector<PlanPointer> plans = front.plans();
  plans.erase(plans.begin());
  return plans;
}

PlanPointer Searcher::polish(PlanPointer plan, const RowList& rows, Index refits, int worker) {
  while (plan->leaves > 2 && refits-- > 0) {
    PlanPointer next = examiner(worker).refit(*plan, rows);
    if (!(next->cost < plan->cost * (1 - 1e-9))) break;
    plan = std::move(next);
  }
  return plan;
}

Front Searcher::solve(const RowList& rows, Limits limits, int worker) {
  if (limits.depth < 30) limits.leaves = std::min(limits.leaves, Index{1} << limits.depth);
  limits.leaves = std::clamp<Index>(std::ssize(rows) / rules_.min_leaf_rows, 1, limits.leaves);
  limits.depth = std::min(limits.depth, limits.leaves - 1);
  Examiner& own = examiner(worker);
  const PlanPointer leaf = own.leaf(rows);
  Front front(leaf, limits.leaves);
  if (limits.leaves == 1 || leaf->cost <= 0) return front;

  Sketch sketch(table_, targets_, rules_);
  const Examiner::Visit sketch_column = [&](Index feature, const Tally& tally, const BinChoice& best) {
    sketch.add_column(feature, tally, best, own.charge(tally.size));
  };
  std::vector<TestPointer> tests;
  if (TestPointer greedy = own.best_test(limits.depth > 1 ? sketch_column : Examiner::Visit()))
    tests.push_back(greedy);
  if (sketch.columns() > 0) {
    sketch.fill(rows, leaf->value, sketch_rows, columns_to_sketch(limits), limits.seed);
    const TaskRunner run = [&](Index tasks, double start, double end, const auto& work) {
      for_each(tasks, worker, start, end, [&](Index task, int helper) { work(task, scratch_[helper]); });
    };
    for (const auto& cut : shortlist(sketch, limits, cost_of_scan(std::ssize(rows)), worker == everyone, run))
      tests.push_back(std::make_shared<const Test>(sketch.as_test(cut)));
  }
  // With no work to spare nothing is planned under the greedy test, or the tests would double with each
  // depth.
  if (tests.size() == 2 && limits.depth > 2 && limits.work < 100 * cost_of_scan(std::ssize(rows))) {
    for (const auto& plan : solve_under(tests[0], rows, leaf->cost, {1, 2, 0, 0}, std::max(worker, 0)))
      front.offer(plan);
    tests.erase(tests.begin());
  }

  Limits each = limits;
  each.work *= for_subtrees / static_cast<double>(std::max<std::size_t>(tests.size(), 1));
  std::vector<std::vector<PlanPointer>> found(tests.size());
  for_each(std::ssize(tests), worker, 0.45, 0.9, [&](Index task, int helper) {
    found[task] = solve_under(tests[task], rows, leaf->cost, each, helper);
  });
  std::vector<PlanPointer> rough;
  for (const auto& plans : found) {
    for (const PlanPointer& plan : plans) front.offer(plan);
    if (!plans.empty()) rough.push_back(plans.back());
  }

  // The thresholds so far are the sketch's. The root refines its runners-up and its smaller trees too.
  std::ranges::stable_sort(rough, {}, &Plan::cost);
  rough.resize(std::min<Index>(std::ssize(rough), worker == everyone ? most_refitted / 2 : 1));
  if (const auto plans = front.plans(); worker == everyone && std::ssize(plans) <= most_refitted)
    rough.insert(rough.end(), plans.begin(), plans.end() - 1);
  for_each(std::ssize(rough), worker, 0.9, 1, [&](Index task, int helper) {
    rough[task] = polish(rough[task], rows, worker == everyone ? most_refits : 2, helper);
  });
  for (const PlanPointer& plan : rough) front.offer(plan);
  return front;
}

// Those on the lower convex hull of cost against leaves.
std::vector<PlanPointer> choosable(const std::vector<PlanPointer>& plans) {
  const auto saving = [](const PlanPointer& small, const PlanPointer& large) {
    return (small->cost - large->cost) / static_cast<double>(large->leaves - small->leaves);
  };
  std::vector<PlanPointer> hull;
  for (const PlanPointer& plan : plans) {
    while (hull.size() >= 2 && saving(hull.end()[-2], hull.back()) <= saving(hull.back(), plan))
      hull.pop_back();
    hull.push_back(plan);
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
  const BinRules exact{rules.counts_errors ? Purity::majority : Purity::squares, search.min_leaf_rows, 0,
                       search.category_penalty, levels_by_subset};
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
    std::vector<PlanPointer> plans = choosable(searcher.solve(sample, limits, Searcher::everyone).plans());
    const RowList* rows = &sample;
    if (rules.leaf_penalty) {
      const auto objective = [&](const PlanPointer& plan) {
        return plan->cost + *rules.leaf_penalty * weight_of(*rows) * static_cast<double>(plan->leaves);
      };
      std::ranges::stable_sort(plans, {}, objective);
      plans.resize(std::min(std::ssize(plans), share < 1 ? most_refitted_in_full : 1));
      rows = &all;
      const std::function<void(double)> silent = [](double) {};
      Searcher whole(table, targets, exact, threads, silent);
      whole.for_each(
          share < 1 ? std::ssize(plans) : 0, Searcher::everyone, 0, 1, [&](Index task, int worker) {
            plans[task] =
                whole.polish(whole.examiner(worker).refit(*plans[task], all), all, most_refits / 2, worker);
          });
      plans = {std::ranges::min(plans, {}, objective)};
    }
    const BinRules plain;
    Examiner describer(table, targets, plain);
    for (const PlanPointer& plan : plans) trees.push_back(describer.describe(*plan, *rows));
  });
  return trees;
}

}  // namespace splitwood
