#include "hist/tree_builder.hpp"

#include "common/parallel.hpp"
#include "data/threshold.hpp"
#include "hist/exact_sum_builder.hpp"

namespace splitwood {
namespace {

constexpr Index forest_categories_by_subset = 6;
constexpr Index subtrees_per_thread = 8;
constexpr Index rows_between_checkpoints = 1 << 16;

}  // namespace

TreeBuilder::TreeBuilder(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
                         const Criterion& criterion, const SearchParams& search, const GrowthParams& growth,
                         int threads)
    : table_(table), targets_(targets), search_(search), growth_(growth) {
  const ColumnDraws draws(search.features, table.columns.size());
  bool has_sparse = false, has_many_categories = false;
  for (const Index feature : draws.features()) {
    require(feature >= 0 && feature < std::ssize(table.columns), "no such column");
    require(growth.exact_thresholds == ExactThresholds::never || table.columns[feature]->values.data ||
                table.columns[feature]->values.sparse,
            "exact thresholds need the values");
    has_sparse |= table.columns[feature]->sparse;
    has_many_categories |= table.columns[feature]->is_category() && table.columns[feature]->missing_code > 2;
  }
  for (const int buffer : {0, 1}) {
    rows_[buffer].resize(rows.size());
    samples_[buffer].resize(rows.size());
  }
  slots_ = std::vector<std::atomic<std::int32_t>>(has_sparse ? table.rows : 0);
  for (auto& slot : slots_) slot.store(-1, std::memory_order_relaxed);
  for (std::int32_t slot = 0; slot < std::ssize(rows); ++slot) {
    const Index row = rows_[0][slot] = rows[slot];
    samples_[0][slot] = {targets.weight(row), *targets.of_row(row)};
    if (has_sparse) slots_[row].store(slot, std::memory_order_relaxed);
  }

  const BinParams params{criterion, search.min_leaf_rows, search.min_leaf_weight, search.category_penalty,
                         growth.in_forest ? forest_categories_by_subset : few_categories};
  const bool penalises = has_many_categories && search.category_penalty > 0 && !search.random_cuts;
  const int count = threads_for(std::ssize(rows) * std::ssize(draws.features()), threads);
  states_.reserve(count);
  for (int thread = 0; thread < count; ++thread)
    states_.push_back({{targets, criterion, penalises},
                       {growth.exact_thresholds, search.min_leaf_rows > 1},
                       SplitSearch(params),
                       draws});
}

void TreeBuilder::try_column(const GrowingNode& node, const NodeTargets& targets, Index feature,
                             ThreadState& state, Candidate& best) const {
  const BinnedColumn& column = *table_.columns[feature];
  const Histogram& histogram = this->histogram(node, targets, feature, state);
  if (histogram.size < 2) return;
  const std::uint64_t seed = search_.random_cuts ? mix(~node.seed, feature) : 0;
  double preferred = not_a_number;
  bool improved;
  if (column.is_category()) {
    improved = search_.random_cuts
                   ? state.search.try_random_categories(histogram, targets.sums, seed, best.choice)
                   : state.search.try_categories(histogram, targets.sums, best.choice);
  } else {
    CutRange range{1, histogram.known() - 1,
                   search_.monotonic_cst.empty() ? 0 : search_.monotonic_cst[feature]};
    if (search_.random_cuts && range.last > 0) {
      const auto middle = [&](Index bin) {
        const Code code = histogram.codes[bin];
        return histogram.by_value ? histogram.values[bin]
                                  : std::midpoint(column.bins.lowest[code], column.bins.highest[code]);
      };
      preferred = point_in_range(middle, range.last + 1, unit_draw(seed));
      while (range.first < range.last) {
        const Index bin = std::midpoint(range.first, range.last);
        middle(bin) <= preferred ? range.first = bin + 1 : range.last = bin;
      }
    }
    improved = state.search.try_thresholds(histogram, targets.sums, range, best.choice);
  }
  if (!improved) return;
  best.split = describe_choice(best.choice, histogram, column, preferred);
  best.split.feature = static_cast<std::int32_t>(feature);
  best.by_value = histogram.by_value;
  if (best.choice.branches.empty()) best.last_code = histogram.codes[best.choice.cut - 1];
}

// If none of the drawn columns can split the node, draws on until one can.
void TreeBuilder::try_drawn_columns(const GrowingNode& node, ThreadState& state) const {
  const bool shuffles = growth_.in_forest || growth_.max_features < std::ssize(state.draws.features());
  state.draws.draw(node.seed, growth_.max_features, shuffles, [&](Index feature) {
    try_column(node, state.targets, feature, state, state.best);
    if ((state.rows_since_checkpoint += node.size()) > rows_between_checkpoints) {
      state.rows_since_checkpoint = 0;
      checkpoint();
    }
    return state.best.choice.score > -infinity;
  });
}

// The threads find each column's score, and the winner is then searched again for its split.
void TreeBuilder::try_columns_at_once(const GrowingNode& node, ThreadState& state, int threads) {
  std::vector<double> scores(state.draws.features().size());
  parallel_for(std::ssize(scores), threads, [&](Index place, int thread) {
    Candidate own;
    try_column(node, state.targets, state.draws.features()[place], states_[thread], own);
    scores[place] = own.choice.score;
  });
  Index best = 0;
  for (Index place = 1; place < std::ssize(scores); ++place) {
    if (scores[place] > scores[best] + tie_tolerance * node.loss) best = place;
  }
  try_column(node, state.targets, state.draws.features()[best], state, state.best);
}

// Leaves the summary in `state` too, for the search.
void TreeBuilder::summarise(GrowingNode& node, ThreadState& state) const {
  node.owner = &state;
  node.first_value = std::ssize(state.values);
  state.values.resize(node.first_value + targets_.width());
  double* const value = &state.values[node.first_value];
  Node& summary = state.targets.sums.node;
  summary = {.begin = node.begin, .end = node.end};
  state.targets.summarise(rows_of(node), samples_of(node), value);
  node.weight = summary.weight;
  node.loss = summary.loss;
  node.rows = node.size();
}

bool TreeBuilder::may_split(const GrowingNode& node) const {
  return node.loss > 0 && node.loss >= growth_.min_loss && node.rows >= growth_.min_split_rows &&
         node.depth < growth_.max_depth;
}

// `state` must hold the node's targets.
void TreeBuilder::find_split(GrowingNode& node, ThreadState& state, int threads) {
  Candidate& best = state.best;
  best.choice.score = -infinity;
  const Index columns = std::ssize(state.draws.features());
  threads = growth_.in_forest || growth_.max_features < columns
                ? 1
                : threads_for(node.size() * columns / 4, threads);
  threads > 1 ? try_columns_at_once(node, state, threads) : try_drawn_columns(node, state);
  if (best.choice.score == -infinity) return;
  if (growth_.min_gain > 0 && best.choice.gain < growth_.min_gain - tie_tolerance * node.loss) return;
  node.score = best.choice.score;
  node.split = std::move(best.split);
  node.by_value = best.by_value;
  node.last_code = best.last_code;
}

const std::uint8_t* TreeBuilder::mark_branches(const GrowingNode& node, ThreadState& state) const {
  const Split& split = node.split;
  const BinnedColumn& column = *table_.columns[split.feature];
  std::uint8_t* const branches = ensure_size(state.branches, node.size());
  const auto mark = [&](auto branch_of) { reader(node).mark_branches(split.feature, branches, branch_of); };
  if (node.by_value) {
    for (Index place = 0; place < node.size(); ++place) {
      const double value = column.values[rows_of(node)[place]];
      branches[place] = std::isnan(value) ? split.missing_branch == 1 : value > split.threshold;
    }
  } else if (split.keys.empty()) {
    // Missing values have the highest code.
    const Code first = node.last_code + 1, last = column.missing_code - (split.missing_branch == 0);
    mark([first, span = last - first](Code code) { return code - first <= span; });
  } else {
    std::uint8_t* const by_code = ensure_size(state.branch_of_code, column.missing_code + 1);
    for (Index key = 0; key < std::ssize(split.keys); ++key)
      by_code[static_cast<Index>(split.keys[key])] = split.key_branches[key] == 1;
    by_code[column.missing_code] = split.missing_branch == 1;
    mark([by_code](Code code) { return by_code[code]; });
  }
  return branches;
}

void TreeBuilder::apply_split(GrowingNode& node, ThreadState& state) {
  const std::uint8_t* const branches = mark_branches(node, state);
  const Index size = node.size(),
              middle = node.end - std::reduce(branches, branches + size, std::uint32_t{0});
  require(size < node.rows || (middle > node.begin && middle < node.end), "a split left a branch empty");
  const std::int32_t* const rows = rows_of(node);
  const Sample* const samples = samples_of(node);
  std::int32_t* const moved_rows = rows_[1 - node.depth % 2].data();
  Sample* const moved_samples = samples_[1 - node.depth % 2].data();
  for (Index place = 0, left = node.begin, right = middle; place < size; ++place) {
    const Index branch = branches[place], slot = left + (-branch & (right - left));
    moved_rows[slot] = rows[place];
    moved_samples[slot] = samples[place];
    left += 1 - branch;
    right += branch;
  }
  for (Index slot = node.begin; !slots_.empty() && slot < node.end; ++slot)
    slots_[moved_rows[slot]].store(static_cast<std::int32_t>(slot), std::memory_order_relaxed);

  for (const int branch : {0, 1}) {
    const Index begin = branch ? middle : node.begin, depth = node.depth + 1;
    node.children[branch] = &state.nodes.emplace_back(
        GrowingNode{{depth, mix(node.seed, branch), depth << 32 | begin}, begin, branch ? node.end : middle});
  }
}

GrownTree TreeBuilder::flatten(const GrowingNode& root) const {
  std::size_t count = 1;
  for (const ThreadState& state : states_) count += state.nodes.size();
  GrownTree tree;
  tree.reserve(count, targets_.width());
  for_each_node(root, count, [&](const GrowingNode& node, const Split& split) {
    tree.append(split, node.rows, node.weight, node.loss, std::span(value_of(node), targets_.width()));
  });
  return tree;
}

GrownTree TreeBuilder::grow() {
  GrowingNode root = make_root();
  // Threads share the columns of large nodes, and then take whole subtrees of up to `small_rows` rows.
  std::vector<GrowingNode*> subtrees;
  const auto grow_from = [&](GrowingNode& top, auto policy, ThreadState& state, int threads,
                             Index small_rows) {
    const auto search = [&](Nodes nodes) {
      for (GrowingNode* node : nodes) {
        summarise(*node, state);
        if (!may_split(*node)) continue;
        state.targets.lay_out(rows_of(*node), samples_of(*node), value_of(*node), nullptr);
        find_split(*node, state, threads);
      }
    };
    const auto apply_splits = [&](Nodes nodes, std::vector<GrowingNode*>& waiting) {
      for (GrowingNode* node : nodes) {
        apply_split(*node, state);
        for (GrowingNode* child : {node->children[1], node->children[0]})
          (child->size() > small_rows ? waiting : subtrees).push_back(child);
      }
    };
    for (GrowingNode* leaf : grow_tree(top, policy, search, apply_splits)) summarise(*leaf, state);
  };
  const int threads = static_cast<int>(states_.size());
  run_interruptibly([&] {
    if (growth_.max_leaves > 0)
      return grow_from(root, BestFirst(root, growth_.max_leaves, 1), states_[0], threads, 0);
    grow_from(root, DepthFirst(), states_[0], threads,
              threads > 1 ? root.size() / (subtrees_per_thread * threads) : 0);
  });
  std::ranges::sort(subtrees, std::greater(), &GrowingNode::size);
  parallel_for(std::ssize(subtrees), threads, [&](Index task, int thread) {
    grow_from(*subtrees[task], DepthFirst(), states_[thread], 1, 0);
  });
  return flatten(root);
}

GrownTree grow_binned(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
                      std::string_view criterion_name, const SearchParams& search, const GrowthParams& growth,
                      const Communicator& comm, int threads) {
  targets.check_rows(rows, table.rows, !comm.is_single());
  require(growth.exact_sums ? growth.exact_thresholds == ExactThresholds::never : comm.is_single(),
          "only growth from exact sums has several workers, and it keeps to the bins");
  require(search.missing == MissingRule::learn && !search.branch_per_category,
          "a binned tree has two branches and learns where missing values go");
  require(search.monotonic_cst.empty() || search.monotonic_cst.size() == table.columns.size(),
          "there must be one monotonic constraint per column");
  const Criterion criterion = Criterion::named(criterion_name, targets);
  require(criterion.uses_histograms, "this criterion needs the exact engine");
  return growth.exact_sums
             ? ExactSumBuilder(table, rows, targets, criterion, search, growth, comm, threads).grow()
             : TreeBuilder(table, rows, targets, criterion, search, growth, threads).grow();
}

}  // namespace splitwood
