// The bindings of lookahead search.
#include "bindings/conversions.hpp"
#include "lookahead/search.hpp"

using namespace nanobind::literals;

namespace splitwood {
namespace {

nb::list search(const HeldBinnedTable& held, const Vector<std::int32_t>& rows, const Matrix& values,
                const std::optional<Vector<double>>& weights, Index classes, const SearchRules& search_rules,
                const LookaheadRules& rules, int threads, nb::callable listener) {
  const Targets targets = view_targets(values, weights, classes, held.table.rows);
  const auto report = [&](double done) {
    const nb::gil_scoped_acquire acquired;
    listener(done);
  };
  auto trees = without_gil([&] {
    return search_trees(held.table, view(rows), targets, search_rules, rules, std::max(threads, 1), report);
  });
  nb::list found;
  for (GrownTree& tree : trees) found.append(write_tree(std::move(tree)));
  return found;
}

}  // namespace

void bind_lookahead(nb::module_& module) {
  nb::class_<LookaheadRules>(module, "LookaheadRules")
      .def(nb::init<>())
      .def_rw("max_depth", &LookaheadRules::max_depth)
      .def_rw("max_leaves", &LookaheadRules::max_leaves)
      .def_rw("counts_errors", &LookaheadRules::counts_errors)
      .def_rw("work", &LookaheadRules::work)
      .def_rw("most_rows_searched", &LookaheadRules::most_rows_searched)
      .def_rw("leaf_penalty", &LookaheadRules::leaf_penalty, "penalty"_a.none());
  module.def("search_trees", search, "table"_a, "rows"_a, "targets"_a, "weights"_a.none(), "classes"_a,
             "search"_a, "rules"_a, "threads"_a, "report"_a);
}

}  // namespace splitwood
