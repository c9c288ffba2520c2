// The gradients and hessians of the built-in losses. splitwood.learn.ensemble.losses has the rest of each.
// Throughout core/boosting/ gradients are stored negated, so that a Newton step is their sum over the
// hessians'.
#pragma once

#include "common/common.hpp"

namespace splitwood {

// With `given`, the caller supplies the gradients and hessians of each round.
enum class LossKind { given, squared, quantile, huber, poisson, binary, multiclass };

struct Loss {
  LossKind kind = LossKind::squared;
  double quantile = 0.5;  // for Huber's, the share of the residuals that lie within the knee
  Index scores = 1;       // per row: one, or one for each of more than two classes
  double delta = infinity;

  // These have no curvature to speak of, so a leaf's value comes from its residuals.
  bool renews_leaves() const { return kind == LossKind::quantile || kind == LossKind::huber; }

  // `gradients` and `row_scores` are rows x scores. With several scores, the curvature is one figure for all.
  // Huber's knee moves from round to round, so its `losses` are the absolute errors.
  void derive(const double* targets, const double* row_scores, Index rows, double* gradients,
              double* hessians, double* losses) const;
};

}  // namespace splitwood
