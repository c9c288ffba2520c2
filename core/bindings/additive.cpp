// The bindings of the additive model's kernels. Each array's last axis is the bags.
#include "additive/bagged_rows.hpp"
#include "additive/mean_tree.hpp"
#include "bindings/conversions.hpp"
#include "common/parallel.hpp"

namespace splitwood {
namespace {

using Bagged = Input<const double, nb::shape<-1, -1, bags>, nb::c_contig>;
using BaggedInPlace = nb::ndarray<double, nb::shape<-1, -1, bags>, nb::c_contig, nb::device::cpu>;

Index count_arrays(const auto& array) { return static_cast<Index>(array.shape(0)); }

void require_shape(const auto& array, Index arrays, Index length) {
  require(count_arrays(array) == arrays && static_cast<Index>(array.shape(1)) == length && arrays > 0,
          "an array has the wrong shape");
}

const ByBag* read(const Bagged& array, Index arrays, Index length) {
  require_shape(array, arrays, length);
  return reinterpret_cast<const ByBag*>(array.data());
}

ByBag* write(const auto& array) { return reinterpret_cast<ByBag*>(writable_data(array)); }

double derive(LossKind kind, std::vector<double> parameters, std::vector<double> deltas, const Matrix& values,
              const Weights& weights, Index classes, const Vector<std::uint8_t>& counted,
              const Bagged& scores, const BaggedInPlace& derivatives, int threads) {
  const Targets targets = view_targets(values, weights, classes, counted.size());
  const Loss loss{kind, count_arrays(scores), std::move(parameters), std::move(deltas)};
  loss.check(targets);
  require(loss.deltas.size() == loss.parameters.size(), "each target needs a delta");
  require_shape(derivatives, 2 * loss.scores, std::ssize(counted));
  const ByBag* const raw = read(scores, loss.scores, std::ssize(counted));
  return without_gil(
      [&] { return find_derivatives(loss, targets, counted, raw, write(derivatives), threads); });
}

Result<double> histograms_of(const HistogramLayout& table, const Bagged& values, int threads) {
  const Index arrays = count_arrays(values);
  const ByBag* const by_row = read(values, arrays, table.binned().rows);
  auto histograms = allocate<double>(arrays, count_bins(table), bags);
  without_gil([&] { sum_by_bin(table, by_row, arrays, write(histograms), threads); });
  return histograms;
}

void add(const HistogramLayout& table, const Bagged& steps, const BaggedInPlace& scores, int threads) {
  const Index width = count_arrays(steps);
  require_shape(scores, width, table.binned().rows);
  const ByBag* const by_bin = read(steps, width, count_bins(table));
  without_gil([&] { add_steps(table, by_bin, width, write(scores), threads); });
}

Result<double> measure(const HistogramLayout& table, const Bagged& steps, const Bagged& hessians,
                       int threads) {
  const Index width = count_arrays(steps);
  const ByBag *const by_bin = read(steps, width, count_bins(table)), *const by_row =
                                                                         read(hessians, width,
                                                                              table.binned().rows);
  auto sizes = allocate<double>(width, Index{2}, bags);
  without_gil([&] {
    measure_steps(table, by_bin, width, by_row, reinterpret_cast<StepSize*>(sizes.data()), threads);
  });
  return sizes;
}

nb::tuple mean_trees(const Input<const std::int32_t, nb::shape<-1, 3>, nb::c_contig>& given,
                     const Doubles& positions, const Bagged& negative_gradients, const Bagged& hessians,
                     const MeanTreeParams& params, int threads) {
  std::vector<TermShape> shapes;
  std::vector<Index> firsts{0};
  for (const std::int32_t* own = given.begin(); own < given.end(); own += 3) {
    require(own[0] >= 0 && own[1] > 0 && own[2] >= 0, "a term has a negative size");
    firsts.push_back(firsts.back() + shapes.emplace_back(own[0], own[1], own[2]).bins());
    require(firsts.back() <= most_rows, "the terms have too many bins");
  }
  const Index width = count_arrays(hessians), terms = std::ssize(shapes), bins = firsts.back();
  const ByBag *const gradients = read(negative_gradients, width, bins), *const sizes =
                                                                            read(hessians, width, bins);
  require(std::ssize(positions) == bins, "each bin needs a position");
  auto steps = allocate<double>(width, bins, bags), gains = allocate<double>(width, terms, bags);
  threads = threads_for(width * bins * bags * 2, threads);
  std::vector<RowVector<ByBag>> scratch(threads);
  without_gil([&] {
    parallel_for(width * terms, threads, [&](Index job, int thread) {
      const Index first = job / terms * bins + firsts[job % terms];
      write(gains)[job] =
          find_mean_tree(shapes[job % terms], params, positions.data() + firsts[job % terms],
                         gradients + first, sizes + first, write(steps) + first, scratch[thread]);
    });
  });
  return nb::make_tuple(steps, gains);
}

}  // namespace

void bind_additive(nb::module_& module) {
  module.attr("BAGS") = bags;
  module.def("bagged_derivatives", derive, "loss"_a, "parameters"_a, "deltas"_a, "targets"_a,
             "weights"_a.none(), "classes"_a, "counted"_a, "scores"_a, "derivatives"_a.noconvert(),
             "threads"_a);
  module.def("sum_by_bin", histograms_of, "table"_a, "values"_a, "threads"_a);
  module.def("add_steps", add, "table"_a, "steps"_a, "scores"_a.noconvert(), "threads"_a);
  module.def("measure_steps", measure, "table"_a, "steps"_a, "hessians"_a, "threads"_a);
  nb::class_<MeanTreeParams>(module, "MeanTreeParams")
      .def(nb::init<int, double, double, double, double, double>(), "gain_power"_a, "flat_gain"_a,
           "l2_share"_a, "line_length"_a, "jump_reach"_a, "jump_gain"_a);
  module.def("mean_trees", mean_trees, "shapes"_a, "positions"_a, "negative_gradients"_a, "hessians"_a,
             "params"_a, "threads"_a);
}

}  // namespace splitwood
