#include <numeric>
#include <queue>

#include "common/parallel.hpp"
#include "data/threshold.hpp"
#include "hist/tree_builder.hpp"

namespace splitwood {
namespace {

constexpr Index forest_categories_by_subset = 6;
constexpr Index subtrees_per_thread = 8;
constexpr Index rows_between_checkpoints = 1 << 16;

Purity purity_for(std::string_view criterion, const Targets& targets) {
  if (criterion == (targets.classes > 0 ? "gini" : "squared_error")) return Purity::squares;
  require(criterion == (targets.classes > 0 ? "entropy" : "poisson"),
          "no such binned criterion for this task");
  return targets.classes > 0 ? Purity::entropy : Purity::poisson;
}

}  // namespace

Grower::Grower(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
               Purity purity, const SearchRules& search, const GrowthRules& growth, int threads)
    : table_(table), targets_(targets), search_(search), growth_(growth) {
  std::vector<std::int32_t> features = search.features;
  if (features.empty()) {
    features.resize(table.columns.size());
    std::iota(features.begin(), features.end(), 0);
  }
  bool has_sparse = false, has_many_categories = false;
  for (const Index feature : features) {
    require(feature >= 0 && feature < std::ssize(table.columns), "no such column");
    require(growth.refining == Refining::never || table.columns[feature]->values.data ||
                table.columns[feature]->values.sparse,
            "refining needs the values");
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
    samples_[0][slot] = {targets.weights ? targets.weights[row] : 1, *targets.of_row(row)};
    if (has_sparse) slots_[row].store(slot, std::memory_order_relaxed);
  }

  const BinRules rules{purity, search.min_leaf_rows, search.min_leaf_weight, search.category_penalty,
                       growth.in_forest ? forest_categories_by_subset : few_categories};
  const bool charges = has_many_categories && search.category_penalty > 0 && !search.random_cuts;
  const int count = workers_for(std::ssize(rows) * std::ssize(features), threads);
  workers_.reserve(count);
  for (int worker = 0; worker < count; ++worker) {
    workers_.push_back({{targets, purity, charges},
                        {growth.refining, search.min_leaf_rows > 1},
                        BinSearch(rules),
                        ColumnDraws(features)});
  }
}

void Grower::try_column(const GrowingNode& node, const NodeTargets& targets, Index feature,
                        GrowthWorker& worker, Candidate& best) const {
  const BinnedColumn& column = *table_.columns[feature];
  const Histogram& histogram = this->histogram(node, targets, feature, worker);
  if (histogram.size < 2) return;
  const std::uint64_t seed = search_.random_cuts ? mix(~node.seed, feature) : 0;
  double aim = not_a_number;
  bool improved;
  if (column.is_category()) {
    improved = search_.random_cuts
                   ? worker.search.try_random_categories(histogram, targets.sums, seed, best.choice)
                   : worker.search.try_categories(histogram, targets.sums, best.choice);
  } else {
    CutRange range{1, histogram.known() - 1,
                   search_.monotonic_cst.empty() ? 0 : search_.monotonic_cst[feature]};
    if (search_.random_cuts && range.last > 0) {
      const auto middle = [&](Index bin) {
        const Code code = histogram.codes[bin];
        return histogram.by_value ? histogram.values[bin]
                                  : std::midpoint(column.bins.lowest[code], column.bins.highest[code]);
      };
      aim = point_in_range(middle, range.last + 1, unit_draw(seed));
      while (range.first < range.last) {
        const Index bin = std::midpoint(range.first, range.last);
        middle(bin) <= aim ? range.first = bin + 1 : range.last = bin;
      }
    }
    improved = worker.search.try_thresholds(histogram, targets.sums, range, best.choice);
  }
  if (!improved) return;
  best.split = describe_choice(best.choice, histogram, column, aim);
  best.split.feature = static_cast<std::int32_t>(feature);
  best.by_value = histogram.by_value;
  if (best.choice.branches.empty()) best.last_code = histogram.codes[best.choice.cut - 1];
}

// If none of the drawn columns can split the node, draws on until one can.
void Grower::try_drawn_columns(const GrowingNode& node, GrowthWorker& worker) const {
  const bool shuffles = growth_.in_forest || growth_.max_features < std::ssize(worker.draws.features());
  worker.draws.draw(node.seed, growth_.max_features, shuffles, [&](Index feature) {
    try_column(node, worker.targets, feature, worker, worker.best);
    if ((worker.rows_since_checkpoint += node.size()) > rows_between_checkpoints) {
      worker.rows_since_checkpoint = 0;
      checkpoint();
    }
    return worker.best.choice.score > -infinity;
  });
}

// The threads find each column's score, and the winner is then searched again for its split.
void Grower::try_columns_at_once(const GrowingNode& node, GrowthWorker& worker, int threads) {
  std::vector<double> scores(worker.draws.features().size());
  parallel_for(std::ssize(scores), threads, [&](Index place, int helper) {
    Candidate is_single;
    try_column(node, worker.targets, worker.draws.features()[place], workers_[helper], is_single);
    scores[place] = is_single.choice.score;
  });
  Index best = 0;
  for (Index place = 1; place < std::ssize(scores); ++place) {
    if (scores[place] > scores[best] + tie_tolerance * node.loss) best = place;
  }
  try_column(node, worker.targets, worker.draws.features()[best], worker, worker.best);
}

// Summarises the node, and finds its split if it may have one.
void Grower::examine(GrowingNode& node, GrowthWorker& worker, int threads) {
  node.owner = &worker;
  node.first_value = std::ssize(worker.values);
  worker.values.resize(node.first_value + targets_.width());
  double* const value = &worker.values[node.first_value];
  Node& summary = worker.targets.sums.node;
  summary = {.begin = node.begin, .end = node.end};
  worker.targets.summarise(rows_of(node), samples_of(node), value);
  node.weight = summary.weight;
  node.loss = summary.loss;
  node.rows = node.size();
  if (!may_split(node)) return;
  worker.targets.lay_out(rows_of(node), samples_of(node), value, nullptr);
  find_split(node, worker, threads);
}

bool Grower::may_split(const GrowingNode& node) const {
  return node.loss > 0 && node.loss >= growth_.min_loss && node.rows >= growth_.min_split_rows &&
         node.depth < growth_.max_depth;
}

// The worker holds the node's targets.
void Grower::find_split(GrowingNode& node, GrowthWorker& worker, int threads) {
  Candidate& best = worker.best;
  best.choice.score = -infinity;
  const Index columns = std::ssize(worker.draws.features());
  threads = growth_.in_forest || growth_.max_features < columns
                ? 1
                : workers_for(node.size() * columns / 4, threads);
  threads > 1 ? try_columns_at_once(node, worker, threads) : try_drawn_columns(node, worker);
  if (best.choice.score == -infinity) return;
  if (growth_.min_gain > 0 && best.choice.gain < growth_.min_gain - tie_tolerance * node.loss) return;
  node.score = best.choice.score;
  node.split = std::move(best.split);
  node.by_value = best.by_value;
  node.last_code = best.last_code;
}

const std::uint8_t* Grower::mark_branches(const GrowingNode& node, GrowthWorker& worker) const {
  const Split& split = node.split;
  const BinnedColumn& column = *table_.columns[split.feature];
  std::uint8_t* const branches = ensure_size(worker.branches, node.size());
  const auto mark = [&](auto branch_of) {
    if (column.sparse) std::fill_n(branches, node.size(), branch_of(column.usual_code));
    reader(node).visit_codes(split.feature,
                             [=](Index place, Code code) { branches[place] = branch_of(code); });
  };
  if (node.by_value) {
    for (Index place = 0; place < node.size(); ++place) {
      const double value = column.values[rows_of(node)[place]];
      branches[place] = std::isnan(value) ? split.missing_branch == 1 : value > split.threshold;
    }
  } else if (split.keys.empty()) {
    // Gaps have the highest code.
    const Code first = node.last_code + 1, last = column.missing_code - (split.missing_branch == 0);
    mark([first, span = last - first](Code code) { return code - first <= span; });
  } else {
    std::uint8_t* const by_code = ensure_size(worker.branch_of_code, column.missing_code + 1);
    for (Index key = 0; key < std::ssize(split.keys); ++key)
      by_code[static_cast<Index>(split.keys[key])] = split.key_branches[key] == 1;
    by_code[column.missing_code] = split.missing_branch == 1;
    mark([by_code](Code code) { return by_code[code]; });
  }
  return branches;
}

void Grower::divide(GrowingNode& node, GrowthWorker& worker) {
  const std::uint8_t* const branches = mark_branches(node, worker);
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
    node.children[branch] = &worker.nodes.emplace_back(GrowingNode{
        branch ? middle : node.begin, branch ? node.end : middle, node.depth + 1, mix(node.seed, branch)});
  }
}

void Grower::grow_best_first(GrowingNode& root) {
  const auto comes_later = [](const GrowingNode* a, const GrowingNode* b) {
    return a->score != b->score ? a->score < b->score
                                : std::pair(a->depth, a->begin) > std::pair(b->depth, b->begin);
  };
  std::priority_queue<GrowingNode*, std::vector<GrowingNode*>, decltype(comes_later)> waiting;
  const auto offer = [&](GrowingNode& node) {
    examine(node, workers_[0], static_cast<int>(workers_.size()));
    if (node.split.child_count > 0) waiting.push(&node);
  };
  offer(root);
  for (Index leaves = 1; leaves < growth_.max_leaves && !waiting.empty(); ++leaves) {
    GrowingNode& node = *waiting.top();
    waiting.pop();
    divide(node, workers_[0]);
    for (GrowingNode* child : node.children) offer(*child);
  }
}

// Depth first, so that a subtree's rows stay in the cache. Returns the small nodes that it left for later.
std::vector<GrowingNode*> Grower::grow_depth_first(GrowingNode& root, GrowthWorker& worker,
                                                   Index most_rows_left, int threads) {
  std::vector<GrowingNode*> stack{&root}, left;
  while (!stack.empty()) {
    GrowingNode& node = *stack.back();
    stack.pop_back();
    if (node.size() <= most_rows_left) {
      left.push_back(&node);
      continue;
    }
    examine(node, worker, threads);
    if (node.split.child_count == 0) continue;
    divide(node, worker);
    stack.push_back(node.children[1]);
    stack.push_back(node.children[0]);
  }
  return left;
}

GrownTree Grower::flatten(const GrowingNode& root) const {
  std::size_t count = 1;
  for (const GrowthWorker& worker : workers_) count += worker.nodes.size();
  std::vector<const GrowingNode*> order{&root};
  order.reserve(count);
  GrownTree tree;
  tree.splits.reserve(count);
  tree.rows.resize(count);
  tree.weights.resize(count);
  tree.impurities.resize(count);
  tree.values.resize(count * targets_.width());
  const Split leaf;
  for (std::size_t place = 0; place < count; ++place) {
    const GrowingNode& node = *order[place];
    if (node.children[0]) order.insert(order.end(), node.children, node.children + 2);
    tree.splits.append(node.children[0] ? node.split : leaf);
    tree.rows[place] = static_cast<std::int32_t>(node.rows);
    tree.weights[place] = node.weight;
    tree.impurities[place] = node.loss / node.weight;
    std::copy_n(value_of(node), targets_.width(), &tree.values[place * targets_.width()]);
  }
  return tree;
}

GrownTree Grower::grow() {
  GrowingNode root{0, std::ssize(rows_[0]), 0, mix(search_.seed, 0)};
  const int threads = static_cast<int>(workers_.size());
  // Threads share the columns of large nodes, and then take whole subtrees.
  std::vector<GrowingNode*> subtrees;
  parallel_for(1, 1, [&](Index, int) {
    if (growth_.max_leaves > 0) return grow_best_first(root);
    const Index subtree_rows = threads > 1 ? root.size() / (subtrees_per_thread * threads) : 0;
    subtrees = grow_depth_first(root, workers_[0], subtree_rows, threads);
  });
  std::ranges::sort(subtrees, std::greater(), &GrowingNode::size);
  parallel_for(std::ssize(subtrees), threads,
               [&](Index task, int worker) { grow_depth_first(*subtrees[task], workers_[worker], 0, 1); });
  return flatten(root);
}

GrownTree grow_binned(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
                      std::string_view criterion, const SearchRules& search, const GrowthRules& growth,
                      const Communicator& comm, int threads) {
  targets.check_rows(rows, table.rows, !comm.is_single());
  require(growth.order_free ? growth.refining == Refining::never : comm.is_single(),
          "only order-free growth has peers, and it keeps to the bins");
  require(search.missing == MissingRule::learn && !search.branch_per_category,
          "a binned tree has two branches and learns gaps");
  require(search.monotonic_cst.empty() || search.monotonic_cst.size() == table.columns.size(),
          "there must be one direction per column");
  const Purity purity = purity_for(criterion, targets);
  return growth.order_free ? grow_in_batches(table, rows, targets, purity, search, growth, comm, threads)
                           : Grower(table, rows, targets, purity, search, growth, threads).grow();
}

}  // namespace splitwood
