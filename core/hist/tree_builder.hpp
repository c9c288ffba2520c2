// Searches and splits the nodes of one histogram tree. ExactSumBuilder extends it for a cluster.
#pragma once

#include <deque>

#include "hist/driver.hpp"
#include "hist/growth.hpp"
#include "split/column_draws.hpp"

namespace splitwood {

struct ThreadState;

struct GrowingNode : TreeNode<GrowingNode> {
  Index begin = 0, end = 0;
  Index rows = 0;  // on all workers
  double weight = 0, loss = 0;
  const ThreadState* owner = nullptr;  // the thread state that stores its value
  Index first_value = 0;
  bool by_value = false;  // whether its threshold may lie within a bin
  Code last_code = 0;     // otherwise, the last bin of the first branch

  Index size() const { return end - begin; }
};

using Nodes = std::span<GrowingNode* const>;

// The best split so far.
struct Candidate {
  BinChoice choice;
  Split split;
  bool by_value = false;
  Code last_code = 0;
};

struct alignas(128) ThreadState {
  NodeTargets targets;
  HistogramBuilder builder;
  SplitSearch search;
  ColumnDraws draws;
  Candidate best = {};
  std::vector<std::uint8_t> branches = {}, branch_of_code = {};
  std::deque<GrowingNode> nodes = {};
  std::vector<double> values = {};
  Index rows_since_checkpoint = 0;
};

class TreeBuilder {
 public:
  TreeBuilder(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
              const Criterion& criterion, const SearchParams& search, const GrowthParams& growth,
              int threads);
  virtual ~TreeBuilder() = default;
  virtual GrownTree grow();

 protected:
  // A node's rows lie in one of two buffers, and go to the other when it is split.
  const std::int32_t* rows_of(const GrowingNode& node) const {
    return rows_[node.depth % 2].data() + node.begin;
  }
  const Sample* samples_of(const GrowingNode& node) const {
    return samples_[node.depth % 2].data() + node.begin;
  }
  NodeRows reader(const GrowingNode& node) const {
    return {table_, std::span(rows_of(node), node.size()), node.begin, slots_.data()};
  }

  const double* value_of(const GrowingNode& node) const { return &node.owner->values[node.first_value]; }
  virtual const Histogram& histogram(const GrowingNode& node, const NodeTargets& targets, Index feature,
                                     ThreadState& state) const {
    return state.builder.build(reader(node), targets, feature);
  }

  bool may_split(const GrowingNode& node) const;
  void find_split(GrowingNode& node, ThreadState& state, int threads);
  void summarise(GrowingNode& node, ThreadState& state) const;
  void try_column(const GrowingNode& node, const NodeTargets& targets, Index feature, ThreadState& state,
                  Candidate& best) const;
  void try_drawn_columns(const GrowingNode& node, ThreadState& state) const;
  void try_columns_at_once(const GrowingNode& node, ThreadState& state, int threads);
  const std::uint8_t* mark_branches(const GrowingNode& node, ThreadState& state) const;
  void apply_split(GrowingNode& node, ThreadState& state);
  GrowingNode make_root() const { return {{.seed = mix(search_.seed, 0)}, 0, std::ssize(rows_[0])}; }
  GrownTree flatten(const GrowingNode& root) const;

  const BinnedTable& table_;
  const Targets& targets_;
  const SearchParams& search_;
  const GrowthParams& growth_;
  RowVector<std::int32_t> rows_[2];
  RowVector<Sample> samples_[2];
  std::vector<std::atomic<std::int32_t>> slots_;
  std::vector<ThreadState> states_;
};

}  // namespace splitwood
