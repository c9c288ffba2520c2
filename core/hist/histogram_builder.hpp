// Builds the histogram of one column at one node, in time that grows with the rows and not with the bins.
#pragma once

#include "data/node_rows.hpp"
#include "hist/node_targets.hpp"

namespace splitwood {

// When to look past the bins, at the values themselves.
enum class ExactThresholds {
  never,
  when_few_bins,  // once a node's rows lie in a few bins, so that no value is lost among its neighbours
  always,
};

// The bins that a node's rows fill, for `when_few_bins`.
struct FewBins {
  static constexpr Index most = 16;
  Index bins = 0, mixed_bins = 0;
  double mixed_weight = 0;

  // Exact thresholds start once the bins are few, and the mixed ones average two rows.
  bool hide_values(Index rows, double weight) const {
    constexpr double two_rows = 1.99;
    return bins <= most && bins != rows &&
           mixed_weight * static_cast<double>(rows) > two_rows * static_cast<double>(mixed_bins) * weight;
  }
  // Returns whether they might, if at least this many are mixed.
  static bool are_possible(Index mixed, Index rows) { return FewBins{mixed, mixed, 1}.hide_values(rows, 1); }
};

// Each thread has its own.
class HistogramBuilder {
 public:
  HistogramBuilder(ExactThresholds exact_thresholds, bool counts_rows)
      : exact_thresholds_(exact_thresholds), counts_rows_(counts_rows) {}

  bool has_sums_only(const BinnedColumn& column, NodeTargets::Shape shape) const {
    return shape == NodeTargets::Shape::single && !counts_rows_ && !column.is_category();
  }
  // The result is valid until the next call.
  const Histogram& build(const NodeRows& node, const NodeTargets& targets, Index feature);

 private:
  struct CodedRow {
    double value;
    Code code;
    std::int32_t place;
  };

  template <Index fixed_stride, class Add>
  Index build_by_code(const NodeRows& node, Index feature, Add add);
  template <NodeTargets::Shape shape>
  void build_for_shape(const NodeRows& node, const NodeTargets& targets, Index feature);
  void sort_items(const NodeRows& node, Index feature, bool by_value);
  void add_unstored_rows(const BinnedColumn& column, const NodeTargets& targets, Index visited);
  bool fills_few_bins(const BinnedColumn& column, const Node& node) const;

  ExactThresholds exact_thresholds_;
  bool counts_rows_;
  Histogram histogram_;
  // By code, and all zero between calls.
  std::vector<double> bins_;
  std::vector<std::uint64_t> seen_;  // a bit each
  std::vector<CodedRow> items_, unsorted_;
  std::vector<std::int32_t> ends_;
};

}  // namespace splitwood
