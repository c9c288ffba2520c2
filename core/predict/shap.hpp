// Exact path-dependent TreeSHAP (Lundberg and others, 2020).
//
// Each tree is cut into parts (shap_plan.hpp). A row's values in a part are an integral (shap_integral.hpp),
// which for many rows is worked out once for each way that a row can go (shap_table.hpp). The number of rows
// decides the cuts, and so the rounding; the number of threads decides nothing.
#pragma once

#include "predict/shap_integral.hpp"
#include "predict/shap_plan.hpp"

namespace splitwood::shap {

struct Job {
  std::span<const ValuedTree> trees;
  std::span<const std::int32_t> features;  // that the trees test, ascending
  std::span<const Column> columns;         // one for each of those
  Index rows, table_columns, width;
  int threads;
  std::function<std::vector<Point>(Index)> quadrature;  // returns so many Gauss-Legendre points
};

// Adds the trees' values to `sums`, which is rows x table_columns x width. Returns what the trees add up to
// with no column known.
std::vector<double> add_values(const Job& job, double* sums);

}  // namespace splitwood::shap
