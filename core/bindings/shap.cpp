// The binding of TreeSHAP.
#include "predict/shap.hpp"

#include "bindings/conversions.hpp"

namespace splitwood {
namespace {

void create_trees(Held<shap::Trees>* self, nb::tuple predictors, const std::vector<Doubles>& weights,
                  const std::vector<Matrix>& values, bool for_few_rows, int threads) {
  require(!weights.empty() && weights.size() == predictors.size() && values.size() == predictors.size(),
          "each tree needs its values");
  std::vector<shap::ValuedTree> trees;
  for (std::size_t place = 0; place < predictors.size(); ++place)
    trees.push_back({&nb::cast<const TreePredictor&>(predictors[place]), weights[place], values[place]});
  const auto width = static_cast<Index>(values[0].shape(1));
  new (self) Held<shap::Trees>{{predictors, weights, values}, without_gil([&] {
                                 return shap::Trees(std::move(trees), width, for_few_rows, threads);
                               })};
}

Result<double> add_values(const Held<shap::Trees>& self, const std::vector<std::int32_t>& features,
                          nb::handle table, Index rows, int threads, nb::handle quadrature, InPlace<3> sums) {
  require(static_cast<Index>(sums.shape(0)) == rows, "the sums don't fit");
  require(std::ranges::is_sorted(features) && (features.empty() || features[0] >= 0),
          "the features must ascend");
  const auto rule = [quadrature](Index count) {
    const nb::gil_scoped_acquire acquired;
    const auto found = nb::cast<Matrix>(quadrature(count));
    require(static_cast<Index>(found.size()) == 2 * count, "each point needs a weight");
    std::vector<shap::Point> points;
    for (Index point = 0; point < count; ++point)
      points.push_back({found.data()[2 * point], found.data()[2 * point + 1]});
    return points;
  };
  const HeldColumns columns(table, rows, features);
  const auto table_columns = static_cast<Index>(sums.shape(1)), width = static_cast<Index>(sums.shape(2));
  const shap::Job job{self.kernel, features, columns.views, rows, table_columns, width, threads, rule};
  return to_array<double>(without_gil([&] { return shap::add_values(job, writable_data(sums)); }));
}

}  // namespace

void bind_shap(nb::module_& module) {
  nb::class_<Held<shap::Trees>>(module, "ShapTrees")
      .def("__init__", create_trees, "predictors"_a, "weights"_a, "values"_a, "for_few_rows"_a, "threads"_a)
      .def("add_values", add_values, "features"_a, "columns"_a, "rows"_a, "threads"_a, "quadrature"_a,
           "sums"_a.noconvert());
  module.attr("FEWEST_ROWS_FOR_SHAP_TABLES") = shap::fewest_rows_for_tables;
}

}  // namespace splitwood
