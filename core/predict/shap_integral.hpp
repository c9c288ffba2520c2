// The SHAP values of a part of a tree, in time linear in its depth.
//
// On the way to a leaf, a column lets through a share `known` of the row if it is known, and a share
// `unknown` of the training weight if not. With factor(t) = unknown + (known - unknown) t, its Shapley value
// is the leaf's value times the integral from 0 to 1 of (known - unknown) x the other columns' factors. That
// is a polynomial, which a few Gauss-Legendre points integrate exactly, and the products at those points
// pass down and up the tree once (as in Yu and others, 2022).
#pragma once

#include "predict/shap_part.hpp"

namespace splitwood::shap {

inline constexpr Index lanes = 16;
struct alignas(64) Lanes : std::array<double, lanes> {};  // a number for each of a few rows

// A point within (0, 1).
struct Point {
  double t, weight;
};

inline double factor(double known, double unknown, double t) { return unknown * (1 - t) + known * t; }

// Holds scratch space, so each thread needs its own.
class Integrator {
 public:
  // Sums over `points`, as if the part lacked its first `skipped` edges. `known` is by edge.
  void integrate(const Part& part, Index skipped, const Lanes* known, std::span<const Point> points);

  // Returns the SHAP values, by column and then output.
  const Lanes* values() const { return values_.data(); }
  // Returns, by point and then output, the sum over the leaves of value x every column's factor.
  const Lanes* totals() const { return below_.data() + top_; }

 private:
  class Pass;

  // The last three are by depth, and then by point.
  std::vector<Lanes> values_;
  std::vector<Lanes> inverses_, products_;  // of the edge's factor; of each column's latest
  std::vector<Lanes> below_;                // the sum over the leaves below of value x product
  Index top_ = 0;
};

}  // namespace splitwood::shap
