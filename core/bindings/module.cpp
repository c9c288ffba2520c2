// splitwood._core. The bindings only convert arrays and release the GIL. _core.pyi documents them.
#include "bindings/conversions.hpp"
#include "common/parallel.hpp"
#include "common/simd.hpp"

NB_MODULE(_core, module) {
  using namespace splitwood;
  // Users rightly keep models in globals until exit.
  nb::set_leak_warnings(false);
  throw_if_interrupted = [] {
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    nb::module_::import_("splitwood.threads").attr("stop_if_abandoned")();
  };
  module.def("limit_vector_bits", [](int bits) { vector_bits_allowed = bits; }, "bits"_a);
  bind_data(module);
  bind_trees(module);
  bind_boosting(module);
  bind_additive(module);
  bind_prediction(module);
  bind_shap(module);
}
