#include "boosted_rows.hpp"

#include <bit>
#include <utility>

#include "parallel.hpp"
#include "vectors.hpp"

namespace splitwood {
namespace {

// A further shard must save more than it costs to clear and merge its histograms.
constexpr Index shard_cells_per_histogram_cell = 100, fewest_rows_per_shard = 8192;
// With more classes, splits are chosen on this many random mixtures of them (Iosipoi and Vakhrushev, 2022).
constexpr Index most_pulls = 7;
constexpr Index rows_for_knee = 8192;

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

BoostedRows::BoostedRows(const CellTable& table, const Targets& targets, const std::int8_t* roles,
                         double* scores, Loss loss, std::uint64_t seed, Peers peers, int threads)
    : table_(table),
      targets_(targets),
      roles_(roles),
      scores_(scores),
      loss_(loss),
      seed_(seed),
      peers_(std::move(peers)),
      rows_(table.binned().rows),
      threads_(workers_for(rows_ * (table.cells_per_row() + 4 * loss.scores) + 8 * table.cells(), threads)) {
  require(targets.outputs == 1 && loss.scores == (loss.kind == LossKind::multiclass ? targets.classes : 1) &&
              loss.scores > 0,
          "the loss doesn't suit the targets");
  require(peers_.first_row % stripe_rows == 0, "a peer must hold whole stripes");
  ExactSum total_weight;
  for (Index row = 0; row < rows_; ++row) {
    Targets{targets.values, nullptr, 1, targets.classes}.check(row);
    require(weight(row) >= 0 && std::isfinite(weight(row)), "a row's weight is out of range");
    total_weight.add(weight(row));
  }
  peers_.add(std::span(&total_weight, 1));
  whole_weight_ = 1 / unit_for(total_weight.value(), 50);
  units_.pulls = std::min(loss.scores, most_pulls);
  units_.lanes = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(units_.pulls + 1)));
  units_.count_bits = static_cast<int>(std::bit_width(static_cast<std::size_t>(peers_.rows)));

  const Index worthwhile =
      std::min(rows_ / fewest_rows_per_shard,
               rows_ * table.cells_per_row() / (shard_cells_per_histogram_cell * table.cells()));
  shards_.resize(std::clamp<Index>(worthwhile, 1, threads_));
  buffers_.resize(threads_);
  stripe_sums_.resize(stripes());
  amounts_.resize(rows_ * units_.lanes, 0);
  leaves_.resize(rows_, 0);
  class_pulls_.resize(loss.scores > 1 ? rows_ * loss.scores : 0);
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
void BoostedRows::place_knee() {
  std::vector<Residual> distances;
  const Index step = peers_.rows / rows_for_knee + 1, begin = peers_.first_row;
  for (Index first = begin / step * step; first < begin + rows_; first += step) {
    const Index row = std::min(peers_.rows - 1, first + static_cast<Index>(mix(seed_, first) % step)) - begin;
    if (row < 0 || row >= rows_) continue;
    const auto [value, its_weight] = residual(row);
    if (roles_[row] & train_role && value != 0) distances.push_back({std::abs(value), its_weight});
  }
  loss_.knee = weighted_quantiles({&distances, 1}, loss_.quantile, peers_, 1)[0];
}

void BoostedRows::draw_sketch(Index round) {
  const double size = 1 / std::sqrt(static_cast<double>(most_pulls));
  sketch_.resize(loss_.scores > most_pulls ? loss_.scores * units_.lanes : 0);
  for (Index place = 0; place < std::ssize(sketch_); ++place)
    sketch_[place] = mix(mix(~seed_, round), place) >> 63 ? size : -size;
}

void BoostedRows::write_amounts(Index begin, Index size, const double* pulls, const Buffers& buffers,
                                StripeSums& sums) {
  const double *const weights = buffers.weights[0].data(), *const curvatures = buffers.curvatures.data();
  Fixed* __restrict const amounts = amounts_.data() + begin * units_.lanes;
  const Index classes = loss_.scores, lanes = units_.lanes;
  sums.curvatures = sum_of(size, [=](Index row) { return weights[row] * curvatures[row]; });
  if (classes == 1) {
    for (Index row = 0; row < size; ++row) {
      amounts[2 * row] = std::bit_cast<Fixed>(weights[row] * curvatures[row]);
      amounts[2 * row + 1] = std::bit_cast<Fixed>(weights[row] * pulls[row]);
    }
    sums.pulls = sum_of(size, [=](Index row) { return std::abs(weights[row] * pulls[row]); });
    sums.squared_pulls =
        sum_of(size, [=](Index row) { return weights[row] * pulls[row] * (weights[row] * pulls[row]); });
    return;
  }
  sums.pulls = sums.squared_pulls = 0;
  for (Index row = 0; row < size; ++row) {
    double mixed[most_pulls + 1] = {};
    if (sketch_.empty()) std::copy_n(pulls + row * classes, classes, mixed + 1);
    for (Index label = 0; !sketch_.empty() && label < classes; ++label) {
      for (Index lane = 0; lane <= most_pulls; ++lane)
        mixed[lane] += pulls[row * classes + label] * sketch_[label * lanes + lane];
    }
    double squares = 0;
    for (Index lane = 1; lane < lanes; ++lane) squares += mixed[lane] * mixed[lane];
    mixed[0] = curvatures[row];
    for (Index lane = 0; lane < lanes; ++lane)
      amounts[row * lanes + lane] = std::bit_cast<Fixed>(weights[row] * mixed[lane]);
    sums.pulls += weights[row];  // no mixture's pull is above 1
    sums.squared_pulls += weights[row] * weights[row] * squares / 2;
  }
}

std::array<double, 2> BoostedRows::measure(std::span<const double> values, Index round) {
  if (loss_.kind == LossKind::huber) {
    add_values(std::exchange(values, {}), 0, rows_);
    place_knee();
  }
  draw_sketch(round);
  parallel_for(shards(), threads_, [&](Index shard, int worker) {
    Buffers& buffers = buffers_[worker];
    double *const curvatures = room_for(buffers.curvatures, stripe_rows), *const losses = room_for(
                                                                              buffers.losses, stripe_rows);
    for_each_stripe(shard, [&](Index stripe, Index begin, Index size) {
      double* const pulls =
          class_pulls_.empty() ? room_for(buffers.pulls, stripe_rows) : &class_pulls_[begin * loss_.scores];
      add_values(values, begin, size);
      loss_.derive(targets_.values + begin, scores_ + begin * loss_.scores, size, pulls, curvatures, losses);
      for (auto& weights : buffers.weights) room_for(weights, stripe_rows);
      vectorised([&] {
        for (const int part : {0, 1}) {
          double* __restrict const weights = buffers.weights[part].data();
          const std::int8_t *const roles = roles_ + begin, role = part ? test_role : train_role;
          for (Index row = 0; row < size; ++row) weights[row] = (roles[row] & role) != 0;
          for (Index row = 0; targets_.weights && row < size; ++row)
            weights[row] *= targets_.weights[begin + row];
          stripe_sums_[stripe].losses[part] =
              sum_of(size, [=](Index row) { return weights[row] * losses[row]; });
        }
        write_amounts(begin, size, pulls, buffers, stripe_sums_[stripe]);
      });
    });
  });
  std::array<ExactSum, 5> all;
  for (const StripeSums& sums : stripe_sums_) {
    ExactSum* sum = all.data();
    for (const double term :
         {sums.losses[0], sums.losses[1], sums.pulls, sums.curvatures, sums.squared_pulls})
      sum++->add(term);
  }
  peers_.add(all);
  totals_ = {{all[0].value(), all[1].value()}, all[2].value(), all[3].value(), all[4].value()};
  return std::to_array(totals_.losses);
}

Root BoostedRows::start_tree(double share, Index round) {
  const auto& [losses, pulls, curvatures, squared_pulls] = totals_;
  if (!std::isfinite(squared_pulls + curvatures)) throw std::overflow_error("the scores have diverged");
  // A bit is spare in each, since every row's curvature is rounded up.
  units_.pull = unit_for(std::max(pulls, 1e-100), 61);
  units_.curvature = unit_for(std::max(curvatures, 1e-100), 62 - units_.count_bits);

  const std::uint64_t seed = mix(seed_, round);
  const auto limit = static_cast<std::uint64_t>(std::clamp(share, 0.0, 1.0) * 0x1p53);
  std::vector<Sums> totals(shards());
  parallel_for(shards(), threads_, [&](Index number, int) {
    Shard& shard = shards_[number];
    shard.start((stripes() / shards() + 1) * stripe_rows);
    for_each_stripe(number, [&](Index, Index begin, Index size) {
      std::uint8_t is_sampled[stripe_rows];
      const auto fix = [&]<Index lanes> {
        const double per_pull = 1 / units_.pull, per_curvature = 1 / units_.curvature;
        const int count_bits = units_.count_bits;
        Fixed* __restrict const amounts = amounts_.data() + begin * lanes;
        Fixed sums[lanes] = {};
        for (Index row = 0; row < size; ++row) {
          for (Index lane = 0; lane < lanes; ++lane) {
            const auto fixed = static_cast<Fixed>(std::bit_cast<double>(amounts[row * lanes + lane]) *
                                                  (lane ? per_pull : per_curvature));
            sums[lane] += -Fixed{is_sampled[row]} &
                          (amounts[row * lanes + lane] = lane ? fixed : (fixed + 1) << count_bits | 1);
          }
        }
        for (Index lane = 0; lane < lanes; ++lane) totals[number][lane] += sums[lane];
      };
      vectorised([&, roles = roles_ + begin, first = peers_.first_row + begin] {
        for (Index row = 0; row < size; ++row) is_sampled[row] = roles[row] & train_role;
        for (Index row = 0; share < 1 && row < size; ++row)
          is_sampled[row] &= mix(seed, first + row) >> 11 < limit;
        lanes() == 2 ? fix.operator()<2>() : lanes() == 4 ? fix.operator()<4>() : fix.operator()<8>();
      });
      shard.add_rows(
          begin, size, [&](Index row) { return is_sampled[row - begin]; },
          [roles = roles_](Index row) { return roles[row] != 0; });
    });
  });
  Root root{units_, {}, curvatures > 0 ? squared_pulls / curvatures : 0};
  for (const Sums& sums : totals) std::ranges::transform(root.sums, sums, root.sums.begin(), std::plus());
  peers_.add(root.sums);
  return root;
}

void BoostedRows::route(std::span<const Route> routes) {
  parallel_for(shards(), threads_, [&](Index shard, int) {
    for (const Route& route : routes) shards_[shard].route(table_.binned(), route);
  });
}

// The first shard tallies into the histogram itself, and the others' are then added to it.
void BoostedRows::tally(std::span<const TallyRequest> requests) {
  const Index size = table_.cells() * lanes(), count = std::ssize(requests), others = shards() - 1;
  room_for(spare_histograms_, count * others);
  for (Index spare = 0; spare < count * others; ++spare) spare_histograms_[spare].resize(size);
  parallel_for(count * table_.parts() * shards(), threads_, [&](Index task, int) {
    const Index shard = task % shards(), part = task / shards() % table_.parts(),
                place = task / shards() / table_.parts();
    Fixed* const histogram =
        shard == 0 ? requests[place].histogram : spare_histograms_[place * others + shard - 1].data();
    table_.tally(part, shards_[shard].sampled(requests[place].node), amounts_.data(), lanes(), histogram);
  });
  parallel_for(others > 0 ? count : 0, threads_, [&](Index place, int) {
    Fixed* const histogram = requests[place].histogram;
    for (const RowVector<Fixed>& spare : std::span(spare_histograms_).subspan(place * others, others))
      vectorised([&] { std::transform(histogram, histogram + size, spare.data(), histogram, std::plus()); });
  });
  std::vector<std::span<Fixed>> histograms;
  for (const TallyRequest& request : requests) histograms.emplace_back(request.histogram, size);
  peers_.add_each(histograms);
}

void BoostedRows::finish_tree(std::span<const Index> leaves) {
  parallel_for(shards(), threads_, [&](Index shard, int) {
    for (const Index leaf : leaves) shards_[shard].mark(leaf, leaves_.data());
  });
}

std::vector<double> BoostedRows::fit_residuals(std::span<const Index> leaves) const {
  std::vector<std::vector<Residual>> lists(leaves.size());
  parallel_for(std::ssize(leaves), threads_, [&](Index place, int) {
    std::size_t size = 0;
    for (const Shard& shard : shards_) size += shard.sampled(leaves[place]).size();
    lists[place].reserve(size);
    for (const Shard& shard : shards_) {
      for (const Index row : shard.sampled(leaves[place])) lists[place].push_back(residual(row));
    }
  });
  return loss_.kind == LossKind::huber ? huber_centres(lists, loss_.knee, peers_, threads_)
                                       : weighted_quantiles(lists, loss_.quantile, peers_, threads_);
}

std::vector<double> BoostedRows::sum_classes(std::span<const Index> leaves) const {
  const Index classes = loss_.scores;
  std::vector<Fixed> all(leaves.size() * 2 * classes);
  parallel_for(std::ssize(leaves), threads_, [&](Index place, int) {
    std::vector<Fixed> sums(2 * classes);  // apart, so that threads share no cache line
    vectorised([&, per_pull = 1 / units_.pull] {
      Fixed* __restrict const fixed = sums.data();
      for (const Shard& shard : shards_) {
        for (const Index row : shard.sampled(leaves[place])) {
          const double *const own = &class_pulls_[row * classes], scale = weight(row) * per_pull;
          for (Index label = 0; label < classes; ++label) {
            // A pull's size is the class's probability, or 1 less that.
            fixed[label] += static_cast<Fixed>(own[label] * scale);
            fixed[classes + label] +=
                static_cast<Fixed>(std::abs(own[label]) * (1 - std::abs(own[label])) * scale);
          }
        }
      }
    });
    std::ranges::copy(sums, all.begin() + place * 2 * classes);
  });
  peers_.add(all);
  std::vector<double> sums(all.size());
  std::ranges::transform(all, sums.begin(),
                         [&](Fixed sum) { return static_cast<double>(sum) * units_.pull; });
  return sums;
}

}  // namespace splitwood
