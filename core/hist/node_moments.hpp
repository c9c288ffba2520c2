// Summarises nodes from exact sums, so that it doesn't matter which worker holds a row.
#pragma once

#include "common/communicator.hpp"
#include "common/parallel.hpp"
#include "hist/node_targets.hpp"

namespace splitwood {

// The rows of a node that this worker holds. Their weights must be on a Quantizer.
struct LocalRows {
  std::span<const std::int32_t> rows;
  const Sample* samples;
};

// A variance below this share of the sum of squares is rounding, so the target counts as constant.
inline constexpr double least_spread = 1e-12;

struct MomentBatch {
  std::span<const LocalRows> nodes;
  const Targets& targets;
  const Criterion& criterion;
  const Communicator& comm;
  int threads;
  double* values;
  std::vector<Moments> moments = std::vector<Moments>(nodes.size());

  // Returns nodes x width: the sums over all workers of what add(node, its sums) adds.
  template <class Sum, class Add>
  std::vector<Sum> sum_by_node(Index width, Add add) const {
    std::vector<Sum> all(nodes.size() * width);
    parallel_for(std::ssize(nodes), threads, [&](Index node, int) {
      std::vector<Sum> own(width);  // apart, so that threads share no cache line
      add(node, own.data());
      std::ranges::copy(own, all.begin() + node * width);
    });
    comm.allreduce(std::span(all));
    return all;
  }

  // Calls visit(output, weight, target).
  template <class Visit>
  void for_each_target(Index node, Visit visit) const {
    const auto [rows, samples] = nodes[node];
    for (const Sample sample : std::span(samples, rows.size())) visit(0, sample.weight, sample.target);
    for (Index output = 1; output < targets.outputs; ++output) {
      for (Index place = 0; place < std::ssize(rows); ++place)
        visit(output, samples[place].weight, targets.of_row(rows[place])[output]);
    }
  }

  // Finds the nodes' rows and weights. For classes, that gives their values and losses too.
  void weigh() {
    const Index classes = targets.classes, width = targets.width();
    const auto all = sum_by_node<double>(1 + width, [&](Index node, double* sums) {
      sums[0] = static_cast<double>(nodes[node].rows.size());
      for_each_target(node, [&](Index output, double weight, double target) {
        sums[1 + (classes > 0 ? output * classes + static_cast<Index>(target) : output)] += weight;
      });
    });
    const auto squares = sum_by_node<ExactSum>(targets.weights != nullptr, [&](Index node, ExactSum* sum) {
      for (const Sample sample :
           std::span(nodes[node].samples, targets.weights ? nodes[node].rows.size() : 0))
        sum->add(sample.weight * sample.weight);
    });
    for (Index node = 0; node < std::ssize(nodes); ++node) {
      const double* const sums = &all[node * (1 + width)];
      Moments& own = moments[node];
      own.rows = static_cast<Index>(sums[0]);
      own.weight = std::accumulate(sums + 1, sums + 1 + std::max<Index>(classes, 1), 0.0);
      own.squared_weights = targets.weights ? squares[node].value() : sums[0];
      if (classes == 0) continue;
      const std::span shares(values + node * width, width);
      std::copy_n(sums + 1, width, shares.begin());
      own.loss = criterion.class_loss(shares, own.weight);
      for (const double share : shares) own.spread += own.weight * share * (1 - share);
    }
  }

  // The corrected two-pass algorithm (Chan, Golub and LeVeque, 1983).
  template <class Policy>
  void measure_numbers() {
    const Index outputs = targets.outputs, n_sums = Policy::traits.is_quadratic ? 2 : 3;
    const auto totals = sum_by_node<ExactSum>(outputs, [&](Index node, ExactSum* sums) {
      for_each_target(node,
                      [&](Index output, double weight, double target) { sums[output].add(weight * target); });
    });
    for (Index place = 0; place < std::ssize(totals); ++place)
      values[place] = totals[place].value() / moments[place / outputs].weight;

    const auto all = sum_by_node<ExactSum>(outputs * n_sums, [&](Index node, ExactSum* sums) {
      for_each_target(node, [&](Index output, double weight, double target) {
        const double mean = values[node * outputs + output], deviation = target - mean;
        sums[output * n_sums].add(weight * deviation);
        sums[output * n_sums + 1].add(weight * deviation * deviation);
        if (n_sums == 3) sums[output * n_sums + 2].add(Policy::row_loss(weight, target, mean, deviation));
      });
    });
    for (Index place = 0; place < std::ssize(totals); ++place) {
      Moments& own = moments[place / outputs];
      const double shift = all[place * n_sums].value() / own.weight,
                   squares = all[place * n_sums + 1].value();
      const double spread = squares - shift * shift * own.weight;
      values[place] += shift;
      own.spread += squares;
      if (spread > least_spread * squares)
        own.loss += n_sums == 3 ? std::max(all[place * 3 + 2].value(), 0.0) : spread;
    }
  }
};

// Returns the nodes' moments, and writes their `values`, which are nodes x width.
inline std::vector<Moments> measure_nodes(std::span<const LocalRows> nodes, const Targets& targets,
                                          const Criterion& criterion, const Communicator& comm, int threads,
                                          double* values) {
  MomentBatch batch{nodes, targets, criterion, comm, threads, values};
  batch.weigh();
  criterion.visit([&]<class Policy>(Policy) {
    if constexpr (!Policy::traits.for_classes) batch.measure_numbers<Policy>();
  });
  for (Moments& own : batch.moments) own.loss /= static_cast<double>(targets.outputs);
  return std::move(batch.moments);
}

}  // namespace splitwood
