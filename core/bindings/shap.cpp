// The bindings of TreeSHAP.
#include "predict/shap.hpp"

#include "bindings/conversions.hpp"

using namespace nanobind::literals;

namespace splitwood {
namespace {

using Sums = nb::ndarray<double, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

Result<double> add_shap_values(const TreePredictor& predictor, const Vector<double>& weights,
                               const Matrix& values, nb::handle arrays, Index rows, int threads,
                               nb::callable quadrature, Sums sums) {
  require(static_cast<Index>(sums.shape(0)) == rows && sums.shape(2) == values.shape(1),
          "the sums don't fit");
  const HeldColumns columns(arrays, rows, predictor.features());
  const Explainer explainer(predictor, view(weights), {values.data(), values.size()},
                            static_cast<Index>(values.shape(1)));
  const nb::object rule = quadrature(explainer.longest_path() / 2 + 1);
  const auto points = nb::cast<Vector<double>>(rule[0]), point_weights = nb::cast<Vector<double>>(rule[1]);
  without_gil([&] {
    explainer.add_values(columns.views, rows, view(points), view(point_weights), threads,
                         static_cast<Index>(sums.shape(1)), sums.data());
  });
  return to_array<double>(explainer.expected());
}

}  // namespace

void bind_shap(nb::module_& module) {
  module.def("add_shap_values", add_shap_values, "predictor"_a, "weights"_a, "values"_a, "columns"_a,
             "rows"_a, "threads"_a, "quadrature"_a, "sums"_a.noconvert());
}

}  // namespace splitwood
