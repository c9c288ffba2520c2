// Everything that boosting does per row. The Booster asks it about a batch of nodes at a time, and sees only
// sums over all workers. Gradients are stored negated, as loss.hpp explains.
#pragma once

#include "boosting/loss.hpp"
#include "boosting/residuals.hpp"
#include "boosting/row_partition.hpp"
#include "data/targets.hpp"

namespace splitwood {

// The bits of a row's mask. A row is trained on, held out for validation, or neither.
inline constexpr std::int8_t train_flag = 1, validation_flag = 2;

// Doubles are summed by block of rows, and the blocks' sums are added exactly. Threads and workers hold whole
// blocks, so their number changes no sum.
inline constexpr Index rows_per_block = 1024;

using BinSums = std::array<Fixed, 8>;  // one bin's words

struct RootSums {
  FixedPointFormat format;
  BinSums sums;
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

// The mean loss of the training rows that the last round's sample left out, and of those that the coming
// round's leaves out. Each is NaN if there are none.
struct OutOfBagLosses {
  double past = not_a_number, coming = not_a_number;
};

class BoostedRows {
 public:
  // `masks` is by row. `scores`, the raw predictions that this updates, is rows x loss.scores.
  BoostedRows(const HistogramLayout& table, const Targets& targets, const std::int8_t* masks, double* scores,
              Loss loss, double row_share, std::uint64_t seed, Communicator comm, int threads);

  int threads() const { return threads_; }
  // Returns how many histograms one request takes up in memory. It is the same for all workers.
  Index histograms_per_request() const { return comm_.is_single() ? shares() : 2; }
  bool is_distributed() const { return !comm_.is_single(); }
  Index words() const { return format_.words; }
  const Loss& loss() const { return loss_; }

  // Adds the last tree's `values` by node, if any, to the scores, and then finds this round's gradients and
  // sample. Returns the weighted sums of the training loss and the validation loss.
  std::array<double, 2> measure(std::span<const double> values, Index round, GivenGradients given = {});
  // `measure` finds these too, if it is asked to.
  bool measures_out_of_bag = false;
  const OutOfBagLosses& out_of_bag() const { return out_of_bag_; }
  void add_values(std::span<const double> values, Index begin, Index size);
  std::array<double, 2> sum_losses(const double* losses) const;
  RootSums start_tree();
  void route(std::span<const Route> routes);
  // Calls use(request's place, group, thread) as soon as that group of that histogram is complete.
  using UseGroup = std::function<void(Index, const HistogramLayout::Group&, int)>;
  void build_histograms(std::span<const HistogramRequest> requests, const UseGroup& use);
  // Notes each row's leaf for `measure`.
  void finish_tree(std::span<const Index> leaves);

  // These serve the losses whose leaves need more than a histogram's sums.
  std::vector<std::int32_t> sampled_leaves(std::span<const Index> leaves) const;
  // Returns leaves x scores.
  std::vector<double> fit_residuals(std::span<const Index> leaves) const;
  // Returns leaves x (each score's sum of negative gradients, then each score's sum of hessians).
  std::vector<double> sum_scores(std::span<const Index> leaves) const;

 private:
  struct BlockSums {
    double losses[2], gradients, hessians, squared_gradients;
    BinSums sampled;
    double out_of_bag[2][2];  // for the past and the coming round: the loss, and the weight
  };
  struct alignas(128) BlockBuffers {
    std::vector<double> gradients, hessians, losses, weights[2];
    HistogramLayout::Tile tile;
    RowPartition::Scratch routing;
    std::vector<std::int32_t> joined;
  };

  Index partitions() const { return std::ssize(partitions_); }
  Index blocks() const;
  // How many ways the threads divide a large node's rows.
  Index shares() const { return std::min<Index>(partitions(), threads_); }
  double weight(Index row) const { return targets_.weights ? targets_.weights[row] : 1; }
  Residual residual(Index row, Index output) const;
  // Returns each score's own hessian, as rows x scores, or null if the softmax implies it.
  const double* score_hessians() const {
    return given_.hessians || score_hessians_.empty() ? given_.hessians : score_hessians_.data();
  }
  // Splits are chosen with one hessian for all scores: their sum over this. It makes that of several targets
  // their mean.
  double hessians_per_shared() const {
    return targets_.outputs > 1 ? static_cast<double>(targets_.outputs) : 2;
  }
  void weigh_block(Index begin, Index size, std::int8_t flag, double* weights) const;
  void evaluate_targets(Index begin, Index size, double* gradients, double* hessians, double* losses);
  void read_given(Index begin, Index size, double* gradients, double* hessians) const;
  void choose_huber_delta(Index output);
  void draw_sketch();
  void write_pairs(Index begin, Index size, const double* gradients, const BlockBuffers& buffers,
                   BlockSums& sums);
  void measure_block(Index begin, Index size, BlockBuffers& buffers, BlockSums& sums);
  void measure_out_of_bag(Index begin, Index size, const BlockBuffers& buffers, BlockSums& sums) const;
  void total_out_of_bag();
  void sample_block(Index begin, Index size, RowPartition& partition, BlockSums& sums);
  void prepare_rows(std::span<const double> values);
  void build_group(const HistogramLayout::Group& group, Index node, Index first, Index step, Fixed* histogram,
                   BlockBuffers& buffers) const;

  const HistogramLayout& table_;
  Targets targets_;
  const std::int8_t* masks_;
  double* scores_;
  Loss loss_;
  GivenGradients given_;
  double row_share_;
  std::uint64_t seed_;
  Index round_ = 0;
  Communicator comm_;
  Index rows_;
  int threads_;
  FixedPointFormat format_;
  double weight_scale_ = 1;  // scales the weights to a total of about 2^50

  std::vector<RowPartition> partitions_;
  std::vector<BlockBuffers> buffers_;  // by thread
  std::vector<BlockSums> block_sums_;
  BlockSums totals_ = {};
  OutOfBagLosses out_of_bag_;
  std::vector<HistogramLayout::Group> groups_, share_groups_;  // for all threads, and for a share's
  std::vector<RowVector<Fixed>> spare_histograms_;
  // Rows x words: the gradient pairs. They hold doubles' bits until their block is sampled.
  RowVector<Fixed> pairs_;
  RowVector<NodeNumber> leaves_;
  RowVector<double> score_gradients_, score_hessians_;  // rows x scores, if there are several
  std::vector<double> sketch_;  // classes x words: the random projection of the gradients
};

}  // namespace splitwood
