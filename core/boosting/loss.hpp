// The gradients and hessians of the built-in losses. splitwood.learn.boosting.losses has the rest of each.
// Throughout core/boosting/ gradients are stored negated, so a Newton step is their sum over the hessian sum.
#pragma once

#include "common/common.hpp"

namespace splitwood {

// With `custom`, the caller supplies the gradients and hessians of each round.
enum class LossKind { custom, squared, quantile, huber, poisson, binary, multiclass };

struct Loss {
  LossKind kind = LossKind::squared;
  double quantile = 0.5;  // for Huber's loss, the share of the residuals that lie within `delta`
  Index scores = 1;       // per row: one, or one for each of more than two classes
  double delta = infinity;

  // These have no useful hessian, so a leaf's value comes from its residuals.
  bool refits_leaves() const { return kind == LossKind::quantile || kind == LossKind::huber; }

  // `negative_gradients` and `row_scores` are rows x scores. Several scores share one hessian. Huber's delta
  // moves from round to round, so its `losses` are the absolute errors.
  void evaluate(const double* targets, const double* row_scores, Index rows, double* negative_gradients,
                double* hessians, double* losses) const;
};

}  // namespace splitwood
