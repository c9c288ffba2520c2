// Grows one boosted tree a round, searching and splitting a batch of leaves at a time.
#pragma once

#include "boosting/leaf_search.hpp"

namespace splitwood {

class Booster {
 public:
  // The arguments are BoostedRows'. Draws depend on the round, which counts from `first_round`.
  Booster(const HistogramLayout& table, const Targets& targets, const std::int8_t* masks, double* scores,
          Loss loss, BoostParams params, std::uint64_t seed, Index first_round, Communicator comm,
          int threads);
  Booster(const Booster&) = delete;

  // Writes what BoostedRows::measure returns after each round, then the mean loss of the rows that the
  // round's sample left out, and how much the round lowered that.
  static constexpr Index losses_per_round = 4;
  void advance(Index rounds, double* losses);

  // Returns each leaf's value, given each row's leaf (-1 if it isn't in the sample) and the number of leaves.
  using LeafRefit = std::function<std::vector<double>(std::vector<std::int32_t>, Index)>;
  // Grows one tree from the caller's gradients (not negated) and hessians, and adds it to the scores.
  void add_tree(const double* gradients, const double* hessians, const LeafRefit& refit);
  // Returns the weighted sums of the caller's `losses`, by row, over the training and the validation rows.
  std::array<double, 2> sum_losses(const double* losses) const { return rows_.sum_losses(losses); }
  // Returns the shape of the gradients and hessians.
  std::array<Index, 2> score_shape() const { return {table_.binned().rows, rows_.loss().scores}; }

  // The trees so far, end to end. A node's weight is its row count, and its loss its subtree's total gain.
  GrownTree trees;
  std::vector<std::int32_t> node_counts;

 private:
  using Nodes = std::span<BoostedNode* const>;

  Index number(const BoostedNode* node) const { return node - nodes_.data(); }
  Index rows_in(const BoostedNode& node) const { return root_.format.rows(node.sums.data()); }
  bool may_split(const BoostedNode& node) const;
  double bounded(double step) const { return std::clamp(step, -params_.max_step, params_.max_step); }
  double newton_step(double negative_gradient, double hessian) const;
  double newton_step(const BoostedNode& node) const;
  void bound_children(const BoostedNode& node, double first, double second);
  void take_histogram(BoostedNode& node);
  void release_histogram(BoostedNode& node);
  void search(Nodes nodes);  // the root, or pairs of siblings
  Route apply_split(BoostedNode& node);
  void grow();
  void centre(std::span<const Index> leaves, std::span<const double> score_sums, Index score);
  void smooth_paths();
  void find_values(const LeafRefit& refit);
  void record_tree();

  const HistogramLayout& table_;
  BoostParams params_;
  BoostedRows rows_;
  std::uint64_t seed_;
  Index round_;
  bool is_measured_ = false;
  std::vector<LeafSearch> searches_;  // by thread
  std::vector<DrawnColumns> drawn_;   // for the nodes that are being searched

  RootSums root_;
  std::vector<BoostedNode> nodes_;
  std::vector<double> values_;  // nodes x scores
  std::vector<RowVector<Fixed>> free_histograms_;
  Index histograms_held_ = 0, most_histograms_;
};

}  // namespace splitwood
