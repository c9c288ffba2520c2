// Everything that boosting does per row. Growth asks it for a batch of nodes at a time, and sees only sums,
// which cover the peers' rows too.
#pragma once

#include <array>

#include "boosting/loss.hpp"
#include "boosting/residuals.hpp"
#include "boosting/row_partition.hpp"
#include "data/targets.hpp"

namespace splitwood {

// A row is trained on, held out, or neither.
inline constexpr std::int8_t train_flag = 1, validation_flag = 2;

// Sums of doubles are made by stripe of rows, and then added exactly. Shards and peers hold whole stripes, so
// their number changes none.
inline constexpr Index stripe_rows = 1024;

using Sums = std::array<Fixed, 8>;  // one cell

struct Root {
  Units units;
  Sums sums;
  double chance_gain;  // as in Node
};

// The caller's arrays, each rows x scores. They must last until the tree's leaves have their values.
struct GivenGradients {
  const double *gradients = nullptr, *hessians = nullptr;
};

struct HistogramRequest {
  Index node;
  Fixed* histogram;
};

class BoostedRows {
 public:
  // `masks` is by row, and `scores`, which this updates, is rows x the loss's number of them.
  BoostedRows(const HistogramLayout& table, const Targets& targets, const std::int8_t* masks, double* scores,
              Loss loss, std::uint64_t seed, Communicator comm, int threads);

  int threads() const { return threads_; }
  // How many histograms one request takes. It is the same for all peers.
  Index histograms_per_request() const { return comm_.is_single() ? shards() : 2; }
  Index statistics() const { return units_.statistics; }
  const Loss& loss() const { return loss_; }

  // Measures the rows for this round, once the last tree's `values` by node, if any, are added to their
  // scores. Returns the weighted sums of the loss in training and in the held-out rows.
  std::array<double, 2> measure(std::span<const double> values, Index round, GivenGradients given = {});
  void add_values(std::span<const double> values, Index begin, Index size);
  // Draws the round's sample.
  Root start_tree(double share, Index round);
  void route(std::span<const Route> routes);
  void build_histograms(std::span<const HistogramRequest> requests);
  // Notes each row's leaf for `measure`.
  void finish_tree(std::span<const Index> leaves);

  // For the losses whose leaves need more than a histogram's sums.
  std::vector<std::int32_t> sampled_leaves(std::span<const Index> leaves) const;
  std::vector<double> fit_residuals(std::span<const Index> leaves) const;
  // Leaves x (each class's pull, then each one's curvature).
  std::vector<double> sum_classes(std::span<const Index> leaves) const;

 private:
  struct StripeSums {
    double losses[2], gradients, hessians, squared_gradients;
  };
  struct alignas(128) Buffers {
    std::vector<double> gradients, hessians, losses, weights[2];
  };

  Index shards() const { return std::ssize(shards_); }
  Index stripes() const;
  template <class Visit>
  void for_each_stripe(Index shard, Visit visit) const;
  double weight(Index row) const { return targets_.weights ? targets_.weights[row] : 1; }
  Residual residual(Index row) const;
  void read_given(Index begin, Index size, double* gradients, double* hessians) const;
  void choose_huber_delta();
  void draw_sketch(Index round);
  void write_amounts(Index begin, Index size, const double* gradients, const Buffers& buffers,
                     StripeSums& sums);

  const HistogramLayout& table_;
  Targets targets_;
  const std::int8_t* masks_;
  double* scores_;
  Loss loss_;
  GivenGradients given_;
  std::uint64_t seed_;
  Communicator comm_;
  Index rows_;
  int threads_;
  Units units_;
  double whole_weight_ = 1;  // times which all the weights add up to about 2^50

  std::vector<RowPartition> shards_;
  std::vector<Buffers> buffers_;  // by worker
  std::vector<StripeSums> stripe_sums_;
  StripeSums totals_ = {};
  std::vector<RowVector<Fixed>> spare_histograms_;
  // By row. The amounts are doubles' bits from `measure` until `start_tree` makes them fixed.
  RowVector<Fixed> amounts_;
  RowVector<NodeNumber> leaves_;
  RowVector<double> class_gradients_;
  std::vector<double> sketch_;  // classes x lanes
};

}  // namespace splitwood
