#include "lookahead/coarse_sample.hpp"

#include "common/parallel.hpp"
#include "data/fold_assignment.hpp"
#include "data/node_rows.hpp"

namespace splitwood {
namespace {

constexpr Index most_groups = 16, most_classes = 32;
// Groups end at these shares of the weight, and at the column's best threshold.
constexpr double group_ends[] = {0.02, 0.06, 0.12, 0.2, 0.28, 0.36, 0.43, 0.5,
                                 0.57, 0.64, 0.72, 0.8, 0.88, 0.94, 0.98, 2};

}  // namespace

void CoarseSample::add_column(Index feature, const Histogram& histogram, const BinChoice& best,
                              double penalty) {
  const BinnedColumn& binned = *table_.columns[feature];
  const Index known = histogram.known();
  // By chance alone, more cuts find more gain.
  const double score = best.score / (1 + std::log2(static_cast<double>(histogram.size - 1)) / 2);
  Grouped column{feature, score, binned.is_category() ? penalty : 0, {}};
  column.has_missing = histogram.has_missing;
  column.is_unordered = binned.is_category() && known <= most_groups;
  std::vector<Index> bins(known);
  std::iota(bins.begin(), bins.end(), 0);
  const auto side = [&](Index bin) {
    return best.score > -infinity && (best.branches.empty() ? bin >= best.cut : best.branches[bin]);
  };
  if (binned.is_category()) {
    // Order by the best split's side, and then by the mean or the share of the most frequent class.
    std::vector<double> totals(histogram.width);
    for (Index bin = 0; bin < known; ++bin)
      std::transform(totals.begin(), totals.end(), histogram.stats(bin) + 1, totals.begin(), std::plus());
    const Index stat = 1 + std::ranges::max_element(totals) - totals.begin();
    std::ranges::stable_sort(bins, {}, [&](Index bin) {
      return std::pair(side(bin), histogram.stats(bin)[stat] / histogram.weight(bin));
    });
  }

  // One heavy value mustn't use up the groups.
  double cap = 0, total = 0, so_far = 0;
  for (const Index bin : bins) cap += histogram.weight(bin) / most_groups;
  for (const Index bin : bins) total += std::min(histogram.weight(bin), cap);
  column.group_of_code.assign(binned.missing_code + 1, 0);
  const double* end = group_ends;
  for (Index place = 0; place < known; ++place) {
    const Index bin = bins[place];
    const bool is_past = so_far >= *end * total;
    while (so_far >= *end * total) ++end;
    if (place == 0 || known <= most_groups || is_past || side(bin) != side(bins[place - 1]))
      column.weights.push_back(0);
    so_far += std::min(histogram.weight(bin), cap);
    column.weights.back() += histogram.weight(bin);
    const auto group = column.group_of_code.begin() + histogram.codes[bin];
    std::fill(group,
              binned.is_category() ? group + 1
              : place + 1 < known  ? group + (histogram.codes[bin + 1] - histogram.codes[bin])
                                   : column.group_of_code.end(),
              column.size() - 1);
  }
  if (histogram.has_missing) {
    column.group_of_code.back() = static_cast<std::uint8_t>(column.size());
    column.weights.push_back(histogram.weight(known));
  }
  if (column.size() >= 2) columns_.push_back(std::move(column));
}

void CoarseSample::fill(const RowList& rows, const std::vector<double>& value, Index most_rows_drawn,
                        Index most_columns, std::uint64_t seed) {
  std::ranges::stable_sort(columns_, std::greater(), &Grouped::score);
  if (columns() > most_columns) columns_.erase(columns_.begin() + most_columns, columns_.end());

  // The rarest classes share a stat. Two classes need only one, as in NodeTargets.
  std::vector<Index> labels(targets_.classes), stat_of_class(targets_.classes);
  std::iota(labels.begin(), labels.end(), 0);
  std::ranges::stable_sort(labels, std::greater(), [&](Index label) { return value[label]; });
  const Index present = std::min<Index>(
      std::ranges::count_if(labels, [&](Index label) { return value[label] > 0; }), most_classes);
  for (Index rank = 0; rank < targets_.classes; ++rank)
    stat_of_class[labels[rank]] = 1 + std::min(rank, present - 1);
  const bool has_one_sum = targets_.classes == 0 || (present <= 2 && params_.criterion.is_quadratic);
  stride_ = has_one_sum ? 2 : std::max<Index>(present, 2) + 1;
  for (Grouped& column : columns_) column.first_bin = std::exchange(bins_, bins_ + column.size());

  const Index size = std::ssize(rows), drawn = std::min(size, most_rows_drawn);
  bins_by_row_.resize(drawn * columns());
  RowList chosen(drawn);
  double weight = 0;
  for (Index place = 0; place < drawn; ++place) {
    const Index row = chosen[place] = rows[shuffled(place, size, seed)];
    const double own = targets_.weight(row), target = targets_.values[row];
    const Index stat = targets_.classes > 0 ? stat_of_class[static_cast<Index>(target)] : 1;
    const double term = !has_one_sum           ? 1
                        : targets_.classes > 0 ? (stat == 1) - value[labels[0]]
                                               : target - value[0];
    sampled_.push_back({own, own * term, has_one_sum ? 1 : stat});
    weight += own;
  }
  // A sparse column is read in the order of its rows.
  RowList order(drawn);
  std::iota(order.begin(), order.end(), 0);
  if (table_.sparse_columns > 0) {
    std::ranges::sort(order, {}, [&](Index place) { return chosen[place]; });
    std::ranges::sort(chosen);
  }
  for (Index place = 0; place < columns(); ++place) {
    const Grouped& column = columns_[place];
    const auto write = [&](Index row, Code code) {
      bins_by_row_[order[row] * columns() + place] =
          static_cast<std::uint32_t>((column.first_bin + column.group_of_code[code]) * stride_);
    };
    const BinnedColumn& binned = *table_.columns[column.feature];
    for (Index row = 0; binned.sparse && row < drawn; ++row) write(row, binned.most_frequent_bin);
    NodeRows{table_, chosen, 0, nullptr}.visit_codes(column.feature, write);
  }
  const double rows_per_drawn = static_cast<double>(size) / static_cast<double>(drawn);
  scale_ = (has_one_sum && targets_.classes > 0 ? 2 : 1) * rows_per_drawn;
  // Rounding in the differences of sums mustn't pass for a branch.
  lightest_ =
      std::max(static_cast<double>(params_.min_leaf_rows - 1) / static_cast<double>(size), 1e-9) * weight;
}

std::vector<CoarseSample::Cut> CoarseSample::cuts_of(Index place, Index step) const {
  const Grouped& column = columns_[place];
  const Index known = column.size() - column.has_missing;
  const double total = std::accumulate(column.weights.begin(), column.weights.end(), 0.0);
  std::vector<Cut> cuts;
  const auto add = [&](std::uint32_t groups) {
    double weight = 0;
    for (Index group = 0; group < column.size(); ++group)
      weight += (groups >> group & 1) * column.weights[group];
    cuts.push_back({place, groups, weight / total});
  };
  step = known > most_groups / 2 ? step : 1;
  for (Index cut = step; cut < known; cut += step) add((1u << cut) - 1);
  if (column.has_missing) add((1u << known) - 1);
  for (Index cut = step; column.has_missing && cut < known; cut += step) add(((1u << cut) - 1) | 1u << known);
  for (Index group = 1; column.is_unordered && group + !column.has_missing < known; ++group) add(1u << group);
  return cuts;
}

CodeSplit CoarseSample::as_test(const Cut& cut) const {
  const Grouped& column = columns_[cut.column];
  CodeSplit test{column.feature, column.group_of_code, column.penalty};
  for (std::uint8_t& branch : test.branch_of_code) branch = !(cut.groups >> branch & 1);
  return test;
}

void CoarseSample::add_row(Index row, double* bins) const {
  const auto [weight, term, stat] = sampled_[row];
  const std::span starts(&bins_by_row_[row * columns()], columns());
  if (stride_ == 2) {
    for (const Index start : starts) {
      bins[start] += weight;
      bins[start + 1] += term;
    }
    return;
  }
  for (const Index start : starts) {
    bins[start] += weight;
    bins[start + stat] += term;
  }
}

double CoarseSample::proxy_gain(const double* stats) const {
  if (!(stats[0] > lightest_)) return -infinity;
  const std::span sums(stats + 1, stride_ - 1);
  return params_.criterion.is_quadratic ? SquaredError::proxy_gain(sums, stats[0])
                                        : Misclassification::proxy_gain(sums, stats[0]);
}

// Returns the proxy gain of one branch, whose `bins` add up to `total`, after its best split or none.
template <bool has_one_sum>
double CoarseSample::best_proxy_gain(const double* bins, const double* total,
                                     double* __restrict scratch) const {
  const Index stride = has_one_sum ? 2 : stride_;
  const Index largest_stat = std::max_element(total + 1, total + stride) - total;
  double best = proxy_gain(total);
  for (const Grouped& column : columns_) {
    const double* order[most_groups + 2];
    Index size = 0;
    for (Index group = 0; group < column.size(); ++group) {
      order[size] = bins + (column.first_bin + group) * stride;
      size += order[size][0] > 1e-9 * total[0];
    }
    const auto sweep = [&] {
      double highest = 0, weight = 0, sum = 0;
      if (!has_one_sum) std::fill_n(scratch, stride, 0.0);
      for (Index place = 0; place + 1 < size; ++place) {
        const double* const stats = order[place];
        const double rest = total[0] - (weight += stats[0]);
        double first = 0, second = 0;
        if constexpr (has_one_sum) {
          sum += stats[1];
          first = sum * sum;
          second = (total[1] - sum) * (total[1] - sum);
        } else if (!params_.criterion.is_quadratic) {
          for (Index stat = 1; stat < stride; ++stat) {
            first = std::max(first, scratch[stat] += stats[stat]);
            second = std::max(second, total[stat] - scratch[stat]);
          }
          first *= weight;
          second *= rest;
        } else {
          for (Index stat = 1; stat < stride; ++stat) {
            const double left = scratch[stat] += stats[stat];
            first += left * left;
            second += (total[stat] - left) * (total[stat] - left);
          }
        }
        const double found = (first * rest + second * weight) / (weight * rest);
        highest = std::max(highest, std::min(weight, rest) > lightest_ ? found : 0);
      }
      best = std::max(best, highest - column.penalty / scale_);
    };
    if (!column.is_unordered || size == 2 || !has_one_sum) sweep();
    if (size <= 2) continue;
    if (column.is_unordered) {
      std::sort(order, order + size, [&](const double* a, const double* b) {
        return std::pair(a[largest_stat] / a[0], a) < std::pair(b[largest_stat] / b[0], b);
      });
      sweep();
    } else if (column.has_missing) {
      std::rotate(order, order + size - 1, order + size);
      sweep();
    }
  }
  return best;
}

std::vector<CoarseSample::Cut> CoarseSample::look_ahead(Index place, std::span<const std::int32_t> rows,
                                                        Index step, Buffers& scratch) const {
  checkpoint();
  const Grouped& column = columns_[place];
  const Index size = bins_ * stride_;
  scratch.by_group.assign(column.size() * size, 0);
  for (const Index row : rows) {
    const Index group = bins_by_row_[row * columns() + place] / stride_ - column.first_bin;
    add_row(row, &scratch.by_group[group * size]);
  }
  scratch.sides.assign(2 * size, 0);
  double *const first = scratch.sides.data(), *const second = first + size;
  const auto bins_of = [&](Index group) { return &scratch.by_group[group * size]; };
  for (Index group = 0; group < column.size(); ++group)
    std::transform(second, first + 2 * size, bins_of(group), second, std::plus());
  double* const total = ensure_size(scratch.stats, 2 * stride_);
  const auto add_up = [&](const double* bins) {
    std::fill_n(total, stride_, 0.0);
    for (Index stat = 0; stat < column.size() * stride_; ++stat)
      total[stat % stride_] += bins[column.first_bin * stride_ + stat];
    return proxy_gain(total);
  };
  const double unsplit = add_up(second);

  std::vector<Cut> cuts = cuts_of(place, step);
  std::uint32_t groups = 0;
  for (Cut& cut : cuts) {
    for (std::uint32_t moved = std::exchange(groups, cut.groups) ^ cut.groups; moved; moved &= moved - 1) {
      const double* const bins = bins_of(std::countr_zero(moved));
      const double sign = groups >> std::countr_zero(moved) & 1 ? 1 : -1;
      for (Index stat = 0; stat < size; ++stat) {
        first[stat] += sign * bins[stat];
        second[stat] -= sign * bins[stat];
      }
    }
    double whole[2], split[2];
    for (const int side : {0, 1}) {
      const double* const bins = side ? second : first;
      split[side] = whole[side] = add_up(bins);
      if (whole[side] == -infinity) continue;
      split[side] = stride_ == 2 ? best_proxy_gain<true>(bins, total, total + stride_)
                                 : best_proxy_gain<false>(bins, total, total + stride_);
    }
    const auto gain = [&](double proxy_gains) {
      return proxy_gains > -infinity ? scale_ * (proxy_gains - unsplit) - column.penalty : -infinity;
    };
    cut.with_three_leaves = gain(std::max(split[0] + whole[1], whole[0] + split[1]));
    cut.with_four_leaves = gain(split[0] + split[1]);
  }
  return cuts;
}

double CoarseSample::cost(Index drawn, Index step) const {
  const double cuts = static_cast<double>(bins_) / static_cast<double>(columns() * step);
  return static_cast<double>(std::min(drawn, rows()) * columns()) +
         cuts * static_cast<double>(bins_ * (2 + 2 * stride_));
}

double CoarseSample::look_further(const Cut& cut, Index drawn, Index step, Buffers& scratch) const {
  const Grouped& column = columns_[cut.column];
  RowList sides[2];
  for (std::int32_t row = 0; row < std::min(drawn, rows()); ++row)
    sides[cut.groups >> (bins_by_row_[row * columns() + cut.column] / stride_ - column.first_bin) & 1]
        .push_back(row);
  double gain = -column.penalty;
  for (const RowList& side : sides) {
    std::vector<double> total(stride_);
    for (const Index row : side) {
      total[0] += sampled_[row].weight;
      total[sampled_[row].stat] += sampled_[row].term;
    }
    double best = 0;
    for (Index place = 0; place < columns(); ++place) {
      for (const Cut& next : look_ahead(place, side, step, scratch))
        best = std::max(best, next.with_four_leaves);
    }
    gain += scale_ * proxy_gain(total.data()) + best;
  }
  return gain;
}

}  // namespace splitwood
