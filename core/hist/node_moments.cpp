#include "hist/node_moments.hpp"

#include "common/parallel.hpp"

namespace splitwood {
namespace {

// What is left of a constant target's squares is rounding, and below this share of them.
constexpr double least_spread = 1e-12;

struct Batch {
  std::span<const NodeShare> nodes;
  const Targets& targets;
  const Criterion& criterion;
  const Communicator& comm;
  int threads;
  double* values;
  std::vector<Moments> moments = std::vector<Moments>(nodes.size());

  // Nodes x width: the sums over all peers of what add(node, its sums) adds.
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

  void weigh();
  template <class Policy>
  void measure_numbers();
};

// For classes, this is all there is to do.
void Batch::weigh() {
  const Index classes = targets.classes, width = targets.width();
  const auto all = sum_by_node<double>(1 + width, [&](Index node, double* sums) {
    sums[0] = static_cast<double>(nodes[node].rows.size());
    for_each_target(node, [&](Index output, double weight, double target) {
      sums[1 + (classes > 0 ? output * classes + static_cast<Index>(target) : output)] += weight;
    });
  });
  const auto squares = sum_by_node<ExactSum>(targets.weights != nullptr, [&](Index node, ExactSum* sum) {
    for (const Sample sample : std::span(nodes[node].samples, targets.weights ? nodes[node].rows.size() : 0))
      sum->add(sample.weight * sample.weight);
  });
  for (Index node = 0; node < std::ssize(nodes); ++node) {
    const double* const sums = &all[node * (1 + width)];
    Moments& own = moments[node];
    own.rows = static_cast<Index>(sums[0]);
    own.weight = std::accumulate(sums + 1, sums + 1 + std::max<Index>(classes, 1), 0.0);
    own.squared_weights = targets.weights ? squares[node].value() : sums[0];
    for (Index label = 0; classes > 0 && label < width; ++label) {
      const double share = values[node * width + label] = sums[1 + label] / own.weight;
      own.spread += own.weight * share * (1 - share);
    }
    if (classes > 0) own.loss = own.weight * criterion.impurity(std::span(values + node * width, width));
  }
}

// The corrected two-pass algorithm (Chan, Golub and LeVeque, 1983).
template <class Policy>
void Batch::measure_numbers() {
  const Index outputs = targets.outputs, parts = Policy::traits.is_quadratic ? 2 : 3;
  const auto totals = sum_by_node<ExactSum>(outputs, [&](Index node, ExactSum* sums) {
    for_each_target(node,
                    [&](Index output, double weight, double target) { sums[output].add(weight * target); });
  });
  for (Index place = 0; place < std::ssize(totals); ++place)
    values[place] = totals[place].value() / moments[place / outputs].weight;

  const auto all = sum_by_node<ExactSum>(outputs * parts, [&](Index node, ExactSum* sums) {
    for_each_target(node, [&](Index output, double weight, double target) {
      const double mean = values[node * outputs + output], deviation = target - mean;
      sums[output * parts].add(weight * deviation);
      sums[output * parts + 1].add(weight * deviation * deviation);
      if (parts == 3) sums[output * parts + 2].add(Policy::row_loss(weight, target, mean, deviation));
    });
  });
  for (Index place = 0; place < std::ssize(totals); ++place) {
    Moments& own = moments[place / outputs];
    const double shift = all[place * parts].value() / own.weight, squares = all[place * parts + 1].value();
    const double spread = squares - shift * shift * own.weight;
    values[place] += shift;
    own.spread += squares;
    if (spread > least_spread * squares)
      own.loss += parts == 3 ? std::max(all[place * 3 + 2].value(), 0.0) : spread;
  }
}

}  // namespace

std::vector<Moments> measure_nodes(std::span<const NodeShare> nodes, const Targets& targets,
                                   const Criterion& criterion, const Communicator& comm, int threads,
                                   double* values) {
  Batch batch{nodes, targets, criterion, comm, threads, values};
  batch.weigh();
  criterion.visit([&]<class Policy>(Policy) {
    if constexpr (!Policy::traits.for_classes) batch.measure_numbers<Policy>();
  });
  for (Moments& own : batch.moments) own.loss /= static_cast<double>(targets.outputs);
  return std::move(batch.moments);
}

}  // namespace splitwood
