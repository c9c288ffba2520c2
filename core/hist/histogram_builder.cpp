#include "hist/histogram_builder.hpp"

#include <cstring>

namespace splitwood {
namespace {

using Shape = NodeTargets::Shape;

constexpr Index most_stats_by_code = 1 << 20;

}  // namespace

// Adds each row to the bin of its code, and then collects the bins in use. Returns how many rows it visited.
template <Index fixed_stride, class Add>
Index HistogramBuilder::build_by_code(const NodeRows& node, Index feature, Add add) {
  const BinnedColumn& column = *node.table.columns[feature];
  const Index codes = column.missing_code + 1, words = (codes + 63) / 64;
  const Index stride = fixed_stride ? fixed_stride : histogram_.stride;
  double *const bins = ensure_size(bins_, codes * stride), *output = histogram_.stats(0);
  Code* const collected = histogram_.codes.data();
  Index size = 0, visited = 0;
  const auto move = [&](Index code) {
    std::memcpy(output, bins + code * stride, stride * sizeof(double));
    std::memset(bins + code * stride, 0, stride * sizeof(double));
    collected[size] = static_cast<Code>(code);
  };

  if (fixed_stride && !column.sparse && 3 * node.size() > codes) {
    node.visit_codes(feature, [=](Index place, Code code) { add(place, bins + code * stride); });
    for (Index code = 0; code < codes; ++code) {
      const Index is_used = std::bit_cast<std::uint64_t>(bins[code * stride]) != 0;
      move(code);
      size += is_used;
      output += is_used * stride;
    }
    histogram_.size = size;
    return node.size();
  }
  std::uint64_t* const seen = ensure_size(seen_, words);
  node.visit_codes(feature, [=, &visited](Index place, Code code) {
    add(place, bins + code * stride);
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
  for (CodedRow& item : std::span(items_).first(by_value ? items_.size() : 0)) {
    if (item.code == column.missing_code) continue;
    item.value = column.bins.is_mixed(item.code) ? column.values[node.rows[item.place]]
                                                 : column.bins.lowest[item.code];
  }
  const auto comes_first = [](const CodedRow& a, const CodedRow& b) {
    return a.code != b.code ? a.code < b.code : a.value != b.value ? a.value < b.value : a.place < b.place;
  };
  if (16 * items_.size() < column.missing_code) return std::sort(items_.begin(), items_.end(), comes_first);

  ends_.assign(column.missing_code + 1, 0);
  for (const CodedRow& item : items_) ++ends_[item.code];
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0);
  unsorted_.swap(items_);
  items_.resize(unsorted_.size());
  for (const CodedRow& item : unsorted_) items_[ends_[item.code]++] = item;
  for (auto bin = items_.begin(); by_value && bin != items_.end();) {
    const auto end = items_.begin() + ends_[bin->code];
    if (!std::is_sorted(bin, end, comes_first)) std::sort(bin, end, comes_first);
    bin = end;
  }
}

// The rows that a sparse column doesn't store are whatever the others leave of the node's totals.
void HistogramBuilder::add_unstored_rows(const BinnedColumn& column, const NodeTargets& targets,
                                         Index visited) {
  const Node& node = targets.sums.node;
  if (visited == node.size()) return;
  const auto codes = histogram_.codes.begin();
  const Index bin = std::lower_bound(codes, codes + histogram_.size, column.most_frequent_bin) - codes;
  const Index size = histogram_.size++;
  std::copy_backward(codes + bin, codes + size, codes + size + 1);
  std::copy_backward(histogram_.stats(bin), histogram_.stats(size), histogram_.stats(size + 1));
  codes[bin] = column.most_frequent_bin;
  if (histogram_.by_value) histogram_.values.insert(histogram_.values.begin() + bin, 0);
  double* const stats = histogram_.stats(bin);
  for (Index stat = 0; stat < histogram_.stride; ++stat) {
    double others = 0;
    for (Index other = 0; other <= size; ++other) others += other == bin ? 0 : histogram_.stats(other)[stat];
    const double rest = targets.sums.total[stat] - others;
    stats[stat] = std::abs(rest) < 1e-13 * std::abs(others) ? 0 : rest;
  }
  stats[0] = std::max(stats[0], 1e-15 * node.weight);
}

bool HistogramBuilder::fills_few_bins(const BinnedColumn& column, const Node& node) const {
  if (histogram_.size > FewBins::most || histogram_.size == node.size()) return false;
  FewBins found{histogram_.size};
  for (Index bin = 0; bin < histogram_.known(); ++bin) {
    if (!column.bins.is_mixed(histogram_.codes[bin])) continue;
    ++found.mixed_bins;
    found.mixed_weight += histogram_.weight(bin);
  }
  return found.hide_values(node.size(), node.weight);
}

template <Shape shape>
void HistogramBuilder::build_for_shape(const NodeRows& node, const NodeTargets& targets, Index feature) {
  const BinnedColumn& column = *node.table.columns[feature];
  const Index width = shape == Shape::single ? 1 : targets.width(), codes = column.missing_code + 1;
  const bool sums_only = has_sums_only(column, shape);
  const auto add = [&targets, width](Index place, double* stats) { targets.add<shape>(place, stats, width); };
  const auto add_sums_only = [row_stats = targets.row_stats()](Index place, double* stats) {
    const RowStats own = row_stats[place];
    stats[0] += own.weight;
    stats[1] += own.sum;
  };
  const auto finish = [&](Index visited) {
    if (column.sparse) add_unstored_rows(column, targets, visited);
    histogram_.has_missing = histogram_.codes[histogram_.size - 1] == column.missing_code;
  };

  const ExactThresholds exact_thresholds = column.has_mixed_bins ? exact_thresholds_ : ExactThresholds::never;
  bool by_value = exact_thresholds == ExactThresholds::always;
  if (!by_value && codes * (width + 3) <= most_stats_by_code && codes <= 1024 * node.size()) {
    histogram_.reset(width, sums_only, std::min(codes, node.size()) + 1);
    constexpr Index stride = shape == Shape::single ? 4 : 0;
    finish(sums_only ? build_by_code<2>(node, feature, add_sums_only)
                     : build_by_code<stride>(node, feature, add));
    by_value =
        exact_thresholds == ExactThresholds::when_few_bins && fills_few_bins(column, targets.sums.node);
    if (!by_value) return;
  }

  sort_items(node, feature, by_value);
  const auto starts_bin = [&](Index i) {
    return i == 0 || items_[i].code != items_[i - 1].code || items_[i].value != items_[i - 1].value;
  };
  Index bins = 0;
  for (Index i = 0; i < std::ssize(items_); ++i) bins += starts_bin(i);
  histogram_.reset(width, sums_only, bins + 1);
  histogram_.by_value = by_value;
  histogram_.values.resize(bins);
  std::fill_n(histogram_.stats(0), bins * histogram_.stride, 0.0);
  for (Index i = 0; i < std::ssize(items_); ++i) {
    const Index bin = (histogram_.size += starts_bin(i)) - 1;
    histogram_.codes[bin] = items_[i].code;
    histogram_.values[bin] = items_[i].value;
    sums_only ? add_sums_only(items_[i].place, histogram_.stats(bin))
              : add(items_[i].place, histogram_.stats(bin));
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
