// Grows a histogram tree from exact sums, a batch of nodes at a time. Every worker of a cluster gets the same
// sums, however the rows are shared out, and so grows the same tree.
#include <unordered_map>

#include "common/parallel.hpp"
#include "hist/node_moments.hpp"
#include "hist/tree_builder.hpp"

namespace splitwood {
namespace {

constexpr Index most_nodes_per_batch = 256, most_doubles_per_batch = 4 << 20;

// A node's tallies with a cell for every code, as they travel.
struct DenseHistograms {
  NodeSums sums;
  std::vector<Index> starts;  // by column; the totals come before the first
  std::vector<double> cells;
};

class ExactSumBuilder : public TreeBuilder {
 public:
  ExactSumBuilder(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
                  const Criterion& criterion, const SearchRules& search, const GrowthRules& growth,
                  const Communicator& comm, int threads)
      : TreeBuilder(table, rows, targets, criterion, search, growth, threads),
        criterion_(criterion),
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
  void measure(Nodes batch);
  void build_dense_histograms(const GrowingNode& node, GrowthWorker& worker, int threads,
                              DenseHistograms& spread);
  void search(Nodes batch);
  void divide_all(Nodes batch, std::vector<GrowingNode*>& waiting);

  Criterion criterion_;
  const Communicator& comm_;
  int threads_;
  std::unordered_map<const GrowingNode*, Moments> moments_;  // of the nodes that wait to be searched
  mutable std::vector<Merged> merged_;                       // by worker
};

// Whole weights stay as they are, and no row comes to weigh nothing.
void ExactSumBuilder::round_weights() {
  ExactSum total;
  for (const Sample sample : samples_[0]) total.add(sample.weight);
  comm_.allreduce(std::span(&total, 1));
  const double unit = unit_for(total.value(), 52);
  for (Sample& sample : samples_[0]) sample.weight = std::max(std::round(sample.weight / unit), 1.0) * unit;
}

Index ExactSumBuilder::nodes_per_batch() const {
  if (comm_.is_single()) return most_nodes_per_batch;
  Index codes = 0;
  for (const BinnedColumn* column : table_.columns) codes += column->missing_code + 1;
  return std::clamp<Index>(most_doubles_per_batch / (codes * (targets_.width() + 3)), 1,
                           most_nodes_per_batch);
}

void ExactSumBuilder::measure(Nodes batch) {
  std::vector<NodeShare> shares;
  std::vector<double>& values = workers_[0].values;
  Index rows = 0;
  for (GrowingNode* node : batch) {
    shares.push_back({reader(*node).rows, samples_of(*node)});
    rows += node->size();
    node->owner = &workers_[0];
    node->first_value = std::ssize(values);
    values.resize(values.size() + targets_.width());
  }
  const auto found = measure_nodes(shares, targets_, criterion_, comm_, workers_for(4 * rows, threads_),
                                   &values[batch[0]->first_value]);
  for (std::size_t place = 0; place < batch.size(); ++place) {
    batch[place]->rows = found[place].rows;
    batch[place]->weight = found[place].weight;
    batch[place]->loss = found[place].loss;
    if (may_split(*batch[place])) moments_[batch[place]] = found[place];
  }
}

void ExactSumBuilder::build_dense_histograms(const GrowingNode& node, GrowthWorker& worker, int threads,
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
    const Histogram& own =
        TreeBuilder::histogram(node, targets, feature, threads > 1 ? workers_[helper] : worker);
    for (Index bin = 0; bin < own.size; ++bin)
      std::copy_n(own.cell(bin), own.stride,
                  &spread.cells[spread.starts[feature] + own.codes[bin] * own.stride]);
  });
}

const Histogram& ExactSumBuilder::histogram(const GrowingNode& node, const NodeTargets& targets,
                                            Index feature, GrowthWorker& worker) const {
  if (comm_.is_single()) return TreeBuilder::histogram(node, targets, feature, worker);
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

void ExactSumBuilder::search(Nodes batch) {
  checkpoint();
  std::vector<DenseHistograms> spreads(comm_.is_single() ? 0 : batch.size());
  const auto visit = [&](Index place, GrowthWorker& worker, int threads) {
    GrowingNode& node = *batch[place];
    worker.targets.sums.node = {
        .begin = node.begin, .end = node.end, .weight = node.weight, .loss = node.loss};
    worker.targets.lay_out(rows_of(node), samples_of(node), value_of(node), &moments_.at(&node));
    comm_.is_single() ? find_split(node, worker, threads)
                      : build_dense_histograms(node, worker, threads, spreads[place]);
  };
  // Threads share the columns of the largest nodes, and then take whole nodes.
  Index rows = 0;
  for (const GrowingNode* node : batch) rows += node->size();
  std::vector<Index> small;
  for (Index place = 0; place < std::ssize(batch); ++place) {
    const bool is_large = 2 * threads_ * batch[place]->size() > rows;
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
    find_split(*batch[place], workers_[worker], 1);
  });
  for (const GrowingNode* node : batch) moments_.erase(node);
}

void ExactSumBuilder::divide_all(Nodes batch, std::vector<GrowingNode*>& waiting) {
  parallel_for(std::ssize(batch), threads_,
               [&](Index place, int worker) { divide(*batch[place], workers_[worker]); });
  std::vector<GrowingNode*> children;
  for (const GrowingNode* parent : batch)
    children.insert(children.end(), parent->children, parent->children + 2);
  measure(children);
  // Ties go by depth and then by the place of a node's first row, which here counts every worker's rows.
  for (const GrowingNode* parent : batch) {
    parent->children[0]->tie_rank = parent->tie_rank + (Index{1} << 32);
    parent->children[1]->tie_rank = parent->children[0]->tie_rank + parent->children[0]->rows;
  }
  std::ranges::copy_if(children, std::back_inserter(waiting), [&](auto* child) { return may_split(*child); });
}

GrownTree ExactSumBuilder::grow() {
  const Team team(threads_);
  if (targets_.weights) round_weights();
  GrowingNode root = make_root();
  measure(std::array{&root});
  require(root.rows > 0, "there is nothing to train on");
  const auto grow_by = [&](auto policy) {
    grow_tree(
        root, policy, [&](Nodes nodes) { search(nodes); },
        [&](Nodes nodes, auto& waiting) { divide_all(nodes, waiting); });
  };
  // Speculation spares a cluster round trips, but on one machine it would only be more work.
  const Index most = nodes_per_batch(), splits_at_once = comm_.is_single() ? 1 : (most + 1) / 2;
  parallel_for(may_split(root), 1, [&](Index, int) {
    growth_.max_leaves > 0 ? grow_by(BestFirst(root, growth_.max_leaves, splits_at_once, true))
                           : grow_by(DepthFirst{most});
  });
  return flatten(root);
}

}  // namespace

GrownTree grow_with_exact_sums(const BinnedTable& table, std::span<const std::int32_t> rows,
                               const Targets& targets, const Criterion& criterion, const SearchRules& search,
                               const GrowthRules& growth, const Communicator& comm, int threads) {
  return ExactSumBuilder(table, rows, targets, criterion, search, growth, comm, threads).grow();
}

}  // namespace splitwood
