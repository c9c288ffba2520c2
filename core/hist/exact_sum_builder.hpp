// Grows a histogram tree from exact sums, a batch of nodes at a time. Every worker of a cluster gets the same
// sums, however the rows are partitioned, and so grows the same tree.
#pragma once

#include <unordered_map>

#include "common/parallel.hpp"
#include "hist/node_moments.hpp"
#include "hist/tree_builder.hpp"

namespace splitwood {

inline constexpr Index most_nodes_per_batch = 256, most_doubles_per_batch = 4 << 20;

// A node's histograms with every bin present, so that the workers can allreduce them.
struct DenseHistograms {
  NodeSums sums;
  std::vector<Index> starts;  // by column; the totals come before the first
  std::vector<double> bins;
};

class ExactSumBuilder : public TreeBuilder {
 public:
  ExactSumBuilder(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
                  const Criterion& criterion, const SearchParams& search, const GrowthParams& growth,
                  const Communicator& comm, int threads)
      : TreeBuilder(table, rows, targets, criterion, search, growth, threads),
        comm_(comm),
        threads_(static_cast<int>(states_.size())),
        reduced_(threads_) {}

  BinnedTree grow() override {
    const ThreadPool pool(threads_);
    if (targets_.weights) round_weights();
    GrowingNode root = make_root();
    measure(std::array{&root});
    require(root.rows > 0, "there is nothing to train on");
    const auto grow_by = [&](auto policy) {
      grow_tree(
          root, policy, [&](Nodes nodes) { search(nodes); },
          [&](Nodes nodes, auto& waiting) { apply_splits(nodes, waiting); });
    };
    // Speculation spares a cluster round trips, but on one machine it would only be more work.
    const Index most = nodes_per_batch(), splits_at_once = comm_.is_single() ? 1 : (most + 1) / 2;
    run_interruptibly([&] {
      if (!may_split(root)) return;
      growth_.max_leaves > 0 ? grow_by(BestFirst(root, growth_.max_leaves, splits_at_once))
                             : grow_by(DepthFirst{most});
    });
    return flatten(root);
  }

 private:
  // Rounds the weights so that their sums are exact. Whole ones stay as they are, and none becomes zero.
  void round_weights() {
    ExactSum total;
    for (const Sample sample : samples_[0]) total.add(sample.weight);
    comm_.allreduce(std::span(&total, 1));
    const double unit = unit_for(total.value(), 52);
    for (Sample& sample : samples_[0]) sample.weight = std::max(std::round(sample.weight / unit), 1.0) * unit;
  }

  Index nodes_per_batch() const {
    if (comm_.is_single()) return most_nodes_per_batch;
    Index codes = 0;
    for (const BinnedColumn* column : table_.columns) codes += column->missing_code + 1;
    return std::clamp<Index>(most_doubles_per_batch / (codes * (targets_.width() + 3)), 1,
                             most_nodes_per_batch);
  }

  void measure(Nodes batch) {
    std::vector<LocalRows> shares;
    std::vector<double>& values = states_[0].values;
    Index rows = 0;
    for (GrowingNode* node : batch) {
      shares.push_back({reader(*node).rows, samples_of(*node)});
      rows += node->size();
      node->owner = &states_[0];
      node->first_value = std::ssize(values);
      node->value_count = targets_.width();
      values.resize(values.size() + targets_.width());
    }
    const auto found = measure_nodes(shares, targets_, criterion_, comm_, threads_for(4 * rows, threads_),
                                     &values[batch[0]->first_value]);
    for (std::size_t place = 0; place < batch.size(); ++place) {
      batch[place]->rows = found[place].rows;
      batch[place]->weight = found[place].weight;
      batch[place]->loss = found[place].loss;
      if (may_split(*batch[place])) moments_[batch[place]] = found[place];
    }
  }

  void build_dense_histograms(const GrowingNode& node, ThreadState& state, int threads,
                              DenseHistograms& dense) {
    const NodeTargets& targets = state.targets;
    dense.sums = targets.sums;
    dense.sums.node.end = node.begin + node.rows;
    dense.starts.assign(1, std::ssize(targets.sums.total));
    for (const BinnedColumn* column : table_.columns) {
      const Index stride =
          Histogram::stride_for(targets.width(), state.builder.has_sums_only(*column, targets.shape()));
      dense.starts.push_back(dense.starts.back() + (column->missing_code + 1) * stride);
    }
    dense.bins.assign(dense.starts.back(), 0);
    std::copy_n(targets.sums.total.begin() + 1, targets.width() + 1, dense.bins.begin() + 1);
    parallel_for(node.size() > 0 ? std::ssize(table_.columns) : 0, threads, [&](Index feature, int thread) {
      const Histogram& own =
          TreeBuilder::histogram(node, targets, feature, threads > 1 ? states_[thread] : state);
      for (Index bin = 0; bin < own.size; ++bin)
        std::copy_n(own.stats(bin), own.stride,
                    &dense.bins[dense.starts[feature] + own.codes[bin] * own.stride]);
    });
  }

  const Histogram& histogram(const GrowingNode& node, const NodeTargets& targets, Index feature,
                             ThreadState& state) const override {
    if (comm_.is_single()) return TreeBuilder::histogram(node, targets, feature, state);
    auto& [dense, reduced] = reduced_[&state - states_.data()];
    const Index codes = table_.columns[feature]->missing_code + 1, start = dense->starts[feature];
    reduced.reset(targets.width(), dense->starts[feature + 1] - start == codes * (targets.width() + 1),
                  codes);
    for (Index code = 0; code < codes; ++code) {
      const double* const stats = &dense->bins[start + code * reduced.stride];
      if (stats[0] == 0) continue;
      std::copy_n(stats, reduced.stride, reduced.stats(reduced.size));
      reduced.codes[reduced.size++] = static_cast<Code>(code);
      reduced.has_missing = code == codes - 1;
    }
    return reduced;
  }

  void search(Nodes batch) {
    checkpoint();
    std::vector<DenseHistograms> all_dense(comm_.is_single() ? 0 : batch.size());
    const auto visit = [&](Index place, ThreadState& state, int threads) {
      GrowingNode& node = *batch[place];
      state.targets.sums.node = {
          .begin = node.begin, .end = node.end, .weight = node.weight, .loss = node.loss};
      state.targets.lay_out(rows_of(node), samples_of(node), value_of(node), &moments_.at(&node));
      state.is_laid_out = true;
      comm_.is_single() ? find_split(node, state, threads)
                        : build_dense_histograms(node, state, threads, all_dense[place]);
    };
    // Threads share the columns of the largest nodes, and then take whole nodes.
    Index rows = 0;
    for (const GrowingNode* node : batch) rows += node->size();
    std::vector<Index> small;
    for (Index place = 0; place < std::ssize(batch); ++place) {
      const bool is_large = 2 * threads_ * batch[place]->size() > rows;
      is_large ? visit(place, states_[0], threads_) : small.push_back(place);
    }
    parallel_for(std::ssize(small), threads_,
                 [&](Index task, int thread) { visit(small[task], states_[thread], 1); });

    std::vector<std::span<double>> lists;
    for (DenseHistograms& dense : all_dense) lists.emplace_back(dense.bins);
    comm_.allreduce_each(lists);
    parallel_for(std::ssize(all_dense), threads_, [&](Index place, int thread) {
      NodeTargets& targets = states_[thread].targets;
      targets.sums = all_dense[place].sums;
      states_[thread].is_laid_out = true;
      std::copy_n(all_dense[place].bins.begin() + 1, targets.width() + 1, targets.sums.total.begin() + 1);
      reduced_[thread].dense = &all_dense[place];
      find_split(*batch[place], states_[thread], 1);
    });
    for (const GrowingNode* node : batch) moments_.erase(node);
  }

  void apply_splits(Nodes batch, std::vector<GrowingNode*>& waiting) {
    parallel_for(std::ssize(batch), threads_,
                 [&](Index place, int thread) { apply_split(*batch[place], states_[thread]); });
    std::vector<GrowingNode*> children;
    for (const GrowingNode* parent : batch)
      children.insert(children.end(), parent->children, parent->children + 2);
    measure(children);
    // Ties go by depth and then by the place of a node's first row, which here counts every worker's rows.
    for (const GrowingNode* parent : batch) {
      parent->children[0]->tie_rank = parent->tie_rank + (Index{1} << 32);
      parent->children[1]->tie_rank = parent->children[0]->tie_rank + parent->children[0]->rows;
    }
    std::ranges::copy_if(children, std::back_inserter(waiting),
                         [&](auto* child) { return may_split(*child); });
  }

  struct alignas(128) ReducedHistogram {
    const DenseHistograms* dense = nullptr;
    Histogram histogram;  // one column of those, without its empty bins
  };

  const Communicator& comm_;
  int threads_;
  std::unordered_map<const GrowingNode*, Moments> moments_;  // of the nodes that wait to be searched
  mutable std::vector<ReducedHistogram> reduced_;            // by thread
};

}  // namespace splitwood
