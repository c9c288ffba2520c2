#include "boosting/loss.hpp"

#include "common/exponential.hpp"
#include "common/simd.hpp"

namespace splitwood {
namespace {

struct Derivatives {
  double negative_gradient, hessian, loss;
};

template <class Derive>
void evaluate_each(const double* targets, const double* scores, Index rows,
                   double* __restrict negative_gradients, double* __restrict hessians,
                   double* __restrict losses, Derive evaluate) {
  vectorised([=] {
    for (Index row = 0; row < rows; ++row) {
      const Derivatives derived = evaluate(targets[row], scores[row]);
      negative_gradients[row] = derived.negative_gradient;
      hessians[row] = derived.hessian;
      losses[row] = derived.loss;
    }
  });
}

// In one loop the steps would form a chain too long for the processor to overlap with the next rows'.
void evaluate_logistic(const double* labels, const double* scores, Index rows,
                       double* __restrict negative_gradients, double* __restrict hessians,
                       double* __restrict losses) {
  for (Index row = 0; row < rows; ++row) hessians[row] = quick_exp(-std::abs(scores[row]));
  for (Index row = 0; row < rows; ++row) losses[row] = quick_log(1 + hessians[row]);
  for (Index row = 0; row < rows; ++row) {
    const double sign = 2 * labels[row] - 1, margin = sign * scores[row], odds = hessians[row];
    const double likelier = 1 / (1 + odds);
    negative_gradients[row] = sign * (margin < 0 ? likelier : odds * likelier);
    hessians[row] = odds * likelier * likelier;
    losses[row] -= margin < 0 ? margin : 0;
  }
}

// The power is between 1 and 2. As above, the slow steps have loops of their own.
void evaluate_tweedie(const double* amounts, const double* scores, Index rows, double power,
                      double* __restrict negative_gradients, double* __restrict hessians,
                      double* __restrict losses) {
  const double below = power - 1, above = 2 - power;
  const auto bounded = [](double score) { return score < -100 ? -100 : score > 100 ? 100 : score; };
  for (Index row = 0; row < rows; ++row) negative_gradients[row] = quick_exp(-below * bounded(scores[row]));
  for (Index row = 0; row < rows; ++row) hessians[row] = quick_exp(above * bounded(scores[row]));
  for (Index row = 0; row < rows; ++row) losses[row] = quick_log(amounts[row] + 1e-300);
  for (Index row = 0; row < rows; ++row) losses[row] = quick_exp(above * losses[row]);
  const double per_below = 2 / below, per_above = 2 / above, per_both = 2 / (below * above);
  for (Index row = 0; row < rows; ++row) {
    const double observed = amounts[row] * negative_gradients[row], expected = hessians[row];
    negative_gradients[row] = observed - expected;
    hessians[row] = below * observed + above * expected;
    losses[row] =
        observed * per_below + expected * per_above - (amounts[row] > 0 ? losses[row] : 0) * per_both;
  }
}

void evaluate_softmax(const double* targets, const double* scores, Index rows, Index classes,
                      double* negative_gradients, double* hessians, double* losses) {
  for (Index row = 0; row < rows; ++row) {
    const double* const own = scores + row * classes;
    double highest = own[0];
    for (Index label = 1; label < classes; ++label) highest = own[label] > highest ? own[label] : highest;
    for (Index label = 0; label < classes; ++label)
      negative_gradients[row * classes + label] = own[label] - highest;
    losses[row] = highest - own[static_cast<Index>(targets[row])];
  }
  for (Index i = 0; i < rows * classes; ++i) negative_gradients[i] = quick_exp(negative_gradients[i]);
  for (Index row = 0; row < rows; ++row) {
    double* const own = negative_gradients + row * classes;
    double total = 0, squares = 0;
    for (Index label = 0; label < classes; ++label) {
      total += own[label];
      squares += own[label] * own[label];
    }
    const double share = 1 / total;
    for (Index label = 0; label < classes; ++label) own[label] *= -share;
    own[static_cast<Index>(targets[row])] += 1;
    // Where only two classes are in doubt, this is the two-class hessian.
    hessians[row] = std::max(1 - squares * share * share, 0.0) / 2;
    losses[row] += quick_log(total);
  }
}

}  // namespace

void Loss::check(const Targets& targets) const {
  const bool has_a_score_per_class =
      kind == LossKind::multiclass || (kind == LossKind::custom && scores > targets.outputs);
  require(scores > 0 && scores == (has_a_score_per_class ? targets.classes : targets.outputs) &&
              (targets.outputs == 1 || (targets.classes == 0 && kind != LossKind::binary)) &&
              std::ssize(parameters) == targets.outputs,
          "the loss doesn't suit the targets");
}

void Loss::evaluate(Index output, const double* targets, const double* row_scores, Index rows,
                    double* negative_gradients, double* hessians, double* losses) const {
  const auto each = [&](auto evaluate_row) {
    evaluate_each(targets, row_scores, rows, negative_gradients, hessians, losses, evaluate_row);
  };
  switch (kind) {
    case LossKind::custom:
      throw std::invalid_argument("this booster must be given its gradients");
    case LossKind::squared:
      return each([](double target, double score) {
        return Derivatives{target - score, 1, (target - score) * (target - score)};
      });
    case LossKind::quantile:
      return each([share = parameters[output]](double target, double score) {
        const double negative_gradient = target > score ? share : target < score ? share - 1 : 0;
        return Derivatives{negative_gradient, 1, negative_gradient * (target - score)};
      });
    case LossKind::huber:
      return each([limit = deltas[output]](double target, double score) {
        const double residual = target - score;
        const double clipped = residual > limit ? limit : residual < -limit ? -limit : residual;
        return Derivatives{clipped, 1, std::abs(residual)};
      });
    case LossKind::poisson:
      return each([](double count, double score) {
        const double rate = quick_exp(score < 100 ? score : 100);
        return Derivatives{count - rate, rate, 2 * (count * (quick_log(count + 1e-300) - score - 1) + rate)};
      });
    case LossKind::gamma:
      return each([](double amount, double score) {
        const double ratio = amount * quick_exp(score > -100 ? -score : 100);
        return Derivatives{ratio - 1, ratio, 2 * (ratio - 1 - quick_log(ratio + 1e-300))};
      });
    case LossKind::tweedie:
      return vectorised([&] {
        evaluate_tweedie(targets, row_scores, rows, parameters[output], negative_gradients, hessians, losses);
      });
    case LossKind::binary:
      return vectorised(
          [&] { evaluate_logistic(targets, row_scores, rows, negative_gradients, hessians, losses); });
    case LossKind::multiclass:
      return vectorised(
          [&] { evaluate_softmax(targets, row_scores, rows, scores, negative_gradients, hessians, losses); });
  }
}

}  // namespace splitwood
