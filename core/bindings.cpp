// splitwood._core: converts arrays, releases the GIL, and holds no logic. See _core.pyi for the contract.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "frontier.hpp"
#include "parallel.hpp"
#include "partition.hpp"
#include "path_loss.hpp"
#include "threshold.hpp"
#include "walk.hpp"
#include "weakest_link.hpp"

namespace nb = nanobind;
using namespace nb::literals;
using namespace splitwood;

namespace {

template <class Item>
using Vector = nb::ndarray<const Item, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Matrix = nb::ndarray<const double, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using AnyColumn = nb::ndarray<nb::ro, nb::ndim<1>, nb::device::cpu>;
template <class Item>
using Result = nb::ndarray<nb::numpy, Item>;

template <class Item>
std::span<const Item> view(const Vector<Item>& array) {
  return {array.data(), array.size()};
}

template <class Item>
std::vector<Item> copy(const Vector<Item>& array) {
  return {array.data(), array.data() + array.size()};
}

template <class Item, class... Sizes>
Result<Item> allocate(Sizes... sizes) {
  Item* const data = new Item[(sizes * ...)];
  const nb::capsule owner(data, [](void* items) noexcept { delete[] static_cast<Item*>(items); });
  return Result<Item>(data, {static_cast<std::size_t>(sizes)...}, owner);
}

template <class Item, class Items, class Read = std::identity>
Result<Item> to_array(const Items& items, Read read = {}) {
  Result<Item> array = allocate<Item>(items.size());
  std::ranges::transform(items, array.data(), read);
  return array;
}

template <class Action>
auto without_gil(Action action) {
  const nb::gil_scoped_release released;
  return action();
}

std::vector<Column> view_columns(const std::vector<AnyColumn>& arrays, Index rows) {
  std::vector<Column> columns;
  for (const AnyColumn& array : arrays) {
    const bool single_precision = array.dtype() == nb::dtype<float>();
    require(single_precision || array.dtype() == nb::dtype<double>(), "a column must be float32 or float64");
    require(static_cast<Index>(array.size()) == rows, "the columns differ in length");
    columns.push_back({array.data(), static_cast<Index>(array.stride(0)), single_precision});
  }
  return columns;
}

Targets view_targets(const Matrix& values, const std::optional<Vector<double>>& weights, Index classes,
                     std::size_t rows) {
  require(values.shape(0) == rows && values.shape(1) > 0 && (!weights || weights->size() == rows),
          "each row needs a target and a weight");
  return {values.data(), weights ? weights->data() : nullptr, static_cast<Index>(values.shape(1)), classes};
}

Splits read_splits(nb::handle splits) {
  const auto integers = [&](const char* name) {
    return copy(nb::cast<Vector<std::int32_t>>(splits.attr(name)));
  };
  return {integers("child_count"),
          integers("feature"),
          integers("gap_branch"),
          integers("level_count"),
          integers("level_codes"),
          integers("level_branches"),
          copy(nb::cast<Vector<double>>(splits.attr("threshold"))),
          {}};
}

nb::dict write_splits(const Splits& splits) {
  nb::dict fields;
  fields["child_count"] = to_array<std::int32_t>(splits.child_count);
  fields["feature"] = to_array<std::int32_t>(splits.feature);
  fields["gap_branch"] = to_array<std::int32_t>(splits.gap_branch);
  fields["level_count"] = to_array<std::int32_t>(splits.level_count);
  fields["level_codes"] = to_array<std::int32_t>(splits.level_codes);
  fields["level_branches"] = to_array<std::int32_t>(splits.level_branches);
  fields["threshold"] = to_array<double>(splits.threshold);
  return fields;
}

// These two keep alive the arrays that the kernels point into.
struct HeldTable {
  std::vector<AnyColumn> arrays;
  SortedTable table;
};

struct HeldFrontier {
  std::vector<AnyColumn> arrays;
  Matrix targets;
  std::optional<Vector<double>> weights;
  Frontier frontier;
};

void create_table(HeldTable* self, const std::vector<AnyColumn>& arrays, const std::vector<Kind>& kinds,
                  int threads) {
  require(!arrays.empty() && arrays.size() == kinds.size(), "each column needs a kind");
  const Index rows = static_cast<Index>(arrays[0].size());
  std::vector<Column> columns = view_columns(arrays, rows);
  for (std::size_t i = 0; i < columns.size(); ++i) columns[i].kind = kinds[i];
  new (self) HeldTable{arrays, without_gil([&] { return SortedTable(columns, rows, threads); })};
}

void create_frontier(HeldFrontier* self, HeldTable& held, const Vector<std::int32_t>& rows, Matrix values,
                     std::optional<Vector<double>> weights, Index classes, std::string_view criterion,
                     const SearchRules& rules, int threads, bool take_table) {
  const Targets targets = view_targets(values, weights, classes, held.table.rows);
  SortedTable table = take_table ? std::move(held.table) : held.table;
  new (self) HeldFrontier{held.arrays, values, weights,
                          Frontier(std::move(table), copy(rows), targets, criterion, rules, threads)};
}

nb::tuple tally(HeldFrontier& self) {
  const std::vector<Node>& nodes = self.frontier.nodes();
  auto values = allocate<double>(nodes.size(), self.frontier.width());
  without_gil([&] { self.frontier.tally(values.data()); });
  return nb::make_tuple(to_array<std::int32_t>(nodes, &Node::size), to_array<double>(nodes, &Node::weight),
                        to_array<double>(nodes, &Node::loss), values);
}

Result<double> scan(HeldFrontier& self, const Vector<Index>& nodes) {
  auto scores = allocate<double>(self.frontier.column_count(), nodes.size());
  without_gil([&] { self.frontier.scan(view(nodes), scores.data()); });
  return scores;
}

nb::tuple describe(HeldFrontier& self, const Vector<Index>& features, const Vector<double>& scores) {
  auto gains = allocate<double>(features.size());
  const Splits splits =
      without_gil([&] { return self.frontier.describe(view(features), view(scores), gains.data()); });
  return nb::make_tuple(write_splits(splits), gains);
}

void route(HeldFrontier& self, nb::handle fields) {
  Splits splits = read_splits(fields);
  without_gil([&] { self.frontier.route(std::move(splits)); });
}

Result<std::int64_t> find_leaves(const Walker& walker, const std::vector<AnyColumn>& arrays, std::size_t rows,
                                 int threads) {
  const std::vector<Column> columns = view_columns(arrays, static_cast<Index>(rows));
  auto leaves = allocate<std::int64_t>(rows);
  without_gil([&] { walker.find_leaves(columns, static_cast<Index>(rows), threads, leaves.data()); });
  return leaves;
}

Result<double> find_collapse_prices(const Vector<std::int32_t>& child_count, const Vector<double>& gains) {
  auto prices = allocate<double>(child_count.size());
  without_gil([&] { collapse_prices(view(child_count), view(gains), prices.data()); });
  return prices;
}

void score_paths(const Vector<std::int32_t>& parent, const Vector<std::int32_t>& first_step,
                 const Vector<double>& values, const Vector<std::int64_t>& leaves,
                 const Vector<std::int32_t>& blocks, const Matrix& targets,
                 const std::optional<Vector<double>>& weights, Index classes, const Vector<double>& knees,
                 const nb::ndarray<double, nb::ndim<2>, nb::c_contig, nb::device::cpu>& changes) {
  const HeldOutRows rows{view(leaves), view(blocks), view_targets(targets, weights, classes, leaves.size())};
  without_gil([&] {
    add_path_losses({view(parent), view(first_step), view(values)}, rows, view(knees),
                    static_cast<Index>(changes.shape(1)), {changes.data(), changes.size()});
  });
}

}  // namespace

NB_MODULE(_core, module) {
  // Users rightly keep models in globals until exit.
  nb::set_leak_warnings(false);
  throw_if_interrupted = [] {
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };

  module.attr("TIE_TOLERANCE") = tie_tolerance;

  nb::enum_<Kind>(module, "Kind")
      .value("number", Kind::number)
      .value("date", Kind::date)
      .value("ordered", Kind::ordered)
      .value("category", Kind::category);

  nb::class_<SearchRules>(module, "SearchRules")
      .def(nb::init<Index, double, double, std::vector<int>, bool, std::uint64_t>(), "min_leaf_rows"_a = 1,
           "min_leaf_weight"_a = 0.0, "category_penalty"_a = 0.0, "directions"_a = std::vector<int>(),
           "random_cuts"_a = false, "seed"_a = 0);

  nb::class_<HeldTable>(module, "SortedTable")
      .def("__init__", create_table, "columns"_a, "kinds"_a, "threads"_a);

  nb::class_<HeldFrontier>(module, "Frontier")
      .def("__init__", create_frontier, "table"_a, "rows"_a, "targets"_a, "weights"_a.none(), "classes"_a,
           "criterion"_a, "rules"_a, "threads"_a, "take_table"_a = false)
      .def("tally", tally)
      .def(
          "bound",
          [](HeldFrontier& self, const Vector<double>& lowest, const Vector<double>& highest) {
            self.frontier.bound(view(lowest), view(highest));
          },
          "lowest"_a, "highest"_a)
      .def("scan", scan, "nodes"_a)
      .def("describe", describe, "features"_a, "scores"_a)
      .def("route", route, "splits"_a);

  nb::class_<Walker>(module, "Walker")
      .def(
          "__init__",
          [](Walker* self, nb::handle splits, const Vector<std::int32_t>& default_branch,
             const std::vector<Kind>& kinds) {
            new (self) Walker(read_splits(splits), copy(default_branch), kinds);
          },
          "splits"_a, "default_branch"_a, "kinds"_a)
      .def_prop_ro("features", &Walker::features)
      .def("find_leaves", find_leaves, "columns"_a, "rows"_a, "threads"_a);

  module.def("collapse_prices", find_collapse_prices, "child_count"_a, "gains"_a);
  module.def("add_path_losses", score_paths, "parent"_a, "first_step"_a, "values"_a, "leaves"_a, "blocks"_a,
             "targets"_a, "weights"_a.none(), "classes"_a, "knees"_a, "changes"_a.noconvert());
  module.def("allow_vector_instructions", allow_vector_instructions, "allowed"_a);
  module.def("threshold_between", threshold_between, "low"_a, "high"_a, "kind"_a, "single_precision"_a);
}
