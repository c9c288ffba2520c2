// The steps of binned growth, which binned_growth.cpp takes depth first and batched_growth.cpp in batches.
#pragma once

#include <deque>

#include "hist/growth.hpp"
#include "split/column_draws.hpp"

namespace splitwood {

struct GrowthWorker;

struct GrowingNode {
  Index begin, end, depth;
  std::uint64_t seed;
  Index rows = 0;  // with the peers'
  double weight = 0, loss = 0, score = 0;
  const GrowthWorker* owner = nullptr;  // which holds its values
  Index first_value = 0;
  Split split = {};
  bool by_value = false;  // whether its threshold may lie within a bin
  Code last_code = 0;     // of the first branch, if not
  GrowingNode* children[2] = {};

  Index size() const { return end - begin; }
};

// The best split so far.
struct Candidate {
  BinChoice choice;
  Split split;
  bool by_value = false;
  Code last_code = 0;
};

struct alignas(128) GrowthWorker {
  NodeTargets targets;
  HistogramBuilder builder;
  BinSearch search;
  ColumnDraws draws;
  Candidate best = {};
  std::vector<std::uint8_t> branches = {}, branch_of_code = {};
  std::deque<GrowingNode> nodes = {};
  std::vector<double> values = {};
  Index rows_since_checkpoint = 0;
};

class Grower {
 public:
  Grower(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets, Purity purity,
         const SearchRules& search, const GrowthRules& growth, int threads);
  virtual ~Grower() = default;
  virtual GrownTree grow();

 protected:
  // A node's rows lie in one of two buffers, and go to the other when it is divided.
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
                                     GrowthWorker& worker) const {
    return worker.builder.build(reader(node), targets, feature);
  }

  bool may_split(const GrowingNode& node) const;
  void find_split(GrowingNode& node, GrowthWorker& worker, int threads);
  void examine(GrowingNode& node, GrowthWorker& worker, int threads);
  void try_column(const GrowingNode& node, const NodeTargets& targets, Index feature, GrowthWorker& worker,
                  Candidate& best) const;
  void try_drawn_columns(const GrowingNode& node, GrowthWorker& worker) const;
  void try_columns_at_once(const GrowingNode& node, GrowthWorker& worker, int threads);
  const std::uint8_t* mark_branches(const GrowingNode& node, GrowthWorker& worker) const;
  void divide(GrowingNode& node, GrowthWorker& worker);
  void grow_best_first(GrowingNode& root);
  std::vector<GrowingNode*> grow_depth_first(GrowingNode& root, GrowthWorker& worker, Index most_rows_left,
                                             int threads);
  GrownTree flatten(const GrowingNode& root) const;

  const BinnedTable& table_;
  const Targets& targets_;
  const SearchRules& search_;
  const GrowthRules& growth_;
  RowVector<std::int32_t> rows_[2];
  RowVector<Sample> samples_[2];
  std::vector<std::atomic<std::int32_t>> slots_;
  std::vector<GrowthWorker> workers_;
};

GrownTree grow_in_batches(const BinnedTable& table, std::span<const std::int32_t> rows,
                          const Targets& targets, Purity purity, const SearchRules& search,
                          const GrowthRules& growth, const Communicator& comm, int threads);

}  // namespace splitwood
