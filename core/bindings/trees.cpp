// The bindings that grow and prune one tree: the exact engine, the histogram engine and lookahead search.
#include "bindings/conversions.hpp"
#include "exact/frontier.hpp"
#include "hist/growth.hpp"
#include "lookahead/search.hpp"
#include "pruning/error_pruning.hpp"
#include "pruning/path_loss.hpp"
#include "pruning/weakest_link.hpp"
#include "tree/monotonic.hpp"

namespace splitwood {
namespace {

void create_table(Held<SortedTable>* self, nb::sequence arrays, const std::vector<Kind>& kinds, int threads) {
  require(!kinds.empty() && nb::len(arrays) == kinds.size(), "each column needs a kind");
  const auto rows = static_cast<Index>(nb::len(nb::object(arrays[0])));
  const HeldColumns columns(arrays, rows, std::span(kinds));
  new (self)
      Held<SortedTable>{{columns}, without_gil([&] { return SortedTable(columns.views, rows, threads); })};
}

void create_frontier(Held<Frontier>* self, Held<SortedTable>& table, const Integers& rows, Matrix values,
                     Weights weights, Index classes, std::string_view criterion, const SearchRules& rules,
                     int threads, bool take_table) {
  const Targets targets = view_targets(values, weights, classes, table.kernel.rows);
  SortedTable sorted = take_table ? std::move(table.kernel) : table.kernel;
  new (self) Held<Frontier>{{table.owners, values, weights},
                            {std::move(sorted), copy(rows), targets, criterion, rules, threads}};
}

nb::tuple summarise(Held<Frontier>& self) {
  const std::vector<Node>& nodes = self.kernel.nodes();
  auto values = allocate<double>(nodes.size(), self.kernel.width());
  without_gil([&] { self.kernel.summarise(values.data()); });
  return nb::make_tuple(to_array<std::int32_t>(nodes, &Node::size), to_array<double>(nodes, &Node::weight),
                        to_array<double>(nodes, &Node::loss), values);
}

auto rows_of(Held<Frontier>& self, Index node) { return to_array<std::int32_t>(self.kernel.rows_of(node)); }

Result<double> scan(Held<Frontier>& self, const Vector<Index>& nodes, std::uint8_t planes) {
  auto results = allocate<double>(Index{planes}, self.kernel.column_count(), nodes.size());
  without_gil([&] { self.kernel.scan(nodes, planes, results.data()); });
  return results;
}

nb::tuple describe(Held<Frontier>& self, const Vector<Index>& features, const Doubles& scores) {
  auto gains = allocate<double>(features.size());
  Splits splits = without_gil([&] { return self.kernel.describe(features, scores, gains.data()); });
  return nb::make_tuple(write_splits(std::move(splits)), gains);
}

nb::tuple find_surrogates(Held<Frontier>& self, nb::handle fields, Index most) {
  Splits splits = read_splits(fields);
  std::vector<double> agreements;
  auto found = without_gil([&] { return self.kernel.find_surrogates(std::move(splits), most, agreements); });
  return nb::make_tuple(release(found.count), write_splits(std::move(found.splits)), release(agreements));
}

void route(Held<Frontier>& self, nb::handle split_fields, nb::handle surrogate_fields) {
  Splits splits = read_splits(split_fields);
  Surrogates surrogates = read_surrogates(surrogate_fields);
  without_gil([&] { self.kernel.route(std::move(splits), std::move(surrogates)); });
}

nb::dict grow(const Held<BinnedTable>& table, const Integers& rows, const Matrix& values,
              const Weights& weights, Index classes, std::string_view criterion, const SearchRules& search,
              const GrowthRules& growth, nb::handle python_comm, int threads) {
  const Targets targets = view_targets(values, weights, classes, table.kernel.rows);
  const Communicator comm = read_communicator(python_comm, table.kernel.rows);
  return write_tree(without_gil(
      [&] { return grow_binned(table.kernel, rows, targets, criterion, search, growth, comm, threads); }));
}

nb::list look_ahead(const Held<BinnedTable>& table, const Integers& rows, const Matrix& values,
                    const Weights& weights, Index classes, const SearchRules& search,
                    const LookaheadRules& rules, int threads, nb::callable listener) {
  const Targets targets = view_targets(values, weights, classes, table.kernel.rows);
  const auto report = [&](double done) {
    const nb::gil_scoped_acquire acquired;
    listener(done);
  };
  auto trees = without_gil(
      [&] { return search_trees(table.kernel, rows, targets, search, rules, std::max(threads, 1), report); });
  nb::list found;
  for (GrownTree& tree : trees) found.append(write_tree(std::move(tree)));
  return found;
}

Result<double> monotonic_values(nb::handle tree, const std::vector<Kind>& kinds, const Doubles& given,
                                const std::vector<int>& monotonic_cst, Index most) {
  require(monotonic_cst.size() == kinds.size(), "each column needs a monotonic constraint");
  Splits splits = read_splits(tree);
  splits.check(kinds);
  const auto heaviest = read_field<std::int32_t>(tree, "heaviest_branch");
  std::vector<double> weights = read_field<double>(tree, "weighted_n_node_samples"), values = copy(given);
  without_gil([&] { make_monotonic(splits, heaviest, weights, monotonic_cst, most, values); });
  return release(values);
}

Result<double> find_collapse_prices(const Integers& child_count, const Doubles& gains) {
  auto prices = allocate<double>(child_count.size());
  without_gil([&] { collapse_prices(child_count, gains, prices.data()); });
  return prices;
}

void score_paths(const Integers& parent, const Integers& first_step, const Doubles& values,
                 const Vector<std::int64_t>& leaves, const Integers& blocks, const Matrix& targets,
                 const Weights& weights, Index classes, const Doubles& deltas, double bound,
                 const InPlace<2>& changes) {
  const HeldOutRows rows{leaves, blocks, view_targets(targets, weights, classes, leaves.size())};
  without_gil([&] {
    add_path_losses({parent, first_step, values}, rows, deltas, bound > 0 ? Grid(bound) : Grid(),
                    static_cast<Index>(changes.shape(1)), {writable_data(changes), changes.size()});
  });
}

Result<double> estimate_errors(const Doubles& cases, const Doubles& errors, double confidence,
                               double deviate) {
  require(cases.size() == errors.size(), "the arrays differ in length");
  auto estimates = allocate<double>(cases.size());
  std::ranges::transform(cases, errors, estimates.data(), ErrorBound{confidence, deviate});
  return estimates;
}

nb::tuple raise_subtrees(nb::handle fields, nb::handle arrays, const std::vector<Kind>& kinds,
                         const Integers& rows, const Matrix& values, const Weights& weights, Index classes,
                         double confidence, double deviate) {
  const auto table_rows = static_cast<Index>(values.shape(0));
  check_within(rows, table_rows);
  const HeldColumns columns(arrays, table_rows, std::span(kinds));
  const Targets targets = view_targets(values, weights, classes, table_rows);
  Splits splits = read_splits(fields);
  PrunedTree tree = without_gil([&] {
    return prune_and_raise(std::move(splits), columns.views, rows, targets, {confidence, deviate});
  });
  return nb::make_tuple(write_splits(std::move(tree.splits)), release(tree.rows), release(tree.counts));
}

}  // namespace

void bind_trees(nb::module_& module) {
  module.attr("TIE_TOLERANCE") = tie_tolerance;
  module.attr("PRUNING_MARGIN") = pruning_margin;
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
  nb::class_<LookaheadRules>(module, "LookaheadRules")
      .def(nb::init<>())
      .def_rw("max_depth", &LookaheadRules::max_depth)
      .def_rw("max_leaves", &LookaheadRules::max_leaves)
      .def_rw("counts_errors", &LookaheadRules::counts_errors)
      .def_rw("work", &LookaheadRules::work)
      .def_rw("most_rows_searched", &LookaheadRules::most_rows_searched)
      .def_rw("leaf_penalty", &LookaheadRules::leaf_penalty, "penalty"_a.none());
  nb::class_<Held<SortedTable>>(module, "SortedTable")
      .def("__init__", create_table, "columns"_a, "kinds"_a, "threads"_a);
  nb::class_<Held<Frontier>>(module, "Frontier")
      .def("__init__", create_frontier, "table"_a, "rows"_a, "targets"_a, "weights"_a.none(), "classes"_a,
           "criterion"_a, "rules"_a, "threads"_a, "take_table"_a = false)
      .def("summarise", summarise)
      .def("rows_of", rows_of, "node"_a)
      .def("scan", scan, "nodes"_a, "planes"_a = 1)
      .def("describe", describe, "features"_a, "scores"_a)
      .def("find_surrogates", find_surrogates, "splits"_a, "most"_a)
      .def("route", route, "splits"_a, "surrogates"_a.none());
  module.def("grow_binned", grow, "table"_a, "rows"_a, "targets"_a, "weights"_a.none(), "classes"_a,
             "criterion"_a, "search"_a, "growth"_a, "comm"_a, "threads"_a);
  module.def("search_trees", look_ahead, "table"_a, "rows"_a, "targets"_a, "weights"_a.none(), "classes"_a,
             "search"_a, "rules"_a, "threads"_a, "report"_a);
  module.def("make_monotonic", monotonic_values, "tree"_a, "kinds"_a, "values"_a, "monotonic_cst"_a,
             "most"_a);
  module.def("collapse_prices", find_collapse_prices, "child_count"_a, "gains"_a);
  module.def("add_path_losses", score_paths, "parent"_a, "first_step"_a, "values"_a, "leaves"_a, "blocks"_a,
             "targets"_a, "weights"_a.none(), "classes"_a, "deltas"_a, "bound"_a, "changes"_a.noconvert());
  module.def("estimate_errors", estimate_errors, "cases"_a, "errors"_a, "confidence"_a, "deviate"_a);
  module.def("prune_and_raise", raise_subtrees, "splits"_a, "columns"_a, "kinds"_a, "rows"_a, "targets"_a,
             "weights"_a.none(), "classes"_a, "confidence"_a, "deviate"_a);
}

}  // namespace splitwood
