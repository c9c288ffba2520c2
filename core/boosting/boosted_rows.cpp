// The half of BoostedRows that starts a round: scores, gradients and the sample. boosted_nodes.cpp has the
// rest.
#include "boosting/boosted_rows.hpp"

#include <cstring>

#include "common/parallel.hpp"
#include "common/simd.hpp"

namespace splitwood {
namespace {

// A partition's codes and lists stay in the L2 cache while it takes a batch of splits.
constexpr Index fewest_partition_rows = 2048, usual_partition_rows = 100'000, most_partitions_per_thread = 32;
// With more classes, splits are chosen on this many random projections (Iosipoi and Vakhrushev, 2022).
constexpr Index most_gradients = 7;
constexpr Index rows_for_huber_delta = 8192;

// Multiplies a row's gradients by `sketch`, which is classes x (1 + most_gradients).
void project(const double* gradients, const double* sketch, Index classes, double* projected) {
#ifdef SPLITWOOD_SHUFFLES
  // Left to itself, the compiler vectorises across the classes, which takes three times as long.
  using Part [[gnu::vector_size(32)]] = double;
#else
  using Part = double;
#endif
  constexpr Index words = 1 + most_gradients, lanes = sizeof(Part) / sizeof(double);
  Part sums[words / lanes] = {};
  for (Index label = 0; label < classes; ++label) {
    for (Index part = 0; part < words / lanes; ++part) {
      Part factors;
      std::memcpy(&factors, sketch + label * words + part * lanes, sizeof factors);
      sums[part] += gradients[label] * factors;
    }
  }
  std::memcpy(projected, sums, sizeof sums);
}

// The rows that one round trains on.
class RowSample {
 public:
  RowSample(std::uint64_t seed, Index round, double share)
      : seed_(mix(seed, round)), limit_(static_cast<std::uint64_t>(std::clamp(share, 0.0, 1.0) * 0x1p53)) {}
  bool holds(std::uint64_t row) const { return mix(seed_, row) >> 11 < limit_; }

 private:
  std::uint64_t seed_, limit_;
};

}  // namespace

BoostedRows::BoostedRows(const HistogramLayout& table, const Targets& targets, const std::int8_t* masks,
                         double* scores, Loss loss, double row_share, std::uint64_t seed, Communicator comm,
                         int threads)
    : table_(table),
      targets_(targets),
      masks_(masks),
      scores_(scores),
      loss_(loss),
      row_share_(row_share),
      seed_(seed),
      comm_(std::move(comm)),
      rows_(table.binned().rows),
      threads_(threads_for(rows_ * (table.bins_per_row() + 4 * loss.scores) + 8 * table.bins(), threads)) {
  loss.check(targets);
  loss_.deltas.assign(targets.outputs, infinity);
  require(comm_.first_row % rows_per_block == 0, "a worker must hold whole blocks of rows");
  ExactSum total_weight;
  for (Index row = 0; row < rows_; ++row) {
    Targets{targets.values, nullptr, targets.outputs, targets.classes}.check(row);
    require(weight(row) >= 0 && std::isfinite(weight(row)), "a row's weight is out of range");
    if (targets.weights) total_weight.add(weight(row));
  }
  if (!targets.weights) total_weight.add(static_cast<double>(rows_));
  comm_.allreduce(std::span(&total_weight, 1));
  weight_scale_ = 1 / unit_for(total_weight.value(), 50);
  format_.gradients = std::min(loss.scores, most_gradients);
  format_.words = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(format_.gradients + 1)));
  format_.count_bits = static_cast<int>(std::bit_width(static_cast<std::size_t>(comm_.rows)));

  const Index per_thread =
      std::min(rows_ / (threads_ * usual_partition_rows) + 1, most_partitions_per_thread);
  partitions_.resize(std::clamp<Index>(rows_ / fewest_partition_rows, 1, per_thread * threads_));
  groups_ = table.groups(threads_);
  share_groups_ = table.groups(threads_ / shares());
  buffers_.resize(threads_);
  block_sums_.resize(blocks());
  pairs_.resize(rows_ * format_.words, 0);
  leaves_.resize(rows_, 0);
  score_gradients_.resize(loss.scores > 1 ? rows_ * loss.scores : 0);
  score_hessians_.resize(targets.outputs > 1 && loss.kind != LossKind::custom ? rows_ * loss.scores : 0);
}

Index BoostedRows::blocks() const { return (rows_ + rows_per_block - 1) / rows_per_block; }

Residual BoostedRows::residual(Index row, Index output) const {
  const Index place = row * targets_.outputs + output;
  return {targets_.values[place] - scores_[place], std::ceil(weight(row) * weight_scale_)};
}

void BoostedRows::add_values(std::span<const double> values, Index begin, Index size) {
  const Index width = loss_.scores;
  double* __restrict const scores = scores_;
  const NodeNumber* const leaves = leaves_.data();
  if (values.empty()) return;
  for (Index row = begin; width == 1 && row < begin + size; ++row) scores[row] += values[leaves[row]];
  if (width == 1) return;
  vectorised([=] {
    for (Index row = begin; row < begin + size; ++row) {
      for (Index k = 0; k < width; ++k) scores[row * width + k] += values[leaves[row] * width + k];
    }
  });
}

// Zero residuals are left out, or a target that is mostly one value would leave no gradient at all.
void BoostedRows::choose_huber_delta(Index output) {
  std::vector<Residual> distances;
  const Index step = comm_.rows / rows_for_huber_delta + 1, begin = comm_.first_row;
  for (Index first = begin / step * step; first < begin + rows_; first += step) {
    const Index row = std::min(comm_.rows - 1, first + static_cast<Index>(mix(seed_, first) % step)) - begin;
    if (row < 0 || row >= rows_) continue;
    const auto [value, its_weight] = residual(row, output);
    if (masks_[row] & train_flag && value != 0) distances.push_back({std::abs(value), its_weight});
  }
  loss_.deltas[output] = weighted_quantiles({&distances, 1}, loss_.parameters[output], comm_, 1)[0];
}

void BoostedRows::draw_sketch() {
  const double size = 1 / std::sqrt(static_cast<double>(most_gradients));
  sketch_.resize(loss_.scores > most_gradients ? loss_.scores * format_.words : 0);
  for (Index place = 0; place < std::ssize(sketch_); ++place)
    sketch_[place] = mix(mix(~seed_, round_), place) >> 63 ? size : -size;
}

void BoostedRows::write_pairs(Index begin, Index size, const double* gradients, const BlockBuffers& buffers,
                              BlockSums& sums) {
  const double *const weights = buffers.weights[0].data(), *const hessians = buffers.hessians.data();
  Fixed* __restrict const pairs = pairs_.data() + begin * format_.words;
  const Index classes = loss_.scores, words = format_.words;
  sums.hessians = sum_of(size, [=](Index row) { return weights[row] * hessians[row]; });
  if (classes == 1) {
    for (Index row = 0; row < size; ++row) {
      pairs[2 * row] = std::bit_cast<Fixed>(weights[row] * hessians[row]);
      pairs[2 * row + 1] = std::bit_cast<Fixed>(weights[row] * gradients[row]);
    }
    sums.gradients = sum_of(size, [=](Index row) { return std::abs(weights[row] * gradients[row]); });
    sums.squared_gradients = sum_of(
        size, [=](Index row) { return weights[row] * gradients[row] * (weights[row] * gradients[row]); });
    return;
  }
  sums.gradients = sums.squared_gradients = 0;
  const bool is_softmax = !score_hessians();
  const double hessians_per_shared = this->hessians_per_shared();
  for (Index row = 0; row < size; ++row) {
    double mixed[most_gradients + 1] = {};
    if (sketch_.empty()) std::copy_n(gradients + row * classes, classes, mixed + 1);
    if (!sketch_.empty()) project(gradients + row * classes, sketch_.data(), classes, mixed);
    double squares = 0;
    for (Index word = 1; word < words; ++word) squares += mixed[word] * mixed[word];
    mixed[0] = hessians[row];
    for (Index word = 0; word < words; ++word)
      pairs[row * words + word] = std::bit_cast<Fixed>(weights[row] * mixed[word]);
    // This bounds every sum that is kept in the gradients' unit. Under the softmax, none is above 1.
    double bound = is_softmax ? 1 : hessians_per_shared * hessians[row];
    for (Index label = 0; !is_softmax && label < classes; ++label)
      bound += std::abs(gradients[row * classes + label]);
    sums.gradients += weights[row] * bound;
    sums.squared_gradients += weights[row] * weights[row] * squares / 2;
  }
}

// Negates the gradients.
void BoostedRows::read_given(Index begin, Index size, double* gradients, double* hessians) const {
  const Index width = loss_.scores;
  std::transform(given_.gradients + begin * width, given_.gradients + (begin + size) * width, gradients,
                 std::negate());
  for (Index row = 0; row < size; ++row) {
    const double* const own = given_.hessians + (begin + row) * width;
    hessians[row] = width == 1 ? *own : std::accumulate(own, own + width, 0.0) / hessians_per_shared();
  }
}

// The loss is the sum of the targets' own.
void BoostedRows::evaluate_targets(Index begin, Index size, double* gradients, double* hessians,
                                   double* losses) {
  const Index width = targets_.outputs;
  const double share = 1 / hessians_per_shared();
  double targets[rows_per_block], scores[rows_per_block], own[3][rows_per_block];
  std::fill_n(hessians, size, 0);
  std::fill_n(losses, size, 0);
  for (Index output = 0; output < width; ++output) {
    const Index first = begin * width + output;
    for (Index row = 0; row < size; ++row) {
      targets[row] = targets_.values[first + row * width];
      scores[row] = scores_[first + row * width];
    }
    loss_.evaluate(output, targets, scores, size, own[0], own[1], own[2]);
    for (Index row = 0; row < size; ++row) {
      gradients[row * width + output] = own[0][row];
      score_hessians_[first + row * width] = own[1][row];
      hessians[row] += share * own[1][row];
      losses[row] += own[2][row];
    }
  }
}

// Writes each row's weight if its mask has the flag, and else 0.
void BoostedRows::weigh_block(Index begin, Index size, std::int8_t flag, double* __restrict weights) const {
  vectorised([=, masks = masks_ + begin, given = targets_.weights] {
    for (Index row = 0; row < size; ++row) weights[row] = (masks[row] & flag) != 0;
    for (Index row = 0; given && row < size; ++row) weights[row] *= given[begin + row];
  });
}

std::array<double, 2> BoostedRows::sum_losses(const double* losses) const {
  std::array<ExactSum, 2> all;
  double weights[rows_per_block];
  for (Index begin = 0; begin < rows_; begin += rows_per_block) {
    const Index size = std::min(rows_per_block, rows_ - begin);
    for (const int k : {0, 1}) {
      weigh_block(begin, size, k ? validation_flag : train_flag, weights);
      all[k].add(sum_of(size, [&](Index row) { return weights[row] * losses[begin + row]; }));
    }
  }
  comm_.allreduce(all);
  return {all[0].value(), all[1].value()};
}

// Finds a block's gradient pairs as doubles, and its sums.
void BoostedRows::measure_block(Index begin, Index size, BlockBuffers& buffers, BlockSums& sums) {
  double* const hessians = ensure_size(buffers.hessians, rows_per_block);
  double* const losses = ensure_size(buffers.losses, rows_per_block);
  double* const gradients = score_gradients_.empty() ? ensure_size(buffers.gradients, rows_per_block)
                                                     : &score_gradients_[begin * loss_.scores];
  given_.gradients       ? read_given(begin, size, gradients, hessians)
  : targets_.outputs > 1 ? evaluate_targets(begin, size, gradients, hessians, losses)
                         : loss_.evaluate(0, targets_.values + begin, scores_ + begin * loss_.scores, size,
                                          gradients, hessians, losses);
  for (const int k : {0, 1})
    weigh_block(begin, size, k ? validation_flag : train_flag,
                ensure_size(buffers.weights[k], rows_per_block));
  vectorised([&] {
    for (const int k : {0, 1}) {
      const double* const weights = buffers.weights[k].data();
      sums.losses[k] = sum_of(size, [=](Index row) { return weights[row] * losses[row]; });
    }
    write_pairs(begin, size, gradients, buffers, sums);
  });
  if (measures_out_of_bag && !given_.gradients) measure_out_of_bag(begin, size, buffers, sums);
}

void BoostedRows::measure_out_of_bag(Index begin, Index size, const BlockBuffers& buffers,
                                     BlockSums& sums) const {
  const double *const trained = buffers.weights[0].data(), *const losses = buffers.losses.data();
  double weights[rows_per_block];
  for (const int k : {0, 1}) {
    const RowSample sample(seed_, round_ - 1 + k, row_share_);
    for (Index row = 0; row < size; ++row)
      weights[row] = trained[row] * !sample.holds(comm_.first_row + begin + row);
    sums.out_of_bag[k][0] = sum_of(size, [&](Index row) { return weights[row] * losses[row]; });
    sums.out_of_bag[k][1] = sum_of(size, [&](Index row) { return weights[row]; });
  }
}

void BoostedRows::total_out_of_bag() {
  std::array<ExactSum, 4> all;
  for (const BlockSums& sums : block_sums_) {
    for (const int k : {0, 1, 2, 3}) all[k].add(sums.out_of_bag[k / 2][k % 2]);
  }
  comm_.allreduce(all);
  const auto mean = [&](int k) {
    return all[k + 1].value() > 0 ? all[k].value() / all[k + 1].value() : not_a_number;
  };
  out_of_bag_ = {mean(0), mean(2)};
}

// Draws a block's share of the sample, and converts its gradient pairs to fixed point.
void BoostedRows::sample_block(Index begin, Index size, RowPartition& partition, BlockSums& sums) {
  const double per_gradient = 1 / format_.gradient, per_hessian = 1 / format_.hessian;
  const int count_bits = format_.count_bits;
  // Such a block would overflow. The units are then about to change, and it is done again.
  if (!(sums.gradients * per_gradient <= 0x1p61 &&
        std::ldexp(sums.hessians * per_hessian, count_bits) <= 0x1p62))
    return;
  std::uint8_t is_sampled[rows_per_block];
  const auto fix = [=, this, &is_sampled, &sums]<Index words> {
    Fixed* __restrict const pairs = pairs_.data() + begin * words;
    Fixed totals[words] = {};
    // This loop waits for nothing, so it is where the next block is fetched from memory.
    const Index next = std::min(size, rows_ - begin - size);
    const double *const scores = scores_ + next + begin, *const targets = targets_.values + next + begin;
    for (Index first = 0; first < size; first += 4) {
      prefetch(pairs + (next + first) * words);
      if constexpr (words == 2) prefetch(first % 8 ? scores + first : targets + first);
      for (Index row = first; row < std::min(first + 4, size); ++row) {
        for (Index word = 0; word < words; ++word) {
          const auto fixed = static_cast<Fixed>(std::bit_cast<double>(pairs[row * words + word]) *
                                                (word ? per_gradient : per_hessian));
          totals[word] += -Fixed{is_sampled[row]} &
                          (pairs[row * words + word] = word ? fixed : (fixed + 1) << count_bits | 1);
        }
      }
    }
    std::copy_n(totals, words, sums.sampled.begin());
  };
  vectorised([=, this, &is_sampled] {
    const std::int8_t* const masks = masks_ + begin;
    const RowSample sample(seed_, round_, row_share_);
    const Index first = comm_.first_row + begin;
    std::uint8_t* __restrict const flags = is_sampled;
    const Index count = size;
    for (Index row = 0; row < count; ++row) flags[row] = masks[row] & train_flag;
    for (Index row = 0, drawn = row_share_ < 1 ? count : 0; row < drawn; ++row)
      flags[row] &= sample.holds(first + row);
    with_words(words(), fix);
  });
  partition.add_rows(begin, size, is_sampled, masks_ + begin);
}

// One pass does everything for a block while it is in the cache.
void BoostedRows::prepare_rows(std::span<const double> values) {
  parallel_for(partitions(), threads_, [&](Index number, int thread) {
    const Index first = blocks() * number / partitions(), last = blocks() * (number + 1) / partitions();
    partitions_[number].start((last - first) * rows_per_block);
    for (Index block = first; block < last; ++block) {
      if (block % 256 == 255) checkpoint();
      const Index begin = block * rows_per_block, size = std::min(rows_per_block, rows_ - begin);
      add_values(values, begin, size);
      measure_block(begin, size, buffers_[thread], block_sums_[block]);
      sample_block(begin, size, partitions_[number], block_sums_[block]);
    }
  });
}

std::array<double, 2> BoostedRows::measure(std::span<const double> values, Index round,
                                           GivenGradients given) {
  given_ = given;
  round_ = round;
  if (loss_.kind == LossKind::huber) {
    add_values(std::exchange(values, {}), 0, rows_);
    for (Index output = 0; output < targets_.outputs; ++output) choose_huber_delta(output);
  }
  draw_sketch();
  prepare_rows(values);
  std::array<ExactSum, 5> all;
  for (const BlockSums& sums : block_sums_) {
    ExactSum* sum = all.data();
    for (const double term :
         {sums.losses[0], sums.losses[1], sums.gradients, sums.hessians, sums.squared_gradients})
      sum++->add(term);
  }
  comm_.allreduce(all);
  totals_ = {{all[0].value(), all[1].value()}, all[2].value(), all[3].value(), all[4].value(), {}, {}};
  if (measures_out_of_bag && !given.gradients) total_out_of_bag();
  return std::to_array(totals_.losses);
}

RootSums BoostedRows::start_tree() {
  const double hessians = totals_.hessians;
  if (!std::isfinite(totals_.squared_gradients + hessians))
    throw std::overflow_error("the scores have diverged");
  // Each leaves a spare bit, since every row's hessian is rounded up.
  const double gradient_unit = unit_for(std::max(totals_.gradients, 1e-100), 61),
               hessian_unit = unit_for(std::max(hessians, 1e-100), 62 - format_.count_bits);
  // `measure` took the last round's units. They are powers of two, and so seldom change.
  if (gradient_unit != format_.gradient || hessian_unit != format_.hessian) {
    format_.gradient = gradient_unit;
    format_.hessian = hessian_unit;
    prepare_rows({});
  }
  RootSums root{format_, {}, hessians > 0 ? totals_.squared_gradients / hessians : 0};
  for (const BlockSums& sums : block_sums_)
    std::ranges::transform(root.sums, sums.sampled, root.sums.begin(), std::plus());
  comm_.allreduce(root.sums);
  return root;
}

}  // namespace splitwood
