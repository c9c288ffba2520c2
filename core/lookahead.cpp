#include "lookahead.hpp"

#include <atomic>
#include <bit>
#include <numeric>

#include "dealing.hpp"
#include "examiner.hpp"
#include "parallel.hpp"
#include "sketch.hpp"

namespace splitwood {
namespace {

using Cut = Sketch::Cut;
using TestPointer = std::shared_ptr<const Test>;

constexpr Index levels_by_subset = 6;
constexpr Index sketch_rows = 4000, rows_for_three_depths = 2000, fewest_rows_for_three_depths = 600;
constexpr Index fewest_columns_ahead = 4, most_tests_of_two_depths = 6, most_refits = 8, most_refitted = 16;
// Shares of a node's work.
constexpr double for_two_depths = 0.15, for_three_depths = 0.4, for_subtrees = 0.45;

struct Limits {
  Index depth, leaves;
  double work;
  std::uint64_t seed;

  // The depths that are worth planning for.
  Index depths() const {
    return std::min<Index>(depth, std::bit_width(static_cast<std::size_t>(leaves - 1)) + 1);
  }
};

Index count_within(double work, double cost, Index fewest, Index most) {
  return static_cast<Index>(
      std::min(std::max(work / cost, static_cast<double>(fewest)), static_cast<double>(most)));
}

// Best first, but each column's second best only after some other columns' best, and so on.
void sort_with_variety(std::vector<std::pair<double, Cut>>& scored) {
  std::ranges::stable_sort(scored, std::greater(), &std::pair<double, Cut>::first);
  std::vector<double> seen;
  for (std::size_t rank = 0; rank < scored.size(); ++rank)
    scored[rank].first =
        static_cast<double>(rank + 1) *
        std::pow(2.0, room_for(seen, scored[rank].second.column + 1)[scored[rank].second.column]++);
  std::ranges::stable_sort(scored, {}, &std::pair<double, Cut>::first);
}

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
  double cost_of_scan(Index rows) const {
    return static_cast<double>(std::ssize(table_.columns) *
                               (2 * rows + 2 * std::min<Index>(rows, 255) * (1 + targets_.width())));
  }
  std::vector<Cut> shortlist(const Sketch& sketch, Index rows, const Limits& limits, int worker);
  std::vector<Cut> rank_by_three_depths(const Sketch& sketch, const std::vector<std::vector<Cut>>& by_column,
                                        const Limits& limits, int worker);
  std::vector<PlanPointer> solve_under(const TestPointer& test, const RowList& rows, double loss,
                                       const Limits& limits, int worker);

  const BinnedTable& table_;
  const Targets& targets_;
  const BinRules& rules_;
  const std::function<void(double)>& report_;
  std::vector<Examiner> examiners_;
  std::vector<Sketch::Scratch> scratch_;
};

// A split may show its worth only two depths further down, as in three-way XOR. So after the promising cuts
// it tries every column's most even one, and then as many others as the work allows.
std::vector<Cut> Searcher::rank_by_three_depths(const Sketch& sketch,
                                                const std::vector<std::vector<Cut>>& by_column,
                                                const Limits& limits, int worker) {
  const auto best_of = [](const std::vector<Cut>& cuts) {
    return std::ranges::max_element(cuts, {}, &Cut::gain_of_four);
  };
  std::vector<const std::vector<Cut>*> columns;
  for (const auto& cuts : by_column) columns.push_back(&cuts);
  std::ranges::stable_sort(columns, std::greater(),
                           [&](const auto* cuts) { return best_of(*cuts)->gain_of_four; });
  std::vector<std::pair<double, Cut>> scored;
  for (std::size_t rank = 0; rank < columns.size(); ++rank) {
    const std::vector<Cut>& cuts = *columns[rank];
    const double lateness = static_cast<double>(rank) / static_cast<double>(columns.size());
    const auto even =
        std::ranges::min_element(cuts, {}, [](const Cut& cut) { return std::abs(cut.share - 0.5); });
    for (auto cut = cuts.begin(); cut != cuts.end(); ++cut) {
      const double any = 1 + 3 * lateness + 3 * unit_draw(mix(limits.seed, scored.size()));
      scored.emplace_back(
          std::min({any, cut == best_of(cuts) ? 4 * lateness : any, cut == even ? 0.5 + lateness / 2 : any}),
          *cut);
    }
  }
  std::ranges::stable_sort(scored, {}, &std::pair<double, Cut>::first);

  const double work = for_three_depths * limits.work, width = static_cast<double>(sketch.columns());
  const auto cost = [&](Index rows, Index step) {
    return 2 * width * sketch.cost(std::min(rows, sketch.rows()) / 2, step);
  };
  const bool is_wide = 2 * width * cost(rows_for_three_depths, 2) > work;
  const Index rows = is_wide ? fewest_rows_for_three_depths : rows_for_three_depths, step = is_wide ? 4 : 2;
  scored.resize(count_within(work, cost(rows, step), 0, std::ssize(scored)));
  for_each(std::ssize(scored), worker, 0.05, 0.45, [&](Index task, int helper) {
    scored[task].first =
        sketch.look_further(scored[task].second, rows, sketch.columns(), step, scratch_[helper]);
  });
  sort_with_variety(scored);
  std::vector<Cut> ranked;
  for (const auto& [rank, cut] : scored) ranked.push_back(cut);
  return ranked;
}

std::vector<Cut> Searcher::shortlist(const Sketch& sketch, Index rows, const Limits& limits, int worker) {
  const Index further = limits.depths() - 2;
  const double ahead = sketch.cost(sketch.rows(), 1), scan = cost_of_scan(rows);
  std::vector<std::vector<Cut>> by_column(count_within((further > 0 ? for_two_depths : 0.7) * limits.work,
                                                       ahead, fewest_columns_ahead, sketch.columns()));
  RowList all(sketch.rows());
  std::iota(all.begin(), all.end(), 0);
  for_each(std::ssize(by_column), worker, 0, 0.05, [&](Index column, int helper) {
    by_column[column] = sketch.look_ahead(column, all, 1, scratch_[helper]);
  });

  // The lists take turns.
  std::vector<std::vector<Cut>> lists;
  if (further > 0 && limits.leaves > 3)
    lists.assign(2, rank_by_three_depths(sketch, by_column, limits, worker));
  for (const auto gain : {&Cut::gain_of_four, &Cut::gain_of_three}) {
    if (gain == &Cut::gain_of_four && limits.leaves == 3) continue;
    std::vector<std::pair<double, Cut>> scored;
    for (const auto& cuts : by_column) {
      for (const Cut& cut : cuts) scored.emplace_back(cut.*gain, cut);
    }
    sort_with_variety(scored);
    lists.emplace_back();
    for (const auto& [rank, cut] : scored) lists.back().push_back(cut);
  }
  Index size =
      count_within(0.2 * limits.work, scan, 1, worker == everyone ? most_rows : most_tests_of_two_depths);
  if (further > 0) {
    const double last = 8 * scan + 1.5 * ahead * static_cast<double>(std::min<Index>(sketch.columns(), 24));
    const double depths = static_cast<double>(further);
    size = count_within(std::pow(for_subtrees * limits.work / (last * depths), 1 / depths), 1, 1, most_rows);
  }
  std::vector<Cut> chosen;
  std::vector<std::size_t> next(lists.size());
  const auto is_chosen = [&](const Cut& cut) {
    return std::ranges::any_of(
        chosen, [&](const Cut& one) { return one.column == cut.column && one.groups == cut.groups; });
  };
  for (std::size_t turn = 0, idle = 0; std::ssize(chosen) < size && idle < lists.size();
       turn = (turn + 1) % lists.size()) {
    while (next[turn] < lists[turn].size() && is_chosen(lists[turn][next[turn]])) ++next[turn];
    idle = next[turn] < lists[turn].size() ? 0 : idle + 1;
    if (idle == 0) chosen.push_back(lists[turn][next[turn]]);
  }
  return chosen;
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
    if (!next || !(next->cost < plan->cost * (1 - 1e-9))) break;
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
    sketch.fill(rows, leaf->value, sketch_rows, limits.seed);
    for (const Cut& cut : shortlist(sketch, std::ssize(rows), limits, worker))
      tests.push_back(std::make_shared<const Test>(sketch.as_test(cut)));
  }
  // With no work to spare the greedy test makes way, or the tests would double with each depth.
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
  double weight = 0;
  for (const Index row : sample) weight += targets.weights ? targets.weights[row] : 1;

  const double share = static_cast<double>(sample.size()) / static_cast<double>(all.size());
  const BinRules exact{rules.counts_errors ? Purity::majority : Purity::squares, search.min_leaf_rows, 0,
                       search.category_penalty, levels_by_subset};
  BinRules sampled = exact;
  sampled.min_leaf_rows = static_cast<Index>(std::ceil(static_cast<double>(exact.min_leaf_rows) * share));
  const Team team(threads);
  std::vector<GrownTree> trees;
  parallel_for(1, 1, [&](Index, int) {
    Searcher searcher(table, targets, sampled, threads, report);
    const Limits limits{rules.max_depth, rules.max_leaves, rules.work, search.seed};
    std::vector<PlanPointer> plans = choosable(searcher.solve(sample, limits, Searcher::everyone).plans());
    const RowList* rows = &sample;
    if (rules.leaf_penalty >= 0) {
      const auto objective = [&](const PlanPointer& plan) {
        return plan->cost + rules.leaf_penalty * weight * static_cast<double>(plan->leaves);
      };
      std::ranges::stable_sort(plans, {}, objective);
      rows = &all;
      Searcher whole(table, targets, exact, 1, report);
      // A tree whose leaves were large enough in the sample may have one too small in all the rows.
      PlanPointer best;
      for (auto plan = plans.begin(); !best; ++plan)
        best = share < 1 && (*plan)->test ? whole.examiner(0).refit(**plan, all) : *plan;
      plans = {whole.polish(best, all, most_refits / 2, 0)};
    }
    const BinRules plain;
    Examiner describer(table, targets, plain);
    for (const PlanPointer& plan : plans) trees.push_back(describer.describe(*plan, *rows));
  });
  return trees;
}

}  // namespace splitwood
