// Tallies one column at one node, in time that follows the node's rows and not the column's bins.
#pragma once

#include "data/node_rows.hpp"
#include "hist/node_targets.hpp"

namespace splitwood {

// When to look past the bins, at the values themselves.
enum class Refining {
  never,
  when_crowded,  // once a node's rows lie in a few bins, so that no value is lost among its neighbours
  always,
};

// One worker's.
class HistogramBuilder {
 public:
  HistogramBuilder(Refining refining, bool counts_rows) : refining_(refining), counts_rows_(counts_rows) {}

  bool is_lean(const BinnedColumn& column, NodeTargets::Shape shape) const {
    return shape == NodeTargets::Shape::single && !counts_rows_ && !column.is_category();
  }
  // Valid until the next call.
  const Histogram& build(const NodeRows& node, const NodeTargets& targets, Index feature);

 private:
  struct Item {
    double value;
    Code code;
    std::int32_t place;
  };

  template <Index fixed_stride, class Add>
  Index build_by_code(const NodeRows& node, Index feature, Add add);
  template <NodeTargets::Shape shape>
  void build_for_shape(const NodeRows& node, const NodeTargets& targets, Index feature);
  void sort_items(const NodeRows& node, Index feature, bool by_value);
  void add_usual_rows(const BinnedColumn& column, const NodeTargets& targets, Index visited);
  bool is_crowded(const BinnedColumn& column, const Node& node) const;

  Refining refining_;
  bool counts_rows_;
  Histogram histogram_;
  // By code, and all zero between calls.
  std::vector<double> cells_;
  std::vector<std::uint64_t> seen_;  // a bit each
  std::vector<Item> items_, unsorted_;
  std::vector<std::int32_t> ends_;
};

}  // namespace splitwood
