#include "boosting/boosted_rows.hpp"

#include <bit>
#include <utility>

#include "common/parallel.hpp"
#include "common/vectors.hpp"

namespace splitwood {
namespace {

// A further shard must save more than it costs to clear and merge its histograms.
constexpr Index shard_cells_per_histogram_cell = 100, fewest_rows_per_shard = 8192;
// With more classes, splits are chosen on this many random mixtures of them (Iosipoi and Vakhrushev, 2022).
constexpr Index most_gradients = 7;
constexpr Index rows_for_huber_delta = 8192;

// A sum of term(0) to term(size - 1), in an order that is fixed and that vectors can follow.
template <class Term>
double sum_of(Index size, Term term) {
  double parts[8] = {};
  Index first = 0;
  for (; first + 8 <= size; first += 8) {
    for (Index part = 0; part < 8; ++part) parts[part] += term(first + part);
  }
  for (; first < size; ++first) parts[0] += term(first);
  return std::accumulate(parts, parts + 8, 0.0);
}

}  // namespace

BoostedRows::BoostedRows(const HistogramLayout& table, const Targets& targets, const std::int8_t* masks,
                         double* scores, Loss loss, std::uint64_t seed, Communicator comm, int threads)
    : table_(table),
      targets_(targets),
      masks_(masks),
      scores_(scores),
      loss_(loss),
      seed_(seed),
      comm_(std::move(comm)),
      rows_(table.binned().rows),
      threads_(workers_for(rows_ * (table.cells_per_row() + 4 * loss.scores) + 8 * table.cells(), threads)) {
  const bool has_a_score_per_class =
      loss.kind == LossKind::multiclass || (loss.kind == LossKind::given && loss.scores > 1);
  require(
      targets.outputs == 1 && loss.scores > 0 && loss.scores == (has_a_score_per_class ? targets.classes : 1),
      "the loss doesn't suit the targets");
  require(comm_.first_row % stripe_rows == 0, "a peer must hold whole stripes");
  ExactSum total_weight;
  for (Index row = 0; row < rows_; ++row) {
    Targets{targets.values, nullptr, 1, targets.classes}.check(row);
    require(weight(row) >= 0 && std::isfinite(weight(row)), "a row's weight is out of range");
    total_weight.add(weight(row));
  }
  comm_.allreduce(std::span(&total_weight, 1));
  whole_weight_ = 1 / unit_for(total_weight.value(), 50);
  units_.gradients = std::min(loss.scores, most_gradients);
  units_.statistics = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(units_.gradients + 1)));
  units_.count_bits = static_cast<int>(std::bit_width(static_cast<std::size_t>(comm_.rows)));

  const Index worthwhile =
      std::min(rows_ / fewest_rows_per_shard,
               rows_ * table.cells_per_row() / (shard_cells_per_histogram_cell * table.cells()));
  shards_.resize(std::clamp<Index>(worthwhile, 1, threads_));
  buffers_.resize(threads_);
  stripe_sums_.resize(stripes());
  amounts_.resize(rows_ * units_.statistics, 0);
  leaves_.resize(rows_, 0);
  class_gradients_.resize(loss.scores > 1 ? rows_ * loss.scores : 0);
}

Index BoostedRows::stripes() const { return (rows_ + stripe_rows - 1) / stripe_rows; }

// Calls visit(stripe, its first row, its size). Shards take turns, so that a sorted table loads them evenly.
template <class Visit>
void BoostedRows::for_each_stripe(Index shard, Visit visit) const {
  for (Index stripe = shard; stripe < stripes(); stripe += shards()) {
    if (stripe / shards() % 256 == 255) checkpoint();
    visit(stripe, stripe * stripe_rows, std::min(stripe_rows, rows_ - stripe * stripe_rows));
  }
}

Residual BoostedRows::residual(Index row) const {
  return {targets_.values[row] - scores_[row], std::ceil(weight(row) * whole_weight_)};
}

void BoostedRows::add_values(std::span<const double> values, Index begin, Index size) {
  const Index width = loss_.scores;
  double* __restrict const scores = scores_;
  const NodeNumber* const leaves = leaves_.data();
  if (values.empty()) return;
  for (Index row = begin; width == 1 && row < begin + size; ++row) scores[row] += values[leaves[row]];
  for (Index row = begin; width > 1 && row < begin + size; ++row) {
    for (Index part = 0; part < width; ++part)
      scores[row * width + part] += values[leaves[row] * width + part];
  }
}

// Among the residuals that aren't 0, or a target that is mostly one value would leave no pull at all.
void BoostedRows::choose_huber_delta() {
  std::vector<Residual> distances;
  const Index step = comm_.rows / rows_for_huber_delta + 1, begin = comm_.first_row;
  for (Index first = begin / step * step; first < begin + rows_; first += step) {
    const Index row = std::min(comm_.rows - 1, first + static_cast<Index>(mix(seed_, first) % step)) - begin;
    if (row < 0 || row >= rows_) continue;
    const auto [value, its_weight] = residual(row);
    if (masks_[row] & train_flag && value != 0) distances.push_back({std::abs(value), its_weight});
  }
  loss_.delta = weighted_quantiles({&distances, 1}, loss_.quantile, comm_, 1)[0];
}

void BoostedRows::draw_sketch(Index round) {
  const double size = 1 / std::sqrt(static_cast<double>(most_gradients));
  sketch_.resize(loss_.scores > most_gradients ? loss_.scores * units_.statistics : 0);
  for (Index place = 0; place < std::ssize(sketch_); ++place)
    sketch_[place] = mix(mix(~seed_, round), place) >> 63 ? size : -size;
}

void BoostedRows::write_amounts(Index begin, Index size, const double* gradients, const Buffers& buffers,
                                StripeSums& sums) {
  const double *const weights = buffers.weights[0].data(), *const hessians = buffers.hessians.data();
  Fixed* __restrict const amounts = amounts_.data() + begin * units_.statistics;
  const Index classes = loss_.scores, statistics = units_.statistics;
  sums.hessians = sum_of(size, [=](Index row) { return weights[row] * hessians[row]; });
  if (classes == 1) {
    for (Index row = 0; row < size; ++row) {
      amounts[2 * row] = std::bit_cast<Fixed>(weights[row] * hessians[row]);
      amounts[2 * row + 1] = std::bit_cast<Fixed>(weights[row] * gradients[row]);
    }
    sums.gradients = sum_of(size, [=](Index row) { return std::abs(weights[row] * gradients[row]); });
    sums.squared_gradients = sum_of(
        size, [=](Index row) { return weights[row] * gradients[row] * (weights[row] * gradients[row]); });
    return;
  }
  sums.gradients = sums.squared_gradients = 0;
  for (Index row = 0; row < size; ++row) {
    double mixed[most_gradients + 1] = {};
    if (sketch_.empty()) std::copy_n(gradients + row * classes, classes, mixed + 1);
    for (Index label = 0; !sketch_.empty() && label < classes; ++label) {
      for (Index statistic = 0; statistic <= most_gradients; ++statistic)
        mixed[statistic] += gradients[row * classes + label] * sketch_[label * statistics + statistic];
    }
    double squares = 0;
    for (Index statistic = 1; statistic < statistics; ++statistic)
      squares += mixed[statistic] * mixed[statistic];
    mixed[0] = hessians[row];
    for (Index statistic = 0; statistic < statistics; ++statistic)
      amounts[row * statistics + statistic] = std::bit_cast<Fixed>(weights[row] * mixed[statistic]);
    // This bounds every sum that is kept in the gradients' unit. Under the softmax, none is above 1.
    double bound = given_.gradients ? 2 * hessians[row] : 1;
    for (Index label = 0; given_.gradients && label < classes; ++label)
      bound += std::abs(gradients[row * classes + label]);
    sums.gradients += weights[row] * bound;
    sums.squared_gradients += weights[row] * weights[row] * squares / 2;
  }
}

// Several scores share one hessian in the split search: half the sum of theirs, as under the softmax.
void BoostedRows::read_given(Index begin, Index size, double* gradients, double* hessians) const {
  const Index width = loss_.scores;
  std::transform(given_.gradients + begin * width, given_.gradients + (begin + size) * width, gradients,
                 std::negate());
  for (Index row = 0; row < size; ++row) {
    const double* const own = given_.hessians + (begin + row) * width;
    hessians[row] = width == 1 ? *own : std::accumulate(own, own + width, 0.0) / 2;
  }
}

std::array<double, 2> BoostedRows::measure(std::span<const double> values, Index round,
                                           GivenGradients given) {
  given_ = given;
  if (loss_.kind == LossKind::huber) {
    add_values(std::exchange(values, {}), 0, rows_);
    choose_huber_delta();
  }
  draw_sketch(round);
  parallel_for(shards(), threads_, [&](Index shard, int worker) {
    Buffers& buffers = buffers_[worker];
    double *const hessians = ensure_size(buffers.hessians, stripe_rows), *const losses = ensure_size(
                                                                             buffers.losses, stripe_rows);
    for_each_stripe(shard, [&](Index stripe, Index begin, Index size) {
      double* const gradients = class_gradients_.empty() ? ensure_size(buffers.gradients, stripe_rows)
                                                         : &class_gradients_[begin * loss_.scores];
      add_values(values, begin, size);
      given.gradients ? read_given(begin, size, gradients, hessians)
                      : loss_.derive(targets_.values + begin, scores_ + begin * loss_.scores, size, gradients,
                                     hessians, losses);
      for (auto& weights : buffers.weights) ensure_size(weights, stripe_rows);
      vectorised([&] {
        for (const int part : {0, 1}) {
          double* __restrict const weights = buffers.weights[part].data();
          const std::int8_t *const masks = masks_ + begin, flag = part ? validation_flag : train_flag;
          for (Index row = 0; row < size; ++row) weights[row] = (masks[row] & flag) != 0;
          for (Index row = 0; targets_.weights && row < size; ++row)
            weights[row] *= targets_.weights[begin + row];
          stripe_sums_[stripe].losses[part] =
              sum_of(size, [=](Index row) { return weights[row] * losses[row]; });
        }
        write_amounts(begin, size, gradients, buffers, stripe_sums_[stripe]);
      });
    });
  });
  std::array<ExactSum, 5> all;
  for (const StripeSums& sums : stripe_sums_) {
    ExactSum* sum = all.data();
    for (const double term :
         {sums.losses[0], sums.losses[1], sums.gradients, sums.hessians, sums.squared_gradients})
      sum++->add(term);
  }
  comm_.allreduce(all);
  totals_ = {{all[0].value(), all[1].value()}, all[2].value(), all[3].value(), all[4].value()};
  return std::to_array(totals_.losses);
}

Root BoostedRows::start_tree(double share, Index round) {
  const auto& [losses, gradients, hessians, squared_gradients] = totals_;
  if (!std::isfinite(squared_gradients + hessians)) throw std::overflow_error("the scores have diverged");
  // A bit is spare in each, since every row's curvature is rounded up.
  units_.gradient = unit_for(std::max(gradients, 1e-100), 61);
  units_.hessian = unit_for(std::max(hessians, 1e-100), 62 - units_.count_bits);

  const std::uint64_t seed = mix(seed_, round);
  const auto limit = static_cast<std::uint64_t>(std::clamp(share, 0.0, 1.0) * 0x1p53);
  std::vector<Sums> totals(shards());
  parallel_for(shards(), threads_, [&](Index number, int) {
    RowPartition& shard = shards_[number];
    shard.start((stripes() / shards() + 1) * stripe_rows);
    for_each_stripe(number, [&](Index, Index begin, Index size) {
      std::uint8_t is_sampled[stripe_rows];
      const auto fix = [&]<Index statistics> {
        const double per_gradient = 1 / units_.gradient, per_hessian = 1 / units_.hessian;
        const int count_bits = units_.count_bits;
        Fixed* __restrict const amounts = amounts_.data() + begin * statistics;
        Fixed sums[statistics] = {};
        for (Index row = 0; row < size; ++row) {
          for (Index statistic = 0; statistic < statistics; ++statistic) {
            const auto fixed =
                static_cast<Fixed>(std::bit_cast<double>(amounts[row * statistics + statistic]) *
                                   (statistic ? per_gradient : per_hessian));
            sums[statistic] +=
                -Fixed{is_sampled[row]} &
                (amounts[row * statistics + statistic] = statistic ? fixed : (fixed + 1) << count_bits | 1);
          }
        }
        for (Index statistic = 0; statistic < statistics; ++statistic)
          totals[number][statistic] += sums[statistic];
      };
      vectorised([&, masks = masks_ + begin, first = comm_.first_row + begin] {
        for (Index row = 0; row < size; ++row) is_sampled[row] = masks[row] & train_flag;
        for (Index row = 0; share < 1 && row < size; ++row)
          is_sampled[row] &= mix(seed, first + row) >> 11 < limit;
        statistics() == 2   ? fix.operator()<2>()
        : statistics() == 4 ? fix.operator()<4>()
                            : fix.operator()<8>();
      });
      shard.add_rows(
          begin, size, [&](Index row) { return is_sampled[row - begin]; },
          [masks = masks_](Index row) { return masks[row] != 0; });
    });
  });
  Root root{units_, {}, hessians > 0 ? squared_gradients / hessians : 0};
  for (const Sums& sums : totals) std::ranges::transform(root.sums, sums, root.sums.begin(), std::plus());
  comm_.allreduce(root.sums);
  return root;
}

void BoostedRows::route(std::span<const Route> routes) {
  parallel_for(shards(), threads_, [&](Index shard, int) {
    for (const Route& route : routes) shards_[shard].route(table_.binned(), route);
  });
}

// The first shard tallies into the histogram itself, and the others' are then added to it.
void BoostedRows::build_histograms(std::span<const HistogramRequest> requests) {
  const Index size = table_.cells() * statistics(), count = std::ssize(requests), others = shards() - 1;
  ensure_size(spare_histograms_, count * others);
  for (Index spare = 0; spare < count * others; ++spare) spare_histograms_[spare].resize(size);
  parallel_for(count * table_.parts() * shards(), threads_, [&](Index task, int) {
    const Index shard = task % shards(), part = task / shards() % table_.parts(),
                place = task / shards() / table_.parts();
    Fixed* const histogram =
        shard == 0 ? requests[place].histogram : spare_histograms_[place * others + shard - 1].data();
    table_.build_histograms(part, shards_[shard].sampled(requests[place].node), amounts_.data(), statistics(),
                            histogram);
  });
  parallel_for(others > 0 ? count : 0, threads_, [&](Index place, int) {
    Fixed* const histogram = requests[place].histogram;
    for (const RowVector<Fixed>& spare : std::span(spare_histograms_).subspan(place * others, others))
      vectorised([&] { std::transform(histogram, histogram + size, spare.data(), histogram, std::plus()); });
  });
  std::vector<std::span<Fixed>> histograms;
  for (const HistogramRequest& request : requests) histograms.emplace_back(request.histogram, size);
  comm_.allreduce_each(histograms);
}

void BoostedRows::finish_tree(std::span<const Index> leaves) {
  parallel_for(shards(), threads_, [&](Index shard, int) {
    for (const Index leaf : leaves) shards_[shard].mark(leaf, leaves_.data());
  });
}

std::vector<std::int32_t> BoostedRows::sampled_leaves(std::span<const Index> leaves) const {
  std::vector<std::int32_t> by_row(rows_, -1);
  for (const RowPartition& shard : shards_) {
    for (std::int32_t place = 0; place < std::ssize(leaves); ++place) {
      for (const Index row : shard.sampled(leaves[place])) by_row[row] = place;
    }
  }
  return by_row;
}

std::vector<double> BoostedRows::fit_residuals(std::span<const Index> leaves) const {
  std::vector<std::vector<Residual>> lists(leaves.size());
  parallel_for(std::ssize(leaves), threads_, [&](Index place, int) {
    std::size_t size = 0;
    for (const RowPartition& shard : shards_) size += shard.sampled(leaves[place]).size();
    lists[place].reserve(size);
    for (const RowPartition& shard : shards_) {
      for (const Index row : shard.sampled(leaves[place])) lists[place].push_back(residual(row));
    }
  });
  return loss_.kind == LossKind::huber ? huber_centres(lists, loss_.delta, comm_, threads_)
                                       : weighted_quantiles(lists, loss_.quantile, comm_, threads_);
}

std::vector<double> BoostedRows::sum_classes(std::span<const Index> leaves) const {
  const Index classes = loss_.scores;
  std::vector<Fixed> all(leaves.size() * 2 * classes);
  parallel_for(std::ssize(leaves), threads_, [&](Index place, int) {
    std::vector<Fixed> sums(2 * classes);  // apart, so that threads share no cache line
    vectorised([&, per_gradient = 1 / units_.gradient] {
      Fixed* __restrict const fixed = sums.data();
      for (const RowPartition& shard : shards_) {
        for (const Index row : shard.sampled(leaves[place])) {
          const double *const own = &class_gradients_[row * classes], scale = weight(row) * per_gradient;
          const double* const given = given_.hessians ? given_.hessians + row * classes : nullptr;
          for (Index label = 0; label < classes; ++label) {
            // Under the softmax a gradient's size is the class's probability p, or 1 - p. The hessian is p (1
            // - p).
            const double hessian = given ? given[label] : std::abs(own[label]) * (1 - std::abs(own[label]));
            fixed[label] += static_cast<Fixed>(own[label] * scale);
            fixed[classes + label] += static_cast<Fixed>(hessian * scale);
          }
        }
      }
    });
    std::ranges::copy(sums, all.begin() + place * 2 * classes);
  });
  comm_.allreduce(all);
  std::vector<double> sums(all.size());
  std::ranges::transform(all, sums.begin(),
                         [&](Fixed sum) { return static_cast<double>(sum) * units_.gradient; });
  return sums;
}

}  // namespace splitwood
