// splitwood._core: converts arrays, releases the GIL, and holds no logic. See _core.pyi for the contract.
#include "bindings/conversions.hpp"
#include "common/parallel.hpp"
#include "common/vectors.hpp"
#include "data/threshold.hpp"
#include "exact/frontier.hpp"
#include "predict/tree_predictor.hpp"
#include "pruning/error_pruning.hpp"
#include "pruning/path_loss.hpp"
#include "pruning/weakest_link.hpp"
#include "tree/monotonic.hpp"

using namespace nanobind::literals;
using namespace splitwood;

namespace {

// These two keep alive the arrays that the kernels point into.
struct HeldTable {
  HeldColumns columns;
  SortedTable table;
};

struct HeldFrontier {
  HeldColumns columns;
  Matrix targets;
  std::optional<Vector<double>> weights;
  Frontier frontier;
};

void check_within(const Vector<std::int32_t>& chosen, Index rows) {
  for (const Index row : view(chosen)) require(row >= 0 && row < rows, "no such row");
}

void create_table(HeldTable* self, nb::sequence arrays, const std::vector<Kind>& kinds, int threads) {
  require(!kinds.empty() && nb::len(arrays) == kinds.size(), "each column needs a kind");
  const auto rows = static_cast<Index>(nb::len(nb::object(arrays[0])));
  const HeldColumns columns(arrays, rows, std::span(kinds));
  new (self) HeldTable{columns, without_gil([&] { return SortedTable(columns.views, rows, threads); })};
}

void create_frontier(HeldFrontier* self, HeldTable& held, const Vector<std::int32_t>& rows, Matrix values,
                     std::optional<Vector<double>> weights, Index classes, std::string_view criterion,
                     const SearchRules& rules, int threads, bool take_table) {
  const Targets targets = view_targets(values, weights, classes, held.table.rows);
  SortedTable table = take_table ? std::move(held.table) : held.table;
  new (self) HeldFrontier{held.columns, values, weights,
                          Frontier(std::move(table), copy(rows), targets, criterion, rules, threads)};
}

nb::tuple summarise(HeldFrontier& self) {
  const std::vector<Node>& nodes = self.frontier.nodes();
  auto values = allocate<double>(nodes.size(), self.frontier.width());
  without_gil([&] { self.frontier.summarise(values.data()); });
  return nb::make_tuple(to_array<std::int32_t>(nodes, &Node::size), to_array<double>(nodes, &Node::weight),
                        to_array<double>(nodes, &Node::loss), values);
}

Result<double> scan(HeldFrontier& self, const Vector<Index>& nodes, std::uint8_t planes) {
  auto results = allocate<double>(Index{planes}, self.frontier.column_count(), nodes.size());
  without_gil([&] { self.frontier.scan(view(nodes), planes, results.data()); });
  return results;
}

nb::tuple describe(HeldFrontier& self, const Vector<Index>& features, const Vector<double>& scores) {
  auto gains = allocate<double>(features.size());
  const Splits splits =
      without_gil([&] { return self.frontier.describe(view(features), view(scores), gains.data()); });
  return nb::make_tuple(write_splits(splits), gains);
}

nb::tuple find_surrogates(HeldFrontier& self, nb::handle fields, Index most) {
  Splits splits = read_splits(fields);
  std::vector<double> agreements;
  const Surrogates found =
      without_gil([&] { return self.frontier.find_surrogates(std::move(splits), most, agreements); });
  return nb::make_tuple(to_array<std::int32_t>(found.count), write_splits(found.splits),
                        to_array<double>(agreements));
}

void route(HeldFrontier& self, nb::handle split_fields, nb::handle surrogate_fields) {
  Splits splits = read_splits(split_fields);
  Surrogates surrogates = read_surrogates(surrogate_fields);
  without_gil([&] { self.frontier.route(std::move(splits), std::move(surrogates)); });
}

void create_predictor(TreePredictor* self, nb::handle splits, nb::handle surrogates,
                      const Vector<std::int32_t>& heaviest_branch, const Vector<double>& weights, bool stops,
                      const std::vector<Kind>& kinds) {
  new (self) TreePredictor(read_splits(splits), read_surrogates(surrogates), copy(heaviest_branch),
                           copy(weights), stops, kinds);
}

nb::tuple find_shares(const TreePredictor& predictor, nb::handle arrays, Index begin, Index rows,
                      Index enough) {
  const HeldColumns columns(arrays, rows, predictor.features());
  const Shares shares =
      without_gil([&] { return predictor.find_shares(columns.views, begin, rows, enough); });
  return nb::make_tuple(to_array<std::int64_t>(shares.rows), to_array<std::int64_t>(shares.nodes),
                        to_array<double>(shares.fractions));
}

Result<double> estimate_errors(const Vector<double>& cases, const Vector<double>& errors, double confidence,
                               double deviate) {
  require(cases.size() == errors.size(), "the arrays differ in length");
  auto estimates = allocate<double>(cases.size());
  std::ranges::transform(view(cases), view(errors), estimates.data(), ErrorBound{confidence, deviate});
  return estimates;
}

nb::tuple raise_subtrees(nb::handle fields, nb::handle arrays, const std::vector<Kind>& kinds,
                         const Vector<std::int32_t>& rows, const Matrix& values,
                         const std::optional<Vector<double>>& weights, Index classes, double confidence,
                         double deviate) {
  const auto table_rows = static_cast<Index>(values.shape(0));
  check_within(rows, table_rows);
  const HeldColumns columns(arrays, table_rows, std::span(kinds));
  const Targets targets = view_targets(values, weights, classes, table_rows);
  Splits splits = read_splits(fields);
  const PrunedTree tree = without_gil([&] {
    return prune_and_raise(std::move(splits), columns.views, view(rows), targets, {confidence, deviate});
  });
  return nb::make_tuple(write_splits(tree.splits), to_array<std::int32_t>(tree.rows),
                        to_array<double>(tree.counts));
}

Result<std::int64_t> find_leaves(const TreePredictor& predictor, nb::handle arrays, Index rows, int threads,
                                 const std::optional<Vector<std::int32_t>>& chosen) {
  const HeldColumns columns(arrays, rows, predictor.features());
  if (chosen) check_within(*chosen, rows);
  const Index count = chosen ? static_cast<Index>(chosen->size()) : rows;
  auto leaves = allocate<std::int64_t>(count);
  without_gil([&] {
    predictor.find_leaves(columns.views, chosen ? chosen->data() : nullptr, count, threads, leaves.data());
  });
  return leaves;
}

nb::tuple find_detours(const TreePredictor& predictor, nb::handle arrays, Index rows,
                       const Vector<std::int32_t>& chosen, const Vector<std::int32_t>& donors) {
  const HeldColumns columns(arrays, rows, predictor.features());
  check_within(chosen, rows);
  check_within(donors, rows);
  Detours found =
      without_gil([&] { return predictor.find_detours(columns.views, view(chosen), view(donors)); });
  return nb::make_tuple(hand_over(std::move(found.places)), hand_over(std::move(found.features)),
                        hand_over(std::move(found.leaves)));
}

Result<double> find_collapse_prices(const Vector<std::int32_t>& child_count, const Vector<double>& gains) {
  auto prices = allocate<double>(child_count.size());
  without_gil([&] { collapse_prices(view(child_count), view(gains), prices.data()); });
  return prices;
}

Result<double> monotonic_values(nb::handle tree, const std::vector<Kind>& kinds, const Vector<double>& given,
                                const std::vector<int>& monotonic_cst, Index most) {
  require(monotonic_cst.size() == kinds.size(), "each column needs a direction");
  Splits splits = read_splits(tree);
  splits.check(kinds);
  const auto heaviest = copy(nb::cast<Vector<std::int32_t>>(tree.attr("heaviest_branch")));
  const auto weights = copy(nb::cast<Vector<double>>(tree.attr("weighted_n_node_samples")));
  std::vector<double> values = copy(given);
  without_gil([&] { make_monotonic(splits, heaviest, weights, monotonic_cst, most, values); });
  return hand_over(std::move(values));
}

void score_paths(const Vector<std::int32_t>& parent, const Vector<std::int32_t>& first_step,
                 const Vector<double>& values, const Vector<std::int64_t>& leaves,
                 const Vector<std::int32_t>& blocks, const Matrix& targets,
                 const std::optional<Vector<double>>& weights, Index classes, const Vector<double>& deltas,
                 double bound,
                 const nb::ndarray<double, nb::ndim<2>, nb::c_contig, nb::device::cpu>& changes) {
  const HeldOutRows rows{view(leaves), view(blocks), view_targets(targets, weights, classes, leaves.size())};
  without_gil([&] {
    add_path_losses({view(parent), view(first_step), view(values)}, rows, view(deltas),
                    bound > 0 ? Grid(bound) : Grid(), static_cast<Index>(changes.shape(1)),
                    {changes.data(), changes.size()});
  });
}

}  // namespace

NB_MODULE(_core, module) {
  // Users rightly keep models in globals until exit.
  nb::set_leak_warnings(false);
  throw_if_interrupted = [] {
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    nb::module_::import_("splitwood.threads").attr("stop_if_abandoned")();
  };

  module.attr("TIE_TOLERANCE") = tie_tolerance;
  module.attr("PRUNING_MARGIN") = pruning_margin;

  nb::enum_<Kind>(module, "Kind")
      .value("number", Kind::number)
      .value("date", Kind::date)
      .value("ordered", Kind::ordered)
      .value("category", Kind::category);

  nb::enum_<MissingRule>(module, "MissingRule")
      .value("learn", MissingRule::learn)
      .value("own_branch", MissingRule::own_branch)
      .value("share", MissingRule::share)
      .value("surrogate", MissingRule::surrogate);

  nb::class_<SearchRules>(module, "SearchRules")
      .def(nb::init<>())
      .def_rw("missing", &SearchRules::missing)
      .def_rw("branch_per_category", &SearchRules::branch_per_category)
      .def_rw("min_leaf_rows", &SearchRules::min_leaf_rows)
      .def_rw("min_leaf_weight", &SearchRules::min_leaf_weight)
      .def_rw("two_branches_suffice", &SearchRules::two_branches_suffice)
      .def_rw("min_side_share", &SearchRules::min_side_share)
      .def_rw("min_side_cap", &SearchRules::min_side_cap)
      .def_rw("resolutions", &SearchRules::resolutions)
      .def_rw("least_improvement", &SearchRules::least_improvement)
      .def_rw("plain_midpoints", &SearchRules::plain_midpoints)
      .def_rw("category_penalty", &SearchRules::category_penalty)
      .def_rw("monotonic_cst", &SearchRules::monotonic_cst)
      .def_rw("features", &SearchRules::features)
      .def_rw("random_cuts", &SearchRules::random_cuts)
      .def_rw("seed", &SearchRules::seed);

  nb::class_<HeldTable>(module, "SortedTable")
      .def("__init__", create_table, "columns"_a, "kinds"_a, "threads"_a);

  nb::class_<HeldFrontier>(module, "Frontier")
      .def("__init__", create_frontier, "table"_a, "rows"_a, "targets"_a, "weights"_a.none(), "classes"_a,
           "criterion"_a, "rules"_a, "threads"_a, "take_table"_a = false)
      .def("summarise", summarise)
      .def(
          "rows_of",
          [](HeldFrontier& self, Index node) { return to_array<std::int32_t>(self.frontier.rows_of(node)); },
          "node"_a)
      .def("scan", scan, "nodes"_a, "planes"_a = 1)
      .def("describe", describe, "features"_a, "scores"_a)
      .def("find_surrogates", find_surrogates, "splits"_a, "most"_a)
      .def("route", route, "splits"_a, "surrogates"_a.none());

  nb::class_<TreePredictor>(module, "TreePredictor")
      .def("__init__", create_predictor, "splits"_a, "surrogates"_a.none(), "heaviest_branch"_a, "weights"_a,
           "stops"_a, "kinds"_a)
      .def_prop_ro("features", &TreePredictor::features)
      .def("find_leaves", find_leaves, "columns"_a, "rows"_a, "threads"_a, "chosen"_a.none() = nb::none())
      .def("find_detours", find_detours, "columns"_a, "rows"_a, "chosen"_a, "donors"_a)
      .def("find_shares", find_shares, "columns"_a, "begin"_a, "rows"_a, "enough"_a);

  module.def("collapse_prices", find_collapse_prices, "child_count"_a, "gains"_a);
  module.def("add_path_losses", score_paths, "parent"_a, "first_step"_a, "values"_a, "leaves"_a, "blocks"_a,
             "targets"_a, "weights"_a.none(), "classes"_a, "deltas"_a, "bound"_a, "changes"_a.noconvert());
  module.def("make_monotonic", monotonic_values, "tree"_a, "kinds"_a, "values"_a, "monotonic_cst"_a,
             "most"_a);
  module.def("estimate_errors", estimate_errors, "cases"_a, "errors"_a, "confidence"_a, "deviate"_a);
  module.def("prune_and_raise", raise_subtrees, "splits"_a, "columns"_a, "kinds"_a, "rows"_a, "targets"_a,
             "weights"_a.none(), "classes"_a, "confidence"_a, "deviate"_a);
  module.def("limit_vector_bits", [](int bits) { vector_bits_allowed = bits; }, "bits"_a);
  bind_bins(module);
  bind_distributed(module);
  bind_ensembles(module);
  bind_boosting(module);
  bind_lookahead(module);
  bind_shap(module);
  module.def("threshold_between", threshold_between, "low"_a, "high"_a, "kind"_a, "single_precision"_a);
}
