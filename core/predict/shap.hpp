// Exact path-dependent TreeSHAP (Lundberg and others, 2020), in time linear in the depth.
//
// On the way to a leaf, a column lets through a share `known` of the row if it is known, and a share
// `unknown` of the training weight if not. With factor(t) = unknown + (known - unknown) t, its Shapley value
// is the leaf's value times the integral from 0 to 1 of (known - unknown) x the other columns' factors. That
// is a polynomial, which a few Gauss-Legendre points integrate exactly, and the products at those points
// pass down and up the tree once (as in Yu and others, 2022).
#pragma once

#include "predict/tree_predictor.hpp"

namespace splitwood {

class TreeExplainer {
 public:
  // `weights` is by node, and `values` nodes x `width`.
  TreeExplainer(const TreePredictor& predictor, std::span<const double> weights,
                std::span<const double> values, Index width);

  // Returns the most distinct columns on one path. The quadrature needs half as many points, rounded up.
  Index longest_path() const { return longest_path_; }
  // Returns what the tree predicts with no column known.
  const std::vector<double>& expected() const { return expected_; }

  // Adds to `sums`, which is rows x `table_columns` x width. The points lie within (0, 1).
  void add_values(std::span<const Column> columns, Index rows, std::span<const double> points,
                  std::span<const double> point_weights, int threads, Index table_columns,
                  double* sums) const;

 private:
  // In depth-first order. A split at which rows may stop has one more, to a leaf that no training row took.
  struct Edge {
    Index node, input, depth;
    Index previous;  // the depth of the last edge above with the same input, or 0
    std::int32_t branch;
    bool ends;
    double share, unknown;  // of its parent's weight, and the product of those for its input so far
  };
  class RowBlock;

  const TreePredictor& predictor_;
  std::span<const double> values_;
  Index width_, deepest_ = 0, longest_path_ = 0;
  std::vector<Edge> edges_;
  std::vector<double> expected_;
};

}  // namespace splitwood
