#include "hist/histogram_builder.hpp"

#include <bit>
#include <cstring>
#include <numeric>

namespace splitwood {
namespace {

using Shape = NodeTargets::Shape;

constexpr Index most_cells_by_code = 1 << 20;
// A node is crowded if it fills at most this many bins, and its mixed ones hold about two rows each or more.
constexpr Index few_bins = 16;
constexpr double crowd = 1.99;

}  // namespace

// Adds each row to its code's cell, and then collects the cells in use. Returns the rows that it visited.
template <Index fixed_stride, class Add>
Index HistogramBuilder::build_by_code(const NodeRows& node, Index feature, Add add) {
  const BinnedColumn& column = *node.table.columns[feature];
  const Index codes = column.missing_code + 1, words = (codes + 63) / 64;
  const Index stride = fixed_stride ? fixed_stride : histogram_.stride;
  double *const cells = ensure_size(cells_, codes * stride), *output = histogram_.cell(0);
  Code* const collected = histogram_.codes.data();
  Index size = 0, visited = 0;
  const auto move = [&](Index code) {
    std::memcpy(output, cells + code * stride, stride * sizeof(double));
    std::memset(cells + code * stride, 0, stride * sizeof(double));
    collected[size] = static_cast<Code>(code);
  };

  if (fixed_stride && !column.sparse && 3 * node.size() > codes) {
    node.visit_codes(feature, [=](Index place, Code code) { add(place, cells + code * stride); });
    for (Index code = 0; code < codes; ++code) {
      const Index is_used = std::bit_cast<std::uint64_t>(cells[code * stride]) != 0;
      move(code);
      size += is_used;
      output += is_used * stride;
    }
    histogram_.size = size;
    return node.size();
  }
  std::uint64_t* const seen = ensure_size(seen_, words);
  node.visit_codes(feature, [=, &visited](Index place, Code code) {
    add(place, cells + code * stride);
    seen[code / 64] |= std::uint64_t{1} << code % 64;
    ++visited;
  });
  for (Index word = 0; word < words; ++word) {
    for (std::uint64_t bits = std::exchange(seen[word], 0); bits; bits &= bits - 1) {
      move(64 * word + std::countr_zero(bits));
      ++size;
      output += stride;
    }
  }
  histogram_.size = size;
  return visited;
}

// Lists the node's rows by code, then by value if asked, and then in their own order.
void HistogramBuilder::sort_items(const NodeRows& node, Index feature, bool by_value) {
  const BinnedColumn& column = *node.table.columns[feature];
  items_.clear();
  node.visit_codes(feature, [&](Index place, Code code) {
    items_.push_back({0, code, static_cast<std::int32_t>(place)});
  });
  for (Item& item : std::span(items_).first(by_value ? items_.size() : 0)) {
    if (item.code == column.missing_code) continue;
    item.value = column.bins.is_mixed(item.code) ? column.values[node.rows[item.place]]
                                                 : column.bins.lowest[item.code];
  }
  const auto comes_first = [](const Item& a, const Item& b) {
    return a.code != b.code ? a.code < b.code : a.value != b.value ? a.value < b.value : a.place < b.place;
  };
  if (16 * items_.size() < column.missing_code) return std::sort(items_.begin(), items_.end(), comes_first);

  ends_.assign(column.missing_code + 1, 0);
  for (const Item& item : items_) ++ends_[item.code];
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0);
  unsorted_.swap(items_);
  items_.resize(unsorted_.size());
  for (const Item& item : unsorted_) items_[ends_[item.code]++] = item;
  for (auto bin = items_.begin(); by_value && bin != items_.end();) {
    const auto end = items_.begin() + ends_[bin->code];
    if (!std::is_sorted(bin, end, comes_first)) std::sort(bin, end, comes_first);
    bin = end;
  }
}

// The rows that a sparse column doesn't store are whatever the others leave of the node's totals.
void HistogramBuilder::add_usual_rows(const BinnedColumn& column, const NodeTargets& targets, Index visited) {
  const Node& node = targets.sums.node;
  if (visited == node.size()) return;
  const auto codes = histogram_.codes.begin();
  const Index bin = std::lower_bound(codes, codes + histogram_.size, column.usual_code) - codes;
  const Index size = histogram_.size++;
  std::copy_backward(codes + bin, codes + size, codes + size + 1);
  std::copy_backward(histogram_.cell(bin), histogram_.cell(size), histogram_.cell(size + 1));
  codes[bin] = column.usual_code;
  if (histogram_.by_value) histogram_.values.insert(histogram_.values.begin() + bin, 0);
  double* const cell = histogram_.cell(bin);
  for (Index part = 0; part < histogram_.stride; ++part) {
    double others = 0;
    for (Index other = 0; other <= size; ++other) others += other == bin ? 0 : histogram_.cell(other)[part];
    const double rest = targets.sums.total[part] - others;
    cell[part] = std::abs(rest) < 1e-13 * std::abs(others) ? 0 : rest;
  }
  cell[0] = std::max(cell[0], 1e-15 * node.weight);
}

bool HistogramBuilder::is_crowded(const BinnedColumn& column, const Node& node) const {
  if (histogram_.size > few_bins || histogram_.size == node.size()) return false;
  double mixed_bins = 0, weight = 0;
  for (Index bin = 0; bin < histogram_.known(); ++bin) {
    if (!column.bins.is_mixed(histogram_.codes[bin])) continue;
    ++mixed_bins;
    weight += histogram_.weight(bin);
  }
  return weight * static_cast<double>(node.size()) > crowd * mixed_bins * node.weight;
}

template <Shape shape>
void HistogramBuilder::build_for_shape(const NodeRows& node, const NodeTargets& targets, Index feature) {
  const BinnedColumn& column = *node.table.columns[feature];
  const Index width = shape == Shape::single ? 1 : targets.width(), codes = column.missing_code + 1;
  const bool lean = is_lean(column, shape);
  const auto add = [&targets, width](Index place, double* cell) { targets.add<shape>(place, cell, width); };
  const auto add_lean = [amounts = targets.amounts()](Index place, double* cell) {
    const Amount amount = amounts[place];
    cell[0] += amount.weight;
    cell[1] += amount.sum;
  };
  const auto finish = [&](Index visited) {
    if (column.sparse) add_usual_rows(column, targets, visited);
    histogram_.has_missing = histogram_.codes[histogram_.size - 1] == column.missing_code;
  };

  const Refining refining = column.has_mixed_bins ? refining_ : Refining::never;
  bool by_value = refining == Refining::always;
  if (!by_value && codes * (width + 3) <= most_cells_by_code && codes <= 1024 * node.size()) {
    histogram_.reset(width, lean, std::min(codes, node.size()) + 1);
    constexpr Index stride = shape == Shape::single ? 4 : 0;
    finish(lean ? build_by_code<2>(node, feature, add_lean) : build_by_code<stride>(node, feature, add));
    by_value = refining == Refining::when_crowded && is_crowded(column, targets.sums.node);
    if (!by_value) return;
  }

  sort_items(node, feature, by_value);
  const auto starts_bin = [&](Index i) {
    return i == 0 || items_[i].code != items_[i - 1].code || items_[i].value != items_[i - 1].value;
  };
  Index bins = 0;
  for (Index i = 0; i < std::ssize(items_); ++i) bins += starts_bin(i);
  histogram_.reset(width, lean, bins + 1);
  histogram_.by_value = by_value;
  histogram_.values.resize(bins);
  std::fill_n(histogram_.cell(0), bins * histogram_.stride, 0.0);
  for (Index i = 0; i < std::ssize(items_); ++i) {
    const Index bin = (histogram_.size += starts_bin(i)) - 1;
    histogram_.codes[bin] = items_[i].code;
    histogram_.values[bin] = items_[i].value;
    lean ? add_lean(items_[i].place, histogram_.cell(bin)) : add(items_[i].place, histogram_.cell(bin));
  }
  finish(std::ssize(items_));
}

const Histogram& HistogramBuilder::build(const NodeRows& node, const NodeTargets& targets, Index feature) {
  if (targets.shape() == Shape::single) build_for_shape<Shape::single>(node, targets, feature);
  if (targets.shape() == Shape::labels) build_for_shape<Shape::labels>(node, targets, feature);
  if (targets.shape() == Shape::outputs) build_for_shape<Shape::outputs>(node, targets, feature);
  return histogram_;
}

}  // namespace splitwood
