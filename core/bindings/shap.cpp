// The binding of TreeSHAP.
#include "predict/shap.hpp"

#include "bindings/conversions.hpp"

namespace splitwood {
namespace {

Result<double> add_shap_values(const TreePredictor& predictor, const Doubles& weights, const Matrix& values,
                               nb::handle table, Index rows, int threads, nb::callable quadrature,
                               InPlace<3> sums) {
  require(static_cast<Index>(sums.shape(0)) == rows && sums.shape(2) == values.shape(1),
          "the sums don't fit");
  const HeldColumns columns(table, rows, predictor.features());
  const TreeExplainer explainer(predictor, weights, values, static_cast<Index>(values.shape(1)));
  const nb::object rule = quadrature(explainer.longest_path() / 2 + 1);
  const auto points = nb::cast<Doubles>(rule[0]), point_weights = nb::cast<Doubles>(rule[1]);
  without_gil([&] {
    explainer.add_values(columns.views, rows, points, point_weights, threads,
                         static_cast<Index>(sums.shape(1)), writable_data(sums));
  });
  return to_array<double>(explainer.expected());
}

}  // namespace

void bind_shap(nb::module_& module) {
  module.def("add_shap_values", add_shap_values, "predictor"_a, "weights"_a, "values"_a, "columns"_a,
             "rows"_a, "threads"_a, "quadrature"_a, "sums"_a.noconvert());
}

}  // namespace splitwood
