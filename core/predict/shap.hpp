// Exact path-dependent TreeSHAP (Lundberg and others, 2020).
//
// Each tree is cut into parts (shap_plan.hpp). A row's values in a part are an integral (shap_integral.hpp),
// which for many rows is worked out once for each way that a row can go (shap_table.hpp). The number of rows
// decides the cuts, and so the rounding; the number of threads decides nothing.
#pragma once

#include "predict/shap_integral.hpp"
#include "predict/shap_plan.hpp"

namespace splitwood::shap {

// Trees whose values have the same `width`. They never change, so any number of threads may use them.
struct Trees {
  // Planning takes longer than explaining a few rows, so `for_few_rows` does it now, for all later jobs.
  Trees(std::vector<ValuedTree> valued, Index value_width, bool for_few_rows, int threads);

  std::vector<ValuedTree> all;
  Index width, nodes = 0;
  std::vector<Plan> plans;  // by tree, or empty
};

struct Job {
  const Trees& trees;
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
