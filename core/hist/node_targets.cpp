#include "hist/node_targets.hpp"

namespace splitwood {

void NodeTargets::summarise(const std::int32_t* rows, const Sample* samples, double* value) {
  const double loss = targets_.classes > 0 ? summarise_classes(rows, samples, value)
                                           : summarise_numbers(rows, samples, value);
  sums.node.loss = loss / static_cast<double>(targets_.outputs);
}

double NodeTargets::summarise_classes(const std::int32_t* rows, const Sample* samples, double* shares) {
  const Index size = sums.node.size(), width = targets_.width();
  double weight = 0;
  if (width == 2 && targets_.outputs == 1) {
    double first = 0, second = 0;
    for (const Sample sample : std::span(samples, size)) {
      first += sample.weight * (1 - sample.target);
      second += sample.weight * sample.target;
    }
    shares[0] = first;
    shares[1] = second;
    weight = first + second;
  } else {
    std::fill_n(shares, width, 0.0);
    for (Index place = 0; place < size; ++place) {
      weight += samples[place].weight;
      for (Index output = 0; output < targets_.outputs; ++output) {
        const auto label = static_cast<Index>(target(rows, samples, place, output));
        shares[output * targets_.classes + label] += samples[place].weight;
      }
    }
  }
  sums.node.weight = weight;
  return criterion_.class_loss(std::span(shares, width), weight);
}

double NodeTargets::summarise_numbers(const std::int32_t* rows, const Sample* samples, double* means) {
  double loss = 0;
  criterion_.visit([&]<class Policy>(Policy) {
    if constexpr (!Policy::traits.for_classes) {
      for (Index output = 0; output < targets_.outputs; ++output) {
        const MeanSummary summary = summarise_mean<Policy>(
            sums.node.size(), [=](Index place) { return samples[place].weight; },
            [&](Index place) { return target(rows, samples, place, output); });
        sums.node.weight = summary.weight;
        means[output] = summary.mean();
        loss += summary.loss;
      }
    }
  });
  return std::max(loss, 0.0);
}

void NodeTargets::lay_out(const std::int32_t* rows, const Sample* samples, const double* value,
                          const Moments* moments) {
  ensure_size(row_stats_, sums.node.size());
  if (moments) {
    quantize_ = Quantizer(criterion_.centres
                              ? std::sqrt(moments->weight) * std::sqrt(moments->spread)
                              : moments->weight * std::accumulate(value, value + targets_.outputs, 0.0));
  }
  sums.scale = 1 / static_cast<double>(targets_.outputs);
  sums.centre = 0;
  if (targets_.classes > 0) {
    lay_out_classes(rows, samples, value);
  } else {
    lay_out_numbers(rows, samples, value);
  }
  sums.total[0] = sums.node.weight;
  sums.total[width() + 1] = static_cast<double>(sums.node.size());
  if (measures_errors_) measure_errors(rows, samples, value, moments);
}

template <class Read>
void NodeTargets::lay_out_single(const Sample* samples, Read centred) {
  RowStats* const row_stats = row_stats_.data();
  const Quantizer quantize = quantize_;
  double total = 0;
  for (Index place = 0, size = sums.node.size(); place < size; ++place) {
    const double sum = quantize(samples[place].weight * centred(samples[place].target));
    row_stats[place] = {samples[place].weight, sum};
    total += sum;
  }
  shape_ = Shape::single;
  sums.total.resize(4);
  sums.total[1] = total;
}

// Only the classes that the node holds get a sum, so that deep nodes don't pay for the others.
void NodeTargets::lay_out_classes(const std::int32_t* rows, const Sample* samples, const double* shares) {
  const Index size = sums.node.size(), outputs = targets_.outputs;
  std::int32_t* const label_of_class = ensure_size(label_of_class_, targets_.width());
  std::int32_t present = 0;
  Index last = 0;
  for (Index label = 0; label < targets_.width(); ++label) {
    // A weight can be too light to show in a share. Such a row joins a neighbouring class.
    label_of_class[label] = shares[label] > 0 ? present++ : std::max(present - 1, 0);
    if (shares[label] > 0) last = label;
  }
  if (present == 2 && outputs == 1 && criterion_.is_quadratic) {
    // Two-class Gini is twice the squared error of either class's indicator.
    sums.scale = 2;
    sums.centre = shares[last];
    return lay_out_single(samples, [second = static_cast<double>(last), share = shares[last]](double label) {
      return (label == second ? 1.0 : 0.0) - share;
    });
  }
  shape_ = Shape::labels;
  sums.total.assign(present + 3, 0);
  std::int32_t* const labels = ensure_size(labels_, size * outputs);
  for (Index place = 0; place < size; ++place) {
    row_stats_[place] = {samples[place].weight, 0};
    for (Index output = 0; output < outputs; ++output) {
      const Index label =
          output * targets_.classes + static_cast<Index>(target(rows, samples, place, output));
      sums.total[1 + (labels[place * outputs + output] = label_of_class[label])] += samples[place].weight;
    }
  }
}

void NodeTargets::lay_out_numbers(const std::int32_t* rows, const Sample* samples, const double* means) {
  const Index size = sums.node.size(), outputs = targets_.outputs;
  const auto centre_of = [&](Index output) { return criterion_.centres ? means[output] : 0; };
  if (outputs == 1) {
    sums.centre = centre_of(0);
    return lay_out_single(samples, [centre = sums.centre](double value) { return value - centre; });
  }
  shape_ = Shape::outputs;
  sums.total.assign(outputs + 3, 0);
  double* const by_output = ensure_size(by_output_, size * outputs);
  for (Index place = 0; place < size; ++place) {
    row_stats_[place] = {samples[place].weight, 0};
    for (Index output = 0; output < outputs; ++output) {
      sums.total[1 + output] += by_output[place * outputs + output] =
          quantize_(samples[place].weight * (target(rows, samples, place, output) - centre_of(output)));
    }
  }
}

// Also sets the node's chance gain. Both match what Scanner::summarise finds.
void NodeTargets::measure_errors(const std::int32_t* rows, const Sample* samples, const double* value,
                                 const Moments* moments) {
  Node& node = sums.node;
  double* const errors = ensure_size(relative_errors_, node.size());
  const double squared_length = targets_.squared_length(value), per_weight = 1 / node.weight;
  double total = 0, squared_shares = 0;
  for (Index place = 0; place < node.size(); ++place) {
    const double weight = samples[place].weight, share = weight * per_weight;
    const double* const row = targets_.outputs == 1 ? &samples[place].target : targets_.of_row(rows[place]);
    total += errors[place] = weight * targets_.squared_distance(row, value, squared_length);
    squared_shares += share * share;
  }
  if (moments) {
    total = moments->spread;
    squared_shares = moments->squared_weights * per_weight * per_weight;
  }
  const Quantizer quantize = moments ? Quantizer(node.weight) : Quantizer();
  const double scale = total > 0 ? node.weight / total : 0;
  for (Index place = 0; place < node.size(); ++place) errors[place] = quantize(errors[place] * scale);

  const double variance = criterion_.chance_variance(node.loss * per_weight, total * per_weight,
                                                     std::span(value, targets_.width()));
  node.chance_gain = variance * node.weight * squared_shares;
}

}  // namespace splitwood
