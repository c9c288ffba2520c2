#include "additive/mean_tree.hpp"

#include "common/simd.hpp"

namespace splitwood {
namespace {

constexpr double tiny = 1e-100;  // keeps a term without rows, or without any gain, from dividing by 0

// Replaces each cell of a grid by the sum of the cells that come no later on either axis.
void accumulate_grid(ByBag* cells, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    ByBag so_far = {};
    for (ByBag *cell = cells + row * columns, *const end = cell + columns; cell < end; ++cell) {
      so_far += *cell;
      *cell = row > 0 ? so_far + cell[-columns] : so_far;
    }
  }
}

// Returns the sums in the four leaves of the tree that cuts an accumulated grid after this row and column.
std::array<ByBag, 4> quadrants(const ByBag* sums, const TermShape& shape, Index row, Index column) {
  const ByBag *const own = sums + row * shape.columns, *const last = sums + (shape.rows - 1) * shape.columns;
  const ByBag right = own[shape.columns - 1] - own[column];
  return {own[column], right, last[column] - own[column], last[shape.columns - 1] - last[column] - right};
}

// Each tree adds its leaves' differences at its corner, and accumulating those gives the trees' sum. Returns
// the row after which the best tree cuts.
template <bool is_pair>
ByBag average_trees(const TermShape& shape, const MeanTreeParams& params, const ByBag& l2,
                    const ByBag* gradients, const ByBag* hessians, ByBag* steps) {
  const Index columns = shape.columns, cells = shape.rows * columns;
  const auto raised = [&](const ByBag& gain) {
    ByBag product = all_bags(1);
    for (int power = 0; power < params.gain_power; ++power) product = product * gain;
    return product;
  };
  const ByBag least_weight = raised(all_bags(params.flat_gain));
  ByBag total_weight = all_bags(tiny), best_gain = {}, best_row = {};
  for (Index row = 0; row + 1 < shape.rows; ++row) {
    for (Index column = 0; column < columns - is_pair; ++column) {
      const auto sums = quadrants(gradients, shape, row, column),
                 sizes = quadrants(hessians, shape, row, column);
      ByBag leaves[4], gain = {};
      for (Index leaf = 0; leaf < 4; leaf += is_pair ? 1 : 2) {
        leaves[leaf] = sums[leaf] / (larger(sizes[leaf], {}) + l2);
        gain += leaves[leaf] * sums[leaf];
      }
      const ByBag weight = raised(gain) + least_weight;
      total_weight += weight;
      steps[0] += weight * leaves[0];
      steps[(row + 1) * columns] += weight * (leaves[2] - leaves[0]);
      if constexpr (is_pair) {
        steps[column + 1] += weight * (leaves[1] - leaves[0]);
        steps[(row + 1) * columns + column + 1] = weight * (leaves[3] - leaves[2] - leaves[1] + leaves[0]);
      } else {
        best_row = ByBag::each([&](Index bag) {
          return gain.of[bag] > best_gain.of[bag] ? static_cast<double>(row) : best_row.of[bag];
        });
        best_gain = larger(best_gain, gain);
      }
    }
  }
  accumulate_grid(steps, shape.rows, columns);
  const ByBag share = all_bags(1) / total_weight;
  for (Index cell = 0; cell < cells; ++cell) steps[cell] = steps[cell] * share;
  return best_row;
}

// Adds so many Newton steps along a straight line through a curve's bins.
void add_line(const double* positions, Index bins, double length, const ByBag* gradients,
              const ByBag* hessians, ByBag* steps) {
  ByBag total = all_bags(tiny), centre = {}, slope = {}, curvature = {};
  for (Index bin = 0; bin < bins; ++bin) {
    total += hessians[bin];
    centre += hessians[bin] * all_bags(positions[bin]);
  }
  centre = centre / total;
  for (Index bin = 0; bin < bins; ++bin) {
    const ByBag along = all_bags(positions[bin]) - centre;
    slope += along * gradients[bin];
    curvature += along * along * hessians[bin];
  }
  // Positions span 1. A bag whose rows all share one gets no slope from rounding.
  slope = all_bags(length) * slope / (curvature + total * all_bags(1e-6));
  for (Index bin = 0; bin < bins; ++bin) steps[bin] += slope * (all_bags(positions[bin]) - centre);
}

// Moves one bag's step toward its best stump, as far as the rows right beside that cut differ as much as its
// two leaves do. They do at a jump, and not on a slope. `gradients` and `hessians` are accumulated.
void follow_jump(Index bag, Index cut, Index bins, const MeanTreeParams& params, double l2,
                 const ByBag* gradients, const ByBag* hessians, ByBag* steps) {
  const auto up_to = [=](const ByBag* sums, Index bin) { return bin < 0 ? 0 : sums[bin].of[bag]; };
  const auto size = [=](Index after, Index last) {
    return std::max(up_to(hessians, last) - up_to(hessians, after), 0.0) + l2;
  };
  const auto leaf = [=](Index after, Index last) {
    return (up_to(gradients, last) - up_to(gradients, after)) / size(after, last);
  };
  const double reach = params.jump_reach * up_to(hessians, bins - 1);
  Index before = cut - 1, last = cut + 1;
  while (before >= 0 && size(before, cut) - l2 < reach) --before;
  while (last + 1 < bins && size(cut, last) - l2 < reach) ++last;
  const double left = leaf(-1, cut), right = leaf(cut, bins - 1),
               nearby = leaf(cut, last) - leaf(before, cut);
  if (!(nearby * (right - left) > 0)) return;
  const double evidence = nearby * nearby / (1 / size(before, cut) + 1 / size(cut, last));
  const double ratio = std::min(nearby / (right - left), 1.0);
  const double share = ratio * ratio * std::max(1 - params.jump_gain / evidence, 0.0);
  for (Index bin = 0; bin < bins; ++bin)
    steps[bin].of[bag] +=
        share * ((1 + params.line_length) * (bin <= cut ? left : right) - steps[bin].of[bag]);
}

}  // namespace

ByBag find_mean_tree(const TermShape& shape, const MeanTreeParams& params, const double* positions,
                     const ByBag* negative_gradients, const ByBag* hessians, ByBag* steps,
                     RowVector<ByBag>& scratch) {
  const Index bins = shape.bins(), cells = shape.rows * shape.columns;
  ByBag *const centred = ensure_size(scratch, 2 * bins), *const sizes = centred + bins;
  return vectorised([&] {
    const ByBag total = std::accumulate(hessians, hessians + bins, all_bags(tiny));
    // What all the rows share is the intercept's to take.
    const ByBag shared = std::accumulate(negative_gradients, negative_gradients + bins, ByBag{}) / total;
    for (Index bin = 0; bin < bins; ++bin) {
      centred[bin] = negative_gradients[bin] - shared * hessians[bin];
      sizes[bin] = hessians[bin];
      steps[bin] = {};
    }
    accumulate_grid(centred, shape.rows, shape.columns);
    accumulate_grid(sizes, shape.rows, shape.columns);
    const ByBag l2 = total * all_bags(params.l2_share);
    if (shape.columns > 1) {
      average_trees<true>(shape, params, l2, centred, sizes, steps);
    } else if (cells > 1) {
      const ByBag cuts = average_trees<false>(shape, params, l2, centred, sizes, steps);
      add_line(positions, cells, params.line_length, negative_gradients, hessians, steps);
      for (Index bag = 0; bag < bags; ++bag)
        follow_jump(bag, static_cast<Index>(cuts.of[bag]), cells, params, l2.of[bag], centred, sizes, steps);
    }
    for (Index bin = cells; bin < bins; ++bin) steps[bin] = centred[bin] / (larger(sizes[bin], {}) + l2);

    const ByBag mean = std::inner_product(steps, steps + bins, hessians, ByBag{}) / total;
    for (Index bin = 0; bin < bins; ++bin) steps[bin] -= mean;
    return std::inner_product(steps, steps + bins, negative_gradients, ByBag{});
  });
}

}  // namespace splitwood
