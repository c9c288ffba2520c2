// The gradients and hessians of the built-in losses. splitwood.learn.boosting.losses has the rest of each.
// Throughout core/boosting/ gradients are stored negated, so a Newton step is their sum over the hessian sum.
#pragma once

#include "data/targets.hpp"

namespace splitwood {

// With `custom`, the caller supplies the gradients and hessians of each round.
enum class LossKind { custom, squared, quantile, huber, poisson, binary, multiclass, gamma, tweedie };

struct Loss {
  LossKind kind = LossKind::squared;
  Index scores = 1;  // per row: one for each target, or for each of more than two classes
  // By target: the quantile, Tweedie's power, or for Huber's loss the share of residuals within its delta.
  std::vector<double> parameters;
  std::vector<double> deltas = {};

  // Throws unless the loss has the scores and the parameters that these targets need.
  void check(const Targets& targets) const;

  // These have no useful hessian, so a leaf's value comes from its residuals.
  bool refits_leaves() const { return kind == LossKind::quantile || kind == LossKind::huber; }

  // Evaluates one target. Under the softmax, `negative_gradients` and `row_scores` are rows x scores, and
  // the scores share one hessian. Huber's delta moves from round to round, so its `losses` are the absolute
  // errors.
  void evaluate(Index output, const double* targets, const double* row_scores, Index rows,
                double* negative_gradients, double* hessians, double* losses) const;
};

}  // namespace splitwood
