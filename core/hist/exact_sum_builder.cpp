// Order-free growth: summarise, tally, merge, choose and route, for a batch of nodes at a time. Every peer
// gets the same sums, and so grows the same tree.
#include <queue>

#include "common/parallel.hpp"
#include "hist/node_moments.hpp"
#include "hist/tree_builder.hpp"

namespace splitwood {
namespace {

constexpr Index most_nodes_per_batch = 256, most_doubles_per_batch = 4 << 20;

struct Measured {
  GrowingNode* node;
  Index position;  // of its first row, if all the peers' rows were in order of node
  Moments moments = {};
};

// A node's tallies with a cell for every code, as they travel.
struct DenseHistograms {
  NodeSums sums;
  std::vector<Index> starts;  // by column; the totals come before the first
  std::vector<double> cells;
};

class BatchGrower : public Grower {
 public:
  BatchGrower(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
              Purity purity, const SearchRules& search, const GrowthRules& growth, const Communicator& comm,
              int threads)
      : Grower(table, rows, targets, purity, search, growth, threads),
        purity_(purity),
        comm_(comm),
        threads_(static_cast<int>(workers_.size())),
        merged_(threads_) {}

  GrownTree grow() override;

 private:
  struct alignas(128) Merged {
    const DenseHistograms* spread = nullptr;
    Histogram histogram;
  };

  const Histogram& histogram(const GrowingNode& node, const NodeTargets& targets, Index feature,
                             GrowthWorker& worker) const override;
  void round_weights();
  Index nodes_per_batch() const;
  void measure(std::span<Measured> batch);
  void build_dense_histograms(const GrowingNode& node, GrowthWorker& worker, int threads,
                              DenseHistograms& spread);
  void search(std::span<const Measured> batch);
  std::vector<Measured> divide_all(std::span<const Measured> batch);
  void grow_by_score(const Measured& root);

  Purity purity_;
  const Communicator& comm_;
  int threads_;
  mutable std::vector<Merged> merged_;  // by worker
};

// Whole weights stay as they are, and no row comes to weigh nothing.
void BatchGrower::round_weights() {
  ExactSum total;
  for (const Sample sample : samples_[0]) total.add(sample.weight);
  comm_.allreduce(std::span(&total, 1));
  const double unit = unit_for(total.value(), 52);
  for (Sample& sample : samples_[0]) sample.weight = std::max(std::round(sample.weight / unit), 1.0) * unit;
}

Index BatchGrower::nodes_per_batch() const {
  if (comm_.is_single()) return most_nodes_per_batch;
  Index codes = 0;
  for (const BinnedColumn* column : table_.columns) codes += column->missing_code + 1;
  return std::clamp<Index>(most_doubles_per_batch / (codes * (targets_.width() + 3)), 1,
                           most_nodes_per_batch);
}

void BatchGrower::measure(std::span<Measured> batch) {
  std::vector<NodeShare> shares;
  std::vector<double>& values = workers_[0].values;
  Index rows = 0;
  for (const Measured& one : batch) {
    shares.push_back({reader(*one.node).rows, samples_of(*one.node)});
    rows += one.node->size();
    one.node->owner = &workers_[0];
    one.node->first_value = std::ssize(values);
    values.resize(values.size() + targets_.width());
  }
  const auto found = measure_nodes(shares, targets_, purity_, comm_, workers_for(4 * rows, threads_),
                                   &values[batch[0].node->first_value]);
  for (std::size_t place = 0; place < batch.size(); ++place) {
    const Moments& moments = batch[place].moments = found[place];
    batch[place].node->rows = moments.rows;
    batch[place].node->weight = moments.weight;
    batch[place].node->loss = moments.loss;
  }
}

void BatchGrower::build_dense_histograms(const GrowingNode& node, GrowthWorker& worker, int threads,
                                         DenseHistograms& spread) {
  const NodeTargets& targets = worker.targets;
  spread.sums = targets.sums;
  spread.sums.node.end = node.begin + node.rows;
  spread.starts.assign(1, std::ssize(targets.sums.total));
  for (const BinnedColumn* column : table_.columns) {
    const Index stride =
        Histogram::stride_for(targets.width(), worker.builder.is_lean(*column, targets.shape()));
    spread.starts.push_back(spread.starts.back() + (column->missing_code + 1) * stride);
  }
  spread.cells.assign(spread.starts.back(), 0);
  std::copy_n(targets.sums.total.begin() + 1, targets.width() + 1, spread.cells.begin() + 1);
  parallel_for(node.size() > 0 ? std::ssize(table_.columns) : 0, threads, [&](Index feature, int helper) {
    const Histogram& own = Grower::histogram(node, targets, feature, threads > 1 ? workers_[helper] : worker);
    for (Index bin = 0; bin < own.size; ++bin)
      std::copy_n(own.cell(bin), own.stride,
                  &spread.cells[spread.starts[feature] + own.codes[bin] * own.stride]);
  });
}

const Histogram& BatchGrower::histogram(const GrowingNode& node, const NodeTargets& targets, Index feature,
                                        GrowthWorker& worker) const {
  if (comm_.is_single()) return Grower::histogram(node, targets, feature, worker);
  auto& [spread, merged] = merged_[&worker - workers_.data()];
  const Index codes = table_.columns[feature]->missing_code + 1, start = spread->starts[feature];
  merged.reset(targets.width(), spread->starts[feature + 1] - start == codes * (targets.width() + 1), codes);
  for (Index code = 0; code < codes; ++code) {
    const double* const cell = &spread->cells[start + code * merged.stride];
    if (cell[0] == 0) continue;
    std::copy_n(cell, merged.stride, merged.cell(merged.size));
    merged.codes[merged.size++] = static_cast<Code>(code);
    merged.has_missing = code == codes - 1;
  }
  return merged;
}

void BatchGrower::search(std::span<const Measured> batch) {
  std::vector<DenseHistograms> spreads(comm_.is_single() ? 0 : batch.size());
  const auto visit = [&](Index place, GrowthWorker& worker, int threads) {
    GrowingNode& node = *batch[place].node;
    worker.targets.sums.node = {
        .begin = node.begin, .end = node.end, .weight = node.weight, .loss = node.loss};
    worker.targets.lay_out(rows_of(node), samples_of(node), value_of(node), &batch[place].moments);
    comm_.is_single() ? find_split(node, worker, threads)
                      : build_dense_histograms(node, worker, threads, spreads[place]);
  };
  // Threads share the columns of the largest nodes, and then take whole nodes.
  Index rows = 0;
  for (const Measured& one : batch) rows += one.node->size();
  std::vector<Index> small;
  for (Index place = 0; place < std::ssize(batch); ++place) {
    const bool is_large = 2 * threads_ * batch[place].node->size() > rows;
    is_large ? visit(place, workers_[0], threads_) : small.push_back(place);
  }
  parallel_for(std::ssize(small), threads_,
               [&](Index task, int worker) { visit(small[task], workers_[worker], 1); });

  std::vector<std::span<double>> lists;
  for (DenseHistograms& spread : spreads) lists.emplace_back(spread.cells);
  comm_.allreduce_each(lists);
  parallel_for(std::ssize(spreads), threads_, [&](Index place, int worker) {
    NodeTargets& targets = workers_[worker].targets;
    targets.sums = spreads[place].sums;
    std::copy_n(spreads[place].cells.begin() + 1, targets.width() + 1, targets.sums.total.begin() + 1);
    merged_[worker].spread = &spreads[place];
    find_split(*batch[place].node, workers_[worker], 1);
  });
}

// Returns the children that may split in turn.
std::vector<Measured> BatchGrower::divide_all(std::span<const Measured> batch) {
  parallel_for(std::ssize(batch), threads_,
               [&](Index place, int worker) { divide(*batch[place].node, workers_[worker]); });
  std::vector<Measured> children;
  for (const Measured& parent : batch) {
    for (GrowingNode* child : parent.node->children) children.push_back({child, parent.position});
  }
  if (!children.empty()) measure(children);
  for (std::size_t place = 0; place < batch.size(); ++place)
    children[2 * place + 1].position += batch[place].node->children[0]->rows;
  std::erase_if(children, [&](const Measured& child) { return !may_split(*child.node); });
  return children;
}

void BatchGrower::grow_by_score(const Measured& root) {
  const auto comes_later = [](const Measured& a, const Measured& b) {
    return std::tuple(-a.node->score, a.node->depth, a.position) >
           std::tuple(-b.node->score, b.node->depth, b.position);
  };
  std::priority_queue<Measured, std::vector<Measured>, decltype(comes_later)> waiting;
  std::vector<Measured> batch{root};
  for (Index leaves = 1; leaves < growth_.max_leaves; ++leaves) {
    checkpoint();
    search(batch);
    for (const Measured& one : batch) {
      if (one.node->split.child_count > 0) waiting.push(one);
    }
    if (waiting.empty()) return;
    batch = divide_all({&waiting.top(), 1});
    waiting.pop();
  }
}

GrownTree BatchGrower::grow() {
  const Team team(threads_);
  if (targets_.weights) round_weights();
  GrowingNode root{0, std::ssize(rows_[0]), 0, mix(search_.seed, 0)};
  std::vector<Measured> stack{{&root, 0}};
  measure(stack);
  require(root.rows > 0, "there is nothing to train on");
  parallel_for(may_split(root), 1, [&](Index, int) {
    if (growth_.max_leaves > 0) return grow_by_score(stack[0]);
    // The newest nodes go first, since their rows are still in the cache.
    for (const Index most = nodes_per_batch(); !stack.empty(); checkpoint()) {
      std::vector<Measured> batch(stack.end() - std::min(most, std::ssize(stack)), stack.end());
      stack.resize(stack.size() - batch.size());
      search(batch);
      std::erase_if(batch, [](const Measured& one) { return one.node->split.child_count == 0; });
      std::ranges::copy(divide_all(batch), std::back_inserter(stack));
    }
  });
  return flatten(root);
}

}  // namespace

GrownTree grow_in_batches(const BinnedTable& table, std::span<const std::int32_t> rows,
                          const Targets& targets, Purity purity, const SearchRules& search,
                          const GrowthRules& growth, const Communicator& comm, int threads) {
  return BatchGrower(table, rows, targets, purity, search, growth, comm, threads).grow();
}

}  // namespace splitwood
