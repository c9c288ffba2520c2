// The bindings of binned growth and of compact trees.
#include <nanobind/stl/unique_ptr.h>

#include "bindings/conversions.hpp"
#include "hist/growth.hpp"
#include "predict/compact.hpp"
#include "predict/neighbours.hpp"

using namespace nanobind::literals;

namespace splitwood {
namespace {

// Keeps alive the values that the trees point into.
struct HeldTrees {
  std::vector<Matrix> values;
  CompactTrees trees;
};

nb::dict grow(const HeldBinnedTable& held, const Vector<std::int32_t>& rows, const Matrix& values,
              const std::optional<Vector<double>>& weights, Index classes, std::string_view criterion,
              const SearchRules& search, const GrowthRules& growth, nb::handle python_comm, int threads) {
  const Targets targets = view_targets(values, weights, classes, held.table.rows);
  const Communicator comm = read_communicator(python_comm, held.table.rows);
  GrownTree tree = without_gil(
      [&] { return grow_binned(held.table, view(rows), targets, criterion, search, growth, comm, threads); });
  return write_tree(std::move(tree));
}

std::unique_ptr<HeldTrees> make_compact(nb::sequence trees, const std::vector<Matrix>& values,
                                        std::vector<Kind> kinds, std::vector<Index> categories) {
  require(!values.empty() && nb::len(trees) == values.size(), "each tree needs its values");
  const std::size_t width = values[0].shape(1);
  auto held = std::make_unique<HeldTrees>(
      HeldTrees{values, {std::move(kinds), std::move(categories), static_cast<Index>(width)}});
  for (std::size_t place = 0; place < values.size(); ++place) {
    const nb::object tree = trees[place];
    const auto weights = nb::cast<Vector<double>>(tree.attr("weighted_n_node_samples"));
    require(values[place].shape(0) == weights.size() && values[place].shape(1) == width,
            "each node needs its values");
    if (!held->trees.add(read_splits(tree), view(weights), values[place].data())) return nullptr;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  return held->trees.finish() ? std::move(held) : nullptr;
}

Result<double> sum_values(const HeldTrees& self, nb::handle table, Index rows, int threads,
                          const Vector<double>& start) {
  const HeldColumns columns(table, rows, self.trees.features());
  const auto width = static_cast<Index>(start.size());
  require(width == self.trees.width(), "each sum needs its start");
  auto sums = allocate<double>(rows, width);
  without_gil([&] {
    for (Index row = 0; row < rows; ++row) std::copy_n(start.data(), width, sums.data() + row * width);
    self.trees.add_values(columns.views, rows, threads, sums.data());
  });
  return sums;
}

Result<std::int32_t> find_leaves(const HeldTrees& self, nb::handle table, Index rows, int threads) {
  const HeldColumns columns(table, rows, self.trees.features());
  auto leaves = allocate<std::int32_t>(self.trees.size(), rows);
  without_gil([&] { self.trees.find_leaves(columns.views, rows, threads, leaves.data()); });
  return leaves;
}

Result<std::int32_t> neighbours(const Vector<std::int32_t>& child_count, const Vector<std::int32_t>& rows,
                                const Vector<double>& weights, Index fewest_rows,
                                const Vector<double>& shares, const Vector<std::int32_t>& nodes) {
  return hand_over(
      find_neighbours(view(child_count), view(rows), view(weights), fewest_rows, view(shares), view(nodes)));
}

}  // namespace

void bind_ensembles(nb::module_& module) {
  nb::enum_<Refining>(module, "Refining")
      .value("never", Refining::never)
      .value("when_crowded", Refining::when_crowded)
      .value("always", Refining::always);

  nb::class_<GrowthRules>(module, "GrowthRules")
      .def(nb::init<>())
      .def_rw("refining", &GrowthRules::refining)
      .def_rw("max_features", &GrowthRules::max_features)
      .def_rw("in_forest", &GrowthRules::in_forest)
      .def_rw("order_free", &GrowthRules::order_free)
      .def_rw("max_depth", &GrowthRules::max_depth)
      .def_rw("max_leaves", &GrowthRules::max_leaves)
      .def_rw("min_split_rows", &GrowthRules::min_split_rows)
      .def_rw("min_gain", &GrowthRules::min_gain)
      .def_rw("min_loss", &GrowthRules::min_loss);

  module.def("grow_binned", grow, "table"_a, "rows"_a, "targets"_a, "weights"_a.none(), "classes"_a,
             "criterion"_a, "search"_a, "growth"_a, "comm"_a, "threads"_a);

  nb::class_<HeldTrees>(module, "CompactTrees")
      .def("sum_values", sum_values, "columns"_a, "rows"_a, "threads"_a, "start"_a)
      .def("find_leaves", find_leaves, "columns"_a, "rows"_a, "threads"_a);
  module.def("find_neighbours", neighbours, "child_count"_a, "rows"_a, "weights"_a, "fewest_rows"_a,
             "shares"_a, "nodes"_a);
  module.def("make_compact", make_compact, "trees"_a, "values"_a, "kinds"_a, "categories"_a);
}

}  // namespace splitwood
