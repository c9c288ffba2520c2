// Between Python's arrays and the kernels' types, for the bindings alone.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <functional>

#include "criterion.hpp"
#include "splits.hpp"

namespace splitwood {

namespace nb = nanobind;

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

inline std::vector<Column> view_columns(const std::vector<AnyColumn>& arrays, Index rows,
                                        std::span<const Kind> kinds = {}) {
  require(kinds.empty() || kinds.size() == arrays.size(), "each column needs a kind");
  std::vector<Column> columns;
  for (const AnyColumn& array : arrays) {
    const bool single_precision = array.dtype() == nb::dtype<float>();
    require(single_precision || array.dtype() == nb::dtype<double>(), "a column must be float32 or float64");
    require(static_cast<Index>(array.size()) == rows, "the columns differ in length");
    columns.push_back({array.data(), static_cast<Index>(array.stride(0)), single_precision,
                       kinds.empty() ? Kind::number : kinds[columns.size()]});
  }
  return columns;
}

inline Targets view_targets(const Matrix& values, const std::optional<Vector<double>>& weights, Index classes,
                            std::size_t rows) {
  require(values.shape(0) == rows && values.shape(1) > 0 && (!weights || weights->size() == rows),
          "each row needs a target and a weight");
  return {values.data(), weights ? weights->data() : nullptr, static_cast<Index>(values.shape(1)), classes};
}

inline Splits read_splits(nb::handle splits) {
  const auto integers = [&](const char* name) {
    return copy(nb::cast<Vector<std::int32_t>>(splits.attr(name)));
  };
  const auto doubles = [&](const char* name) { return copy(nb::cast<Vector<double>>(splits.attr(name))); };
  return {integers("child_count"),
          integers("feature"),
          integers("gap_branch"),
          integers("key_count"),
          integers("key_branches"),
          doubles("threshold"),
          doubles("keys"),
          {},
          {}};
}

inline Surrogates read_surrogates(nb::handle surrogates) {
  if (surrogates.is_none()) return {};
  return {copy(nb::cast<Vector<std::int32_t>>(surrogates.attr("count"))),
          read_splits(surrogates.attr("splits")),
          {}};
}

inline nb::dict write_splits(const Splits& splits) {
  nb::dict fields;
  fields["child_count"] = to_array<std::int32_t>(splits.child_count);
  fields["feature"] = to_array<std::int32_t>(splits.feature);
  fields["gap_branch"] = to_array<std::int32_t>(splits.gap_branch);
  fields["key_count"] = to_array<std::int32_t>(splits.key_count);
  fields["keys"] = to_array<double>(splits.keys);
  fields["key_branches"] = to_array<std::int32_t>(splits.key_branches);
  fields["threshold"] = to_array<double>(splits.threshold);
  return fields;
}

}  // namespace splitwood
