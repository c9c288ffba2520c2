// Grows one boosted tree a round: tally, choose and route, for a batch of leaves at a time.
#pragma once

#include "boosting/leaf_search.hpp"

namespace splitwood {

class Booster {
 public:
  // The arguments are BoostedRows'. Draws depend on the round, which counts from `first_round`.
  Booster(const HistogramLayout& table, const Targets& targets, const std::int8_t* masks, double* scores,
          Loss loss, BoostRules rules, std::uint64_t seed, Index first_round, Communicator comm, int threads);
  Booster(const Booster&) = delete;

  // Writes what BoostedRows::measure returns after each round.
  void advance(Index rounds, double* losses);

  // The trees so far, end to end. A node's weight is its rows, and its loss is the gain beneath it.
  GrownTree trees;
  std::vector<std::int32_t> node_counts;

 private:
  struct GrowingNode : Leaf {
    Index first_child = 0;
    RowVector<Fixed> histogram = {};  // empty unless it is kept for the children
  };

  Index rows_in(const GrowingNode& node) const { return root_.units.rows(node.sums.data()); }
  bool may_split(const GrowingNode& node) const;
  double bounded(double step) const;
  double newton_step(double gradient, double hessian) const;
  double newton_step(const GrowingNode& node) const;
  void bound_children(const GrowingNode& node, double first, double second);
  void take_histogram(GrowingNode& node);
  void release_histogram(GrowingNode& node);
  void search_children(std::span<const Index> parents);
  Route divide(Index number);
  void grow_tree();
  void centre(std::span<const Index> leaves, std::span<const double> class_sums, Index part);
  void find_values();
  void record_tree();

  const HistogramLayout& table_;
  BoostRules rules_;
  BoostedRows rows_;
  std::uint64_t seed_;
  Index round_;
  bool is_measured_ = false;
  std::vector<LeafSearch> searches_;  // by worker

  Root root_;
  std::vector<GrowingNode> nodes_;
  std::vector<double> values_;  // nodes x scores
  std::vector<RowVector<Fixed>> free_histograms_;
  Index histograms_held_ = 0, most_histograms_;
};

}  // namespace splitwood
