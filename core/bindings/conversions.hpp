// Between Python's arrays and the kernels' types, for the bindings alone.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <functional>
#include <utility>

#include "common/communicator.hpp"
#include "data/binned_table.hpp"
#include "data/targets.hpp"
#include "tree/splits.hpp"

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
  std::vector<Item> items(array.size());
  // As bytes, since an array that came over a network may not be aligned.
  if (!items.empty()) std::memcpy(items.data(), array.data(), array.nbytes());
  return items;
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

// An array that takes over the vector's memory.
template <class Item>
Result<Item> hand_over(std::vector<Item> items) {
  if (items.empty()) return allocate<Item>(0);
  items.shrink_to_fit();
  auto* const held = new std::vector<Item>(std::move(items));
  const nb::capsule owner(held,
                          [](void* vector) noexcept { delete static_cast<std::vector<Item>*>(vector); });
  return Result<Item>(held->data(), {held->size()}, owner);
}

template <class Action>
auto without_gil(Action action) {
  const nb::gil_scoped_release released;
  return action();
}

template <class Array>
bool is_single_precision(const Array& array) {
  const bool single_precision = array.dtype() == nb::dtype<float>();
  require(single_precision || array.dtype() == nb::dtype<double>(), "a column must be float32 or float64");
  return single_precision;
}

inline Column view_column(const AnyColumn& array, Kind kind) {
  return {array.data(), static_cast<Index>(array.stride(0)), is_single_precision(array), kind};
}

// Views of Python's columns, which this keeps alive. Each is an array or a SparseColumn.
struct HeldColumns {
  std::vector<nb::ndarray<nb::ro>> arrays;
  std::vector<Column> views;

  HeldColumns(nb::handle columns, Index rows, std::span<const Kind> kinds = {}) {
    require(rows >= 0 && (kinds.empty() || kinds.size() == nb::len(columns)), "each column needs a kind");
    for (const nb::handle column : columns)
      add(column, rows, kinds.empty() ? Kind::number : kinds[views.size()]);
  }

  // For prediction, the whole table as a matrix will do in place of the list of its `features`.
  HeldColumns(nb::handle table, Index rows, const std::vector<std::int32_t>& features) {
    if (nb::isinstance<nb::list>(table)) {
      *this = HeldColumns(table, rows);
      return;
    }
    const auto matrix = nb::cast<nb::ndarray<nb::ro, nb::ndim<2>, nb::device::cpu>>(table);
    require(static_cast<Index>(matrix.shape(0)) == rows &&
                (features.empty() || features.back() < static_cast<Index>(matrix.shape(1))),
            "the table is too small");
    const bool single_precision = is_single_precision(matrix);
    const Index step = matrix.stride(1) * static_cast<Index>(matrix.itemsize());
    views.reserve(features.size());
    for (const Index feature : features)
      views.push_back(
          {static_cast<const char*>(matrix.data()) + feature * step, matrix.stride(0), single_precision});
    arrays.emplace_back(matrix);
  }

 private:
  void add(nb::handle column, Index rows, Kind kind) {
    AnyColumn values;
    if (nb::try_cast(column, values)) {
      require(static_cast<Index>(values.size()) == rows, "the columns differ in length");
      views.push_back(view_column(values, kind));
    } else {
      values = nb::cast<AnyColumn>(column.attr("values"));
      const auto stored = nb::cast<Vector<std::int32_t>>(column.attr("rows"));
      Index previous = -1;
      for (const Index row : view(stored))
        require(row > std::exchange(previous, row) && row < rows, "stored rows must ascend");
      require(stored.size() == values.size(), "each stored row needs a value");
      views.push_back(view_column(values, kind));
      views.back().sparse = true;
      views.back().stored_rows = view(stored);
      arrays.emplace_back(stored);
    }
    arrays.emplace_back(values);
  }
};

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
          integers("missing_branch"),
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

inline nb::dict write_splits(Splits splits) {
  nb::dict fields;
  fields["child_count"] = hand_over(std::move(splits.child_count));
  fields["feature"] = hand_over(std::move(splits.feature));
  fields["missing_branch"] = hand_over(std::move(splits.missing_branch));
  fields["key_count"] = hand_over(std::move(splits.key_count));
  fields["keys"] = hand_over(std::move(splits.keys));
  fields["key_branches"] = hand_over(std::move(splits.key_branches));
  fields["threshold"] = hand_over(std::move(splits.threshold));
  return fields;
}

inline nb::dict write_tree(GrownTree tree) {
  nb::dict fields = write_splits(std::move(tree.splits));
  fields["n_node_samples"] = hand_over(std::move(tree.rows));
  fields["weighted_n_node_samples"] = hand_over(std::move(tree.weights));
  fields["impurity"] = hand_over(std::move(tree.impurities));
  fields["value"] = hand_over(std::move(tree.values));
  return fields;
}

// For a peer that holds so many rows. The caller keeps the Python object alive.
inline Communicator read_communicator(nb::handle comm, Index rows) {
  if (nb::cast<bool>(comm.attr("is_single"))) return {0, rows};
  const auto add = [comm]<class Item>(std::span<Item> items) {
    const nb::gil_scoped_acquire acquired;
    const auto sums = nb::cast<Vector<Item>>(comm.attr("allreduce")(to_array<Item>(items)));
    require(sums.size() == items.size(), "the peers are out of step");
    std::ranges::copy(copy(sums), items.begin());
  };
  return {nb::cast<Index>(comm.attr("first_row")), nb::cast<Index>(comm.attr("rows")), add, add};
}

// Keeps alive the columns that the table points to.
struct HeldBinnedTable {
  nb::tuple columns;
  BinnedTable table;
};

void bind_bins(nb::module_& module);
void bind_distributed(nb::module_& module);
void bind_ensembles(nb::module_& module);
void bind_boosting(nb::module_& module);
void bind_lookahead(nb::module_& module);
void bind_shap(nb::module_& module);

}  // namespace splitwood
