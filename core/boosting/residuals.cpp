#include "boosting/residuals.hpp"

#include "common/parallel.hpp"

namespace splitwood {
namespace {

double weight_of(std::span<const Residual> residuals) {
  double weight = 0;
  for (const Residual& residual : residuals) weight += residual.weight;
  return weight;
}

// Selection, in linear time.
double select(std::span<Residual> residuals, double share) {
  if (residuals.empty()) return 0;
  for (double goal = share * weight_of(residuals); residuals.size() > 1;) {
    const std::size_t half = residuals.size() / 2;
    std::ranges::nth_element(residuals, residuals.begin() + half, {}, &Residual::value);
    const double below = weight_of(residuals.first(half));
    residuals = below >= goal ? residuals.first(half) : residuals.subspan(half);
    if (below < goal) goal -= below;
  }
  return residuals[0].value + 0.0;
}

// Keys sort as their values do.
constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63;
std::uint64_t key_of(double value) { return ordered_bits<std::uint64_t>(value); }

double value_of(std::uint64_t key) { return std::bit_cast<double>(key & sign_bit ? key ^ sign_bit : ~key); }

// A radix select, which needs only sums from the other workers: each allreduce settles a byte of the answers.
std::vector<double> select_by_bytes(ResidualLists lists, double share, const Communicator& comm,
                                    int threads) {
  constexpr Index bytes = 256;
  const Index count = std::ssize(lists);
  std::vector<std::span<Residual>> running(lists.begin(), lists.end());
  std::vector<std::uint64_t> keys(count);
  std::vector<double> goals(count), weights;
  for (int shift = 56; shift >= 0; shift -= 8) {
    weights.assign(count * bytes, 0);
    parallel_for(count, threads, [&](Index list, int) {
      const auto others = std::ranges::partition(running[list], [&](const Residual& residual) {
        return key_of(residual.value) >> shift >> 8 == keys[list];
      });
      running[list] = running[list].first(running[list].size() - others.size());
      for (const Residual& residual : running[list])
        weights[list * bytes + (key_of(residual.value) >> shift) % bytes] += residual.weight;
    });
    comm.allreduce(weights);
    for (Index list = 0; list < count; ++list) {
      const double* const own = &weights[list * bytes];
      if (shift == 56) goals[list] = share * std::accumulate(own, own + bytes, 0.0);
      Index byte = 0;
      for (; byte < bytes - 1 && own[byte] < goals[list]; ++byte) goals[list] -= own[byte];
      keys[list] = keys[list] << 8 | byte;
    }
  }
  for (Index list = 0; list < count; ++list) goals[list] = goals[list] > 0 ? value_of(keys[list]) : 0;
  return goals;
}

}  // namespace

std::vector<double> weighted_quantiles(ResidualLists lists, double share, const Communicator& comm,
                                       int threads) {
  if (!comm.is_single()) return select_by_bytes(lists, share, comm, threads);
  std::vector<double> found(lists.size());
  parallel_for(std::ssize(lists), threads,
               [&](Index list, int) { found[list] = select(lists[list], share); });
  return found;
}

std::vector<double> huber_centres(ResidualLists lists, double delta, const Communicator& comm, int threads) {
  std::vector<double> centres = weighted_quantiles(lists, 0.5, comm, threads), weights(lists.size());
  if (!(delta > 0)) return centres;
  std::ranges::transform(lists, weights.begin(), weight_of);
  comm.allreduce(weights);
  std::vector<std::int64_t> steps(lists.size());
  parallel_for(std::ssize(lists), threads, [&](Index list, int) {
    std::int64_t step = 0;
    for (const auto [value, weight] : lists[list])
      step += static_cast<std::int64_t>(std::clamp((value - centres[list]) / delta, -1.0, 1.0) * weight /
                                        weights[list] * 0x1p61);
    steps[list] = step;
  });
  comm.allreduce(steps);
  for (std::size_t list = 0; list < lists.size(); ++list)
    centres[list] += delta * static_cast<double>(steps[list]) * 0x1p-61;
  return centres;
}

}  // namespace splitwood
