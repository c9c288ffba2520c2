#include "lookahead/rollout.hpp"

#include "common/parallel.hpp"

namespace splitwood {
namespace {

// A subtree is also tried with this many more leaves than it has, so that leaves can move between branches.
constexpr Index spare_leaves = 2;
// A test must gain this share of what the best one gains at once, or a reader would see no point in it.
constexpr double least_own_gain = 0.1;
// Readers expect the strongest column at the root, so another must save the price of this many leaves.
constexpr Index other_root_leaves = 3;
constexpr Index most_refined = 3, refits = 2;

// Returns the cut that halves the weight of a histogram's known values, or 0 if `usual` is close to it.
Index median_cut(const Histogram& histogram, Index usual) {
  std::vector<double> below(histogram.known() + 1);
  for (Index bin = 0; bin < histogram.known(); ++bin) below[bin + 1] = below[bin] + histogram.weight(bin);
  const auto distance = [&](double weight) { return std::abs(weight / below.back() - 0.5); };
  const Index cut = std::ranges::min_element(below, {}, distance) - below.begin();
  return std::abs(below[cut] - below[usual]) > below.back() / 8 ? cut : 0;
}

class Rollout {
 public:
  Rollout(const BinnedTable& table, const Targets& targets, const BinParams& params, int threads)
      : table_(table), params_(params) {
    evaluators_.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) evaluators_.emplace_back(table, targets, params);
  }

  ParetoFront search(const RowList& rows, RolloutLimits limits);

 private:
  ParetoFront improve(const TreePointer& start, const RowList& rows, const RolloutLimits& limits,
                      bool is_root);
  std::vector<TestPointer> promising_tests(const RowList& rows, Index count);
  TreePointer grow(const TestPointer& first, const RowList& rows, const RolloutLimits& limits, int thread);
  ParetoFront prunings(const TreePointer& tree, const RowList& rows, int thread);

  const BinnedTable& table_;
  const BinParams& params_;
  std::vector<ExactEvaluator> evaluators_;
};

ParetoFront Rollout::search(const RowList& rows, RolloutLimits limits) {
  const TreePointer greedy = grow(nullptr, rows, limits, 0);
  // Subtrees compete at the price of a leaf, which is at least what the greedy tree's last ones gain. If its
  // splits gain only together, that price would prune them all, so it is kept below their average gain.
  const std::vector<TreePointer> sizes = prunings(greedy, rows, 0).candidates();
  const TreePointer& smaller = sizes[std::max<Index>(std::ssize(sizes) - 1 - spare_leaves, 0)];
  const double last_gain = (smaller->cost - greedy->cost) / spare_leaves;
  const double average_gain = (sizes[0]->cost - greedy->cost) / static_cast<double>(greedy->leaves);
  limits.leaf_penalty =
      std::max({limits.leaf_penalty, std::min(last_gain, average_gain), tie_tolerance * sizes[0]->cost});
  return improve(greedy, rows, limits, true);
}

// Settles the node's test, and then improves the subtrees under it in the same way.
ParetoFront Rollout::improve(const TreePointer& start, const RowList& rows, const RolloutLimits& limits,
                             bool is_root) {
  const TreePointer leaf = evaluators_[0].leaf(rows);
  ParetoFront front(leaf, limits.leaves);
  if (limits.depth == 0 || leaf->cost <= 0) return front;
  const std::vector<TestPointer> tests = promising_tests(rows, start->test ? limits.tests : 1);
  if (tests.empty()) return front;
  const auto objective = [&](const TreePointer& tree) {
    const bool is_surprise = is_root && tree->test && tree->test->feature != tests[0]->feature;
    return tree->cost +
           limits.leaf_penalty * static_cast<double>(tree->leaves + (is_surprise ? other_root_leaves : 0));
  };
  const double least_gain = least_own_gain * tests[0]->score;
  // Makes so many trees in parallel, and keeps the best pruning of each, best first.
  std::vector<TreePointer> trees{leaf};
  const auto try_trees = [&](Index count, const auto& make) {
    std::vector<std::vector<TreePointer>> by_size(count);
    parallel_for(count, static_cast<int>(evaluators_.size()), [&](Index task, int thread) {
      by_size[task] = prunings(make(task, thread), rows, thread).candidates();
    });
    for (const auto& sizes : by_size) {
      if (sizes.size() < 2 || sizes[1]->leaves > 2 || leaf->cost - sizes[1]->cost < least_gain) continue;
      if (!is_root) front.offer_all(sizes);
      trees.push_back(std::ranges::min(sizes, {}, objective));
    }
    std::ranges::stable_sort(trees, {}, objective);
    trees.erase(std::ranges::unique(trees, {}, objective).begin(), trees.end());
  };
  try_trees(std::ssize(tests) + 1, [&](Index task, int thread) {
    return task == 0 ? start : grow(tests[task - 1], rows, limits, thread);
  });
  try_trees(std::min(most_refined, std::ssize(trees)),
            [&](Index task, int thread) { return evaluators_[thread].refine(trees[task], rows, refits); });
  const TreePointer best = trees.front();
  if (!best->test) return front;

  front.offer_all(prunings(best, rows, 0).candidates());
  const auto sides = best->test->partition(table_, rows);
  std::vector<TreePointer> under[2];
  for (const int side : {0, 1}) {
    const Index leaves = std::min(limits.leaves - 1, best->children[side]->leaves + spare_leaves);
    const RolloutLimits own{limits.depth - 1, leaves, limits.tests, limits.leaf_penalty};
    under[side] = improve(best->children[side], sides[side], own, false).candidates();
  }
  front.offer_joined(best->test, under[0], under[1]);
  return front;
}

// Two thirds of them are the best columns' best tests. The others cut the best columns in half, which
// greedy growth never does if a cut near one end gains more at once.
std::vector<TestPointer> Rollout::promising_tests(const RowList& rows, Index count) {
  std::vector<TestPointer> best, even;
  evaluators_[0].leaf(rows);
  evaluators_[0].best_test([&](Index feature, const Histogram& histogram, BinChoice choice) {
    if (!(choice.score > 0)) return;
    const BinnedColumn& column = *table_.columns[feature];
    best.push_back(as_test(feature, column, histogram, choice));
    if (!column.is_category() && (choice.cut = median_cut(histogram, choice.cut)) > 0)
      even.push_back(as_test(feature, column, histogram, choice));
  });
  for (auto* tests : {&best, &even}) std::ranges::stable_sort(*tests, std::greater(), &CodeSplit::score);
  even.resize(std::min(count / 3, std::ssize(even)));
  best.resize(std::min(count - count / 3, std::ssize(best)));
  best.insert(best.end(), even.begin(), even.end());
  return best;
}

// Grows the greedy tree, best first. Its root has the `first` test, if that isn't null. The histogram driver
// can't serve: it sets up for a whole table, and its trees can't be refitted or share subtrees.
TreePointer Rollout::grow(const TestPointer& first, const RowList& rows, const RolloutLimits& limits,
                          int thread) {
  struct Growing {
    RowList rows;
    Index depth;
    TreePointer tree;
    TestPointer test;
    Index first_child = 0;

    double priority() const { return test && first_child == 0 ? test->score : 0; }
  };
  ExactEvaluator& own = evaluators_[thread];
  std::vector<Growing> nodes{{rows, 0, own.leaf(rows), first ? first : own.best_test()}};
  for (Index leaves = 2; leaves <= limits.leaves; ++leaves) {
    const Index node = std::ranges::max_element(nodes, {}, &Growing::priority) - nodes.begin();
    if (nodes[node].priority() == 0) break;
    auto sides = nodes[node].test->partition(table_, std::exchange(nodes[node].rows, {}));
    if (std::min(std::ssize(sides[0]), std::ssize(sides[1])) < params_.min_leaf_rows) break;
    nodes[node].first_child = std::ssize(nodes);
    const Index depth = nodes[node].depth + 1;
    for (RowList& side : sides) {
      const TreePointer leaf = own.leaf(side);
      const TestPointer test = leaves < limits.leaves && depth < limits.depth ? own.best_test() : nullptr;
      nodes.push_back({std::move(side), depth, leaf, test});
    }
  }
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (const Index child = node->first_child)
      node->tree = join(node->test, nodes[child].tree, nodes[child + 1].tree);
  }
  return nodes[0].tree;
}

ParetoFront Rollout::prunings(const TreePointer& tree, const RowList& rows, int thread) {
  if (!tree->test) return ParetoFront(tree, 1);
  ParetoFront front(evaluators_[thread].leaf(rows), tree->leaves);
  const auto sides = tree->test->partition(table_, rows);
  front.offer_joined(tree->test, prunings(tree->children[0], sides[0], thread).candidates(),
                     prunings(tree->children[1], sides[1], thread).candidates());
  return front;
}

}  // namespace

ParetoFront roll_out(const BinnedTable& table, const Targets& targets, const BinParams& params,
                     const RowList& rows, RolloutLimits limits, int threads) {
  return Rollout(table, targets, params, threads).search(rows, limits);
}

}  // namespace splitwood
