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
                     Weights weights, Index classes, std::string_view criterion, const SearchParams& params,
                     int threads, bool take_table) {
  const Targets targets = view_targets(values, weights, classes, table.kernel.rows);
  SortedTable sorted = take_table ? std::move(table.kernel) : table.kernel;
  new (self) Held<Frontier>{{table.owners, values, weights},
                            {std::move(sorted), copy(rows), targets, criterion, params, threads}};
}

nb::tuple summarise(Held<Frontier>& self) {
  const std::vector<Node>& nodes = self.kernel.nodes();
  auto values = allocate<double>(nodes.size(), self.kernel.width());
  without_gil([&] { self.kernel.summarise(values.data()); });
  return nb::make_tuple(to_array<std::int32_t>(nodes, &Node::size), to_array<double>(nodes, &Node::weight),
                        to_array<double>(nodes, &Node::loss), values);
}

auto rows_of(Held<Frontier>& self, Index node) { return to_array<std::int32_t>(self.kernel.rows_of(node)); }

Result<double> scan(Held<Frontier>& self, const Vector<Index>& nodes, std::uint8_t statistics,
                    const std::optional<Input<const bool, nb::ndim<2>, nb::c_contig>>& wanted) {
  require(!wanted || wanted->size() == self.kernel.column_count() * nodes.size(),
          "each column of each node needs a flag");
  auto results = allocate<double>(Index{statistics}, self.kernel.column_count(), nodes.size());
  without_gil(
      [&] { self.kernel.scan(nodes, statistics, wanted ? wanted->data() : nullptr, results.data()); });
  return results;
}

nb::tuple scan_sparse(Held<Frontier>& self, const Vector<Index>& nodes, std::uint8_t statistics) {
  SparseScores found = without_gil([&] { return self.kernel.scan_sparse(nodes, statistics); });
  return nb::make_tuple(release(found.starts), release(found.columns), release(found.results));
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

nb::dict write_binned_tree(BinnedTree tree) {
  nb::dict fields = write_tree(std::move(static_cast<GrownTree&>(tree)));
  if (!tree.class_counts.empty())
    fields["value"] = nb::make_tuple(release(tree.class_counts), release(tree.classes), fields["value"]);
  return fields;
}

nb::dict grow(const Held<BinnedTable>& table, const Integers& rows, const Matrix& values,
              const Weights& weights, Index classes, std::string_view criterion, const SearchParams& search,
              const GrowthParams& growth, nb::handle python_comm, int threads) {
  const Targets targets = view_targets(values, weights, classes, table.kernel.rows);
  const Communicator comm = read_communicator(python_comm, table.kernel.rows);
  return write_binned_tree(without_gil(
      [&] { return grow_binned(table.kernel, rows, targets, criterion, search, growth, comm, threads); }));
}

nb::list grow_each(const Held<BinnedTable>& table, const Matrix& values, const std::vector<Weights>& samples,
                   const std::vector<std::uint64_t>& seeds, Index classes, std::string_view criterion,
                   SearchParams search, const GrowthParams& growth, int threads) {
  require(samples.size() == seeds.size(), "each tree needs a seed");
  const Index length = table.kernel.rows;
  std::vector<BinnedTree> trees;
  without_gil([&] {
    std::vector<std::int32_t> rows(length);
    for (std::size_t place = 0; place < seeds.size(); ++place) {
      const Targets targets = view_targets(values, samples[place], classes, length);
      std::size_t count = 0;
      for (std::int32_t row = 0; row < length; ++row) {
        rows[count] = row;
        count += targets.weight(row) > 0;
      }
      search.seed = seeds[place];
      trees.push_back(grow_binned(table.kernel, std::span(rows).first(count), targets, criterion, search,
                                  growth, {0, length}, threads));
    }
  });
  nb::list grown;
  for (BinnedTree& tree : trees) grown.append(write_binned_tree(std::move(tree)));
  return grown;
}

nb::list look_ahead(const Held<BinnedTable>& table, const Integers& rows, const Matrix& values,
                    const Weights& weights, Index classes, const SearchParams& search,
                    const LookaheadParams& params, int threads, nb::callable listener) {
  const Targets targets = view_targets(values, weights, classes, table.kernel.rows);
  const auto report = [&](double done) {
    const nb::gil_scoped_acquire acquired;
    listener(done);
  };
  auto trees = without_gil([&] {
    return search_trees(table.kernel, rows, targets, search, params, std::max(threads, 1), report);
  });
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

Result<double> find_effective_alphas(const Integers& child_count, const Doubles& gains) {
  auto alphas = allocate<double>(child_count.size());
  without_gil([&] { effective_alphas(child_count, gains, alphas.data()); });
  return alphas;
}

void score_paths(const Integers& parent, const Integers& first_step, const Doubles& values,
                 const Vector<std::int64_t>& leaves, const Integers& blocks, const Matrix& targets,
                 const Weights& weights, Index classes, const Doubles& deltas, double bound,
                 const InPlace<2>& changes) {
  const HeldOutRows rows{leaves, blocks, view_targets(targets, weights, classes, leaves.size())};
  without_gil([&] {
    add_path_losses({parent, first_step, values}, rows, deltas, bound > 0 ? Quantizer(bound) : Quantizer(),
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
  nb::class_<Interactions>(module, "Interactions")
      .def(nb::init<std::vector<std::vector<std::int32_t>>, bool>(), "groups"_a, "pairwise"_a)
      .def(
          "allowed_after",
          [](const Interactions& self, const std::vector<std::int32_t>& path) {
            return self.allowed_after(path);
          },
          "path"_a);
  nb::class_<SearchParams>(module, "SearchParams")
      .def(nb::init<>())
      .def_rw("missing", &SearchParams::missing)
      .def_rw("branch_per_category", &SearchParams::branch_per_category)
      .def_rw("min_leaf_rows", &SearchParams::min_leaf_rows)
      .def_rw("min_leaf_weight", &SearchParams::min_leaf_weight)
      .def_rw("two_branches_suffice", &SearchParams::two_branches_suffice)
      .def_rw("min_side_share", &SearchParams::min_side_share)
      .def_rw("min_side_cap", &SearchParams::min_side_cap)
      .def_rw("resolutions", &SearchParams::resolutions)
      .def_rw("least_improvement", &SearchParams::least_improvement)
      .def_rw("plain_midpoints", &SearchParams::plain_midpoints)
      .def_rw("category_penalty", &SearchParams::category_penalty)
      .def_rw("monotonic_cst", &SearchParams::monotonic_cst)
      .def_rw("interactions", &SearchParams::interactions)
      .def_rw("features", &SearchParams::features)
      .def_rw("random_cuts", &SearchParams::random_cuts)
      .def_rw("seed", &SearchParams::seed);
  nb::enum_<ExactThresholds>(module, "ExactThresholds")
      .value("never", ExactThresholds::never)
      .value("when_few_bins", ExactThresholds::when_few_bins)
      .value("always", ExactThresholds::always);
  nb::class_<GrowthParams>(module, "GrowthParams")
      .def(nb::init<>())
      .def_rw("exact_thresholds", &GrowthParams::exact_thresholds)
      .def_rw("max_features", &GrowthParams::max_features)
      .def_rw("in_forest", &GrowthParams::in_forest)
      .def_rw("exact_sums", &GrowthParams::exact_sums)
      .def_rw("lists_classes", &GrowthParams::lists_classes)
      .def_rw("max_depth", &GrowthParams::max_depth)
      .def_rw("max_leaves", &GrowthParams::max_leaves)
      .def_rw("min_split_rows", &GrowthParams::min_split_rows)
      .def_rw("min_gain", &GrowthParams::min_gain)
      .def_rw("min_loss", &GrowthParams::min_loss);
  nb::class_<LookaheadParams>(module, "LookaheadParams")
      .def(nb::init<>())
      .def_rw("max_depth", &LookaheadParams::max_depth)
      .def_rw("max_leaves", &LookaheadParams::max_leaves)
      .def_rw("counts_errors", &LookaheadParams::counts_errors)
      .def_rw("work", &LookaheadParams::work)
      .def_rw("by_entropy", &LookaheadParams::by_entropy)
      .def_rw("rollouts", &LookaheadParams::rollouts)
      .def_rw("most_rows_searched", &LookaheadParams::most_rows_searched)
      .def_rw("leaf_penalty", &LookaheadParams::leaf_penalty, "penalty"_a.none());
  nb::class_<Held<SortedTable>>(module, "SortedTable")
      .def("__init__", create_table, "columns"_a, "kinds"_a, "threads"_a);
  nb::class_<Held<Frontier>>(module, "Frontier")
      .def("__init__", create_frontier, "table"_a, "rows"_a, "targets"_a, "weights"_a.none(), "classes"_a,
           "criterion"_a, "params"_a, "threads"_a, "take_table"_a = false)
      .def("summarise", summarise)
      .def("rows_of", rows_of, "node"_a)
      .def("scan", scan, "nodes"_a, "statistics"_a = 1, "wanted"_a.none() = nb::none())
      .def_prop_ro("is_sparse", [](const Held<Frontier>& self) { return self.kernel.is_sparse(); })
      .def("scan_sparse", scan_sparse, "nodes"_a, "statistics"_a)
      .def("describe", describe, "features"_a, "scores"_a)
      .def("find_surrogates", find_surrogates, "splits"_a, "most"_a)
      .def("route", route, "splits"_a, "surrogates"_a.none());
  module.def("grow_binned", grow, "table"_a, "rows"_a, "targets"_a, "weights"_a.none(), "classes"_a,
             "criterion"_a, "search"_a, "growth"_a, "comm"_a, "threads"_a);
  module.def("grow_each_binned", grow_each, "table"_a, "targets"_a, "samples"_a, "seeds"_a, "classes"_a,
             "criterion"_a, "search"_a, "growth"_a, "threads"_a);
  module.def("search_trees", look_ahead, "table"_a, "rows"_a, "targets"_a, "weights"_a.none(), "classes"_a,
             "search"_a, "params"_a, "threads"_a, "report"_a);
  module.def("make_monotonic", monotonic_values, "tree"_a, "kinds"_a, "values"_a, "monotonic_cst"_a,
             "most"_a);
  module.def("effective_alphas", find_effective_alphas, "child_count"_a, "gains"_a);
  module.def("add_path_losses", score_paths, "parent"_a, "first_step"_a, "values"_a, "leaves"_a, "blocks"_a,
             "targets"_a, "weights"_a.none(), "classes"_a, "deltas"_a, "bound"_a, "changes"_a.noconvert());
  module.def("estimate_errors", estimate_errors, "cases"_a, "errors"_a, "confidence"_a, "deviate"_a);
  module.def("prune_and_raise", raise_subtrees, "splits"_a, "columns"_a, "kinds"_a, "rows"_a, "targets"_a,
             "weights"_a.none(), "classes"_a, "confidence"_a, "deviate"_a);
}

}  // namespace splitwood
