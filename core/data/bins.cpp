// Quantiles alone would merge a skewed column's tail, where few rows differ most, and would bury a rare
// value among its neighbours. So each boundary between two values gets a mass, which is the sum of four
// terms, and the edges are the quantiles of that mass.
#include "data/bins.hpp"

#include "common/simd.hpp"
#include "data/threshold.hpp"
#include "data/threshold_ranks.hpp"

namespace splitwood {
namespace {

// The terms' weights: for equal row counts, for geometric steps into the tails, for equal widths, for spikes.
constexpr double by_rows = 0.7, by_tails = 0.15, by_width = 0.15, by_spikes = 0.15;
// A spike is a value that repeats this many times as often as either neighbour.
constexpr double spike_ratio = 5;
constexpr Index block_rows = 1024;

struct Distinct {
  const Column& sorted;
  const std::int64_t* counts;
  RowVector<std::int32_t> starts;  // where each value starts in `sorted`, and then where the missing ones do

  Index size() const { return std::ssize(starts) - 1; }
  double value(Index i) const { return sorted.stored(starts[i]); }
  double rows(Index i) const {
    return counts ? std::accumulate(counts + starts[i], counts + starts[i + 1], 0.0)
                  : starts[i + 1] - starts[i];
  }
  bool is_spike(Index i) const {
    return rows(i) >= spike_ratio &&
           rows(i) >= spike_ratio * std::max(i > 0 ? rows(i - 1) : 0, i + 1 < size() ? rows(i + 1) : 0);
  }
};

RowVector<float> measure_masses(const Distinct& values) {
  const Index boundaries = values.size() - 1;
  double rows = values.counts ? 0 : values.starts.back();
  for (Index i = 0; values.counts && i <= boundaries; ++i) rows += values.rows(i);
  // Quarters, so that the range of two huge values can't overflow.
  const double range = values.value(boundaries - std::isinf(values.value(boundaries))) / 4 -
                       values.value(std::isinf(values.value(0))) / 4;
  const double per_row = by_rows / (2 * rows), per_tail = by_tails * rows / (2 * std::log(rows) + 1);
  RowVector<float> masses(boundaries);
  std::vector<Index> spikes;
  double so_far = 0;
  // In blocks, so that the divisions can be vectorised.
  for (Index begin = 0; begin < boundaries; begin += block_rows) {
    const Index count = std::min(block_rows, boundaries - begin);
    double quarters[block_rows + 1], own[block_rows + 1], below[block_rows];
    for (Index i = 0; i <= count; ++i) {
      quarters[i] = values.value(begin + i) / 4;
      own[i] = values.rows(begin + i);
    }
    for (Index i = 0; i < count; ++i) {
      below[i] = values.counts ? so_far += own[i] : values.starts[begin + i + 1];
      if (own[i] + own[i + 1] > spike_ratio && (values.is_spike(begin + i) || values.is_spike(begin + i + 1)))
        spikes.push_back(begin + i);
    }
    vectorised([&, output = masses.data() + begin] {
      for (Index i = 0; i < count; ++i) {
        // The step to infinity counts as the whole of the finite range.
        const double step = quarters[i + 1] - quarters[i], share = step / (range > 0 ? range : infinity);
        output[i] =
            static_cast<float>(per_row * (own[i] + own[i + 1]) + per_tail / (below[i] * (rows - below[i])) +
                               by_width * (step == infinity ? 1 : share));
      }
    });
  }
  for (const Index i : spikes)
    masses[i] += static_cast<float>(by_spikes / static_cast<double>(spikes.size()));
  return masses;
}

// Returns the mass per edge. No boundary can take two edges, so its mass beyond that goes to the others.
double find_mass_per_edge(std::span<const float> masses, Index edges) {
  double per_edge = infinity;
  for (Index capped = -1;;) {
    const auto [above, rest] = vectorised([=] {
      return std::pair(
          std::ranges::count_if(masses, [=](double mass) { return mass > per_edge; }),
          sum_of(std::ssize(masses), [=](Index i) { return masses[i] > per_edge ? 0.0 : masses[i]; }));
    });
    if (above <= capped || above >= edges) return per_edge;
    capped = above;
    per_edge = rest / static_cast<double>(edges - above);
  }
}

}  // namespace

Bins choose_bins(const Column& sorted, Index size, const std::int64_t* counts, Index most_bins) {
  require(most_bins >= 2 && size <= most_rows, "a column needs at least two bins");
  while (size > 0 && std::isnan(sorted.stored(size - 1))) --size;
  Distinct values{sorted, counts, RowVector<std::int32_t>(size + 1)};
  Index count = 0;
  double previous = -infinity;
  for (Index place = 0; place < size; ++place) {
    const double value = sorted.stored(place);
    require(value >= previous, "the values must be sorted");
    values.starts[count] = static_cast<std::int32_t>(place);
    count += place == 0 || value > previous;
    previous = value;
  }
  values.starts[count] = static_cast<std::int32_t>(size);
  values.starts.resize(count + 1);
  if (count == 0) return {{}, {0}, {0}};

  Bins bins{{}, {values.value(0)}, {}};
  const auto cut_after = [&](Index i) {
    bins.highest.push_back(values.value(i));
    bins.lowest.push_back(values.value(i + 1));
    bins.edges.push_back(
        threshold_between(values.value(i), values.value(i + 1), sorted.kind, sorted.single_precision));
  };
  if (count <= most_bins) {
    for (Index i = 0; i + 1 < count; ++i) cut_after(i);
  } else {
    const RowVector<float> masses = measure_masses(values);
    const double per_edge = find_mass_per_edge(masses, most_bins - 1);
    double saved = per_edge / 2;
    for (Index i = 0; i + 1 < count && bins.size() < most_bins; ++i) {
      saved += std::min<double>(masses[i], per_edge);
      if (saved < per_edge) continue;
      saved -= per_edge;
      cut_after(i);
    }
  }
  bins.highest.push_back(values.value(count - 1));
  return bins;
}

void widen_bins(Bins& bins, const Column& values, Index size) {
  const ThresholdRanks ranks(bins.edges);
  double *const lowest = bins.lowest.data(), *const highest = bins.highest.data();
  double block[block_rows];
  std::uint32_t codes[block_rows];
  for (Index begin = 0; begin < size; begin += block_rows) {
    const Index count = std::min(block_rows, size - begin);
    values.read(begin, count, block);
    ranks.count_below(block, count, codes);
    for (Index i = 0; i < count; ++i) {
      if (block[i] < lowest[codes[i]]) [[unlikely]]
        lowest[codes[i]] = block[i];
      if (block[i] > highest[codes[i]]) [[unlikely]]
        highest[codes[i]] = block[i];
    }
  }
}

}  // namespace splitwood
