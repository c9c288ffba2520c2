#include "hist/tree_builder.hpp"

#include "common/parallel.hpp"
#include "hist/exact_sum_builder.hpp"

namespace splitwood {
namespace {

constexpr Index forest_categories_by_subset = 6;
constexpr Index subtrees_per_thread = 8;

void read_samples(const Targets& targets, std::span<const std::int32_t> rows, Sample* samples) {
  for (const Index row : rows) *samples++ = {targets.weight(row), *targets.of_row(row)};
}

// Moves a node's rows, and what each carries, from one buffer to the other. The second branch starts at
// `middle`.
template <class Item>
void move_rows(const GrowingNode& node, Index middle, const std::uint8_t* branches,
               RowVector<std::int32_t> (&rows)[2], RowVector<Item> (&items)[2]) {
  const Index from = node.depth % 2;
  const std::int32_t* const old_rows = rows[from].data() + node.begin;
  const Item* const old_items = items[from].data() + node.begin;
  std::int32_t* const new_rows = rows[1 - from].data();
  Item* const new_items = items[1 - from].data();
  for (Index place = 0, size = node.size(), left = node.begin, right = middle; place < size; ++place) {
    const Index branch = branches[place], slot = left + (-branch & (right - left));
    new_rows[slot] = old_rows[place];
    new_items[slot] = old_items[place];
    left += 1 - branch;
    right += branch;
  }
}

}  // namespace

TreeBuilder::TreeBuilder(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
                         const Criterion& criterion, const SearchParams& search, const GrowthParams& growth,
                         int threads)
    : table_(table), targets_(targets), search_(search), growth_(growth), criterion_(criterion) {
  const ColumnDraws draws(search.features, table.columns.size());
  const bool has_sparse = table.sparse_columns > 0;
  for (const Index feature : search.features)
    require(feature >= 0 && feature < std::ssize(table.columns), "no such column");
  search.interactions.check(table.columns.size());
  require(search.features.empty() || search.interactions.groups.empty(),
          "interaction constraints need all the columns");
  require(growth.exact_thresholds == ExactThresholds::never || table.has_values,
          "exact thresholds need the values");
  rows_[0].assign(rows.begin(), rows.end());
  rows_[1].resize(rows.size());
  counts_classes_ = criterion.is_quadratic && !growth.exact_sums && !search.random_cuts &&
                    search.monotonic_cst.empty() && search.min_leaf_weight <= 0 &&
                    ClassCounts::tally(targets, rows, tallies_[0]);
  if (counts_classes_) {
    tallies_[1].resize(rows.size());
  } else {
    for (RowVector<Sample>& samples : samples_) samples.resize(rows.size());
    read_samples(targets, rows, samples_[0].data());
  }
  slots_ = std::vector<std::atomic<std::int32_t>>(has_sparse ? table.rows : 0);
  for (auto& slot : slots_) slot.store(-1, std::memory_order_relaxed);
  for (std::int32_t slot = 0; has_sparse && slot < std::ssize(rows); ++slot)
    slots_[rows[slot]].store(slot, std::memory_order_relaxed);

  const BinParams params{criterion, search.min_leaf_rows, search.min_leaf_weight, search.category_penalty,
                         growth.in_forest ? forest_categories_by_subset : few_categories};
  const bool penalises = table.has_many_categories && search.category_penalty > 0 && !search.random_cuts;
  const int count = threads_for(std::ssize(rows) * std::ssize(draws.features()), threads);
  states_.reserve(count);
  for (int thread = 0; thread < count; ++thread)
    states_.push_back({{targets, criterion, penalises},
                       {growth.exact_thresholds, search.min_leaf_rows > 1},
                       SplitSearch(params),
                       draws,
                       ClassCounts(counts_classes_ ? targets.classes : 0),
                       {growth.exact_thresholds, search.min_leaf_rows}});
}

void TreeBuilder::summarise_by_sums(const GrowingNode& node, const Sample* samples,
                                    ThreadState& state) const {
  state.targets.sums.node = {.begin = node.begin, .end = node.end};
  state.targets.summarise(rows_of(node), samples, ensure_size(state.node_value, targets_.width()));
}

void TreeBuilder::summarise_by_counts(GrowingNode& node, ThreadState& state) const {
  ClassCounts& counts = state.counts;
  counts.count(std::span(tallies_[node.depth % 2]).subspan(node.begin, node.size()));
  if (growth_.lists_classes) {
    for (const std::int32_t label : counts.present()) {
      state.values.push_back(counts.by_class[label]);
      state.classes.push_back(label);
    }
  } else {
    for (const double weight : counts.by_class) state.values.push_back(weight);
  }
  node.weight = counts.weight;
  node.loss = criterion_.class_loss(std::span(state.values).subspan(node.first_value), node.weight);
}

// Leaves the summary in `state` too, for the search.
void TreeBuilder::summarise(GrowingNode& node, ThreadState& state) const {
  node.owner = &state;
  node.first_value = std::ssize(state.values);
  node.rows = node.size();
  state.is_laid_out = false;
  if (counts_classes_) {
    summarise_by_counts(node, state);
  } else {
    summarise_by_sums(node, samples_of(node), state);
    node.weight = state.targets.sums.node.weight;
    node.loss = state.targets.sums.node.loss;
    for (std::int32_t place = 0; place < targets_.width(); ++place) {
      if (growth_.lists_classes && state.node_value[place] == 0) continue;
      state.values.push_back(state.node_value[place]);
      if (growth_.lists_classes) state.classes.push_back(place);
    }
  }
  node.value_count = std::ssize(state.values) - node.first_value;
}

// Counts serve most columns, so this waits until one needs a histogram.
void TreeBuilder::lay_out(const GrowingNode& node, ThreadState& state) const {
  if (state.is_laid_out) return;
  if (counts_classes_) {
    read_samples(targets_, reader(node).rows, ensure_size(state.samples, node.size()));
    summarise_by_sums(node, state.samples.data(), state);
  }
  state.targets.lay_out(rows_of(node), counts_classes_ ? state.samples.data() : samples_of(node),
                        state.node_value.data(), nullptr);
  state.is_laid_out = true;
}

bool TreeBuilder::may_split(const GrowingNode& node) const {
  return node.loss > 0 && node.loss >= growth_.min_loss && node.rows >= growth_.min_split_rows &&
         node.depth < growth_.max_depth;
}

const std::uint8_t* TreeBuilder::mark_branches(const GrowingNode& node, ThreadState& state) const {
  const Split& split = node.split;
  const BinnedColumn& column = *table_.columns[split.feature];
  std::uint8_t* const branches = ensure_size(state.branches, node.size());
  const auto mark = [&](auto branch_of) {
    reader(node, state).mark_branches(split.feature, branches, branch_of);
  };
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
              middle = node.end - std::accumulate(branches, branches + size, std::uint32_t{0});
  require(size < node.rows || (middle > node.begin && middle < node.end), "a split left a branch empty");
  counts_classes_ ? move_rows(node, middle, branches, rows_, tallies_)
                  : move_rows(node, middle, branches, rows_, samples_);
  const std::int32_t* const moved_rows = rows_[1 - node.depth % 2].data();
  for (Index slot = node.begin; !slots_.empty() && slot < node.end; ++slot)
    slots_[moved_rows[slot]].store(static_cast<std::int32_t>(slot), std::memory_order_relaxed);

  for (const int branch : {0, 1}) {
    node.children[branch] = &state.nodes.add(node.depth + 1, mix(node.seed, branch),
                                             branch ? middle : node.begin, branch ? node.end : middle);
    node.children[branch]->parent = &node;
  }
}

BinnedTree TreeBuilder::flatten(const GrowingNode& root) const {
  std::size_t count = 1, values = 0;
  for (const ThreadState& state : states_) {
    count += state.nodes.size();
    values += state.values.size();
  }
  BinnedTree tree;
  tree.reserve(count, 0);
  tree.values.reserve(values);
  tree.classes.reserve(growth_.lists_classes ? values : 0);
  tree.class_counts.reserve(growth_.lists_classes ? count : 0);
  for_each_node(root, count, [&](const GrowingNode& node, const Split& split) {
    if (node.is_split) {
      for (const GrowingNode* child : node.children) prefetch_bytes(child, sizeof node);
    }
    tree.append(split, node.rows, node.weight, node.loss, std::span(value_of(node), node.value_count));
    if (!growth_.lists_classes) return;
    tree.class_counts.push_back(static_cast<std::int32_t>(node.value_count));
    for (const std::int32_t label : std::span(&node.owner->classes[node.first_value], node.value_count))
      tree.classes.push_back(label);
  });
  return tree;
}

BinnedTree TreeBuilder::grow() {
  GrowingNode root = make_root();
  // Threads share the columns of large nodes, and then take whole subtrees of up to `small_rows` rows.
  std::vector<GrowingNode*> subtrees;
  const auto grow_from = [&](GrowingNode& top, auto policy, ThreadState& state, int threads,
                             Index small_rows) {
    const auto search = [&](Nodes nodes) {
      for (GrowingNode* node : nodes) {
        summarise(*node, state);
        if (may_split(*node)) find_split(*node, state, threads);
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

BinnedTree grow_binned(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
                       std::string_view criterion_name, const SearchParams& search,
                       const GrowthParams& growth, const Communicator& comm, int threads) {
  targets.check_rows(rows, table.rows, !comm.is_single());
  require(growth.exact_sums ? growth.exact_thresholds == ExactThresholds::never : comm.is_single(),
          "only growth from exact sums has several workers, and it keeps to the bins");
  require(!growth.lists_classes || (targets.classes > 0 && !growth.exact_sums),
          "this tree can't list its classes");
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
