// Conversions between Python's objects and the core's types. Only the bindings include this.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <any>

#include "common/communicator.hpp"
#include "data/binned_table.hpp"
#include "data/targets.hpp"
#include "tree/splits.hpp"

namespace splitwood {

namespace nb = nanobind;
using namespace nb::literals;

// A read-only argument. Every one enters as this type, whose caster (below) copies an unaligned array, such
// as Dask may unpickle. So keep this object alive, not the Python one. A contiguous one converts to a span.
template <class... Traits>
struct Input : nb::ndarray<Traits..., nb::device::cpu> {
  auto* begin() const { return this->data(); }
  auto* end() const { return this->data() + this->size(); }
};
template <class Item>
using Vector = Input<const Item, nb::ndim<1>, nb::c_contig>;
using Integers = Vector<std::int32_t>;
using Doubles = Vector<double>;
using Weights = std::optional<Doubles>;
using Matrix = Input<const double, nb::ndim<2>, nb::c_contig>;
using AnyColumn = Input<nb::ro, nb::ndim<1>>;
template <int dimensions>
using InPlace = nb::ndarray<double, nb::ndim<dimensions>, nb::c_contig, nb::device::cpu>;
template <class Item>
using Result = nb::ndarray<nb::numpy, Item>;

bool is_aligned(const auto& array) {
  return reinterpret_cast<std::uintptr_t>(array.data()) % array.itemsize() == 0;
}

// An array that is updated in place can't be copied, so an unaligned one is refused.
double* writable_data(const auto& array) {
  require(is_aligned(array), "an array that is updated in place must be aligned");
  return array.data();
}

}  // namespace splitwood

template <class... Traits>
struct nanobind::detail::type_caster<splitwood::Input<Traits...>> {
  using Plain = make_caster<ndarray<Traits..., device::cpu>>;
  NB_TYPE_CASTER(splitwood::Input<Traits...>, Plain::Name)

  bool from_python(handle source, std::uint32_t flags, cleanup_list* cleanup) noexcept try {
    Plain plain;
    if (!plain.from_python(source, flags, cleanup) || !splitwood::is_aligned(plain.value)) {
      // nanobind itself refuses strides that aren't whole items, which NumPy also calls unaligned.
      if (!plain.value.is_valid() && bool_(getattr(getattr(source, "flags", none()), "aligned", bool_(true))))
        return false;
      if (!plain.from_python(source.attr("copy")(), flags, cleanup)) return false;
    }
    value = {std::move(plain.value)};
    return true;
  } catch (...) {
    return false;
  }
};

namespace splitwood {

// A core object, with the arrays and objects that it points into.
template <class Kernel>
struct Held {
  std::vector<std::any> owners;
  Kernel kernel;
};

template <class Item>
std::vector<Item> copy(const Vector<Item>& array) {
  return {array.begin(), array.end()};
}

template <class Item>
std::vector<Item> read_field(nb::handle object, const char* name) {
  return copy(nb::cast<Vector<Item>>(object.attr(name)));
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

// Returns an array that takes over the vector's memory, and leaves the vector empty.
template <class Item>
Result<Item> release(std::vector<Item>& items) {
  if (items.empty()) return allocate<Item>(0);
  items.shrink_to_fit();
  auto* const held = new std::vector<Item>(std::move(items));
  const nb::capsule owner(held,
                          [](void* vector) noexcept { delete static_cast<std::vector<Item>*>(vector); });
  return Result<Item>(held->data(), {held->size()}, owner);
}

auto without_gil(auto action) {
  const nb::gil_scoped_release released;
  return action();
}

// Views a one-dimensional array, or the first column of a matrix.
Column view_column(const auto& array, Kind kind = Kind::number) {
  const bool single_precision = array.dtype() == nb::dtype<float>();
  require(single_precision || array.dtype() == nb::dtype<double>(), "a column must be float32 or float64");
  return {array.data(), static_cast<Index>(array.stride(0)), single_precision, kind};
}

// Views of Python's columns, which this keeps alive. Each is an array or a SparseColumn.
struct HeldColumns {
  std::vector<nb::ndarray<nb::ro>> arrays;
  std::vector<Column> views;

  HeldColumns(nb::handle columns, Index rows, std::span<const Kind> kinds = {}) {
    require(rows >= 0 && (kinds.empty() || kinds.size() == nb::len(columns)), "each column needs a kind");
    std::optional<SparseMatrix> last;
    for (const nb::handle column : columns)
      add(column, rows, kinds.empty() ? Kind::number : kinds[views.size()], last);
  }

  // For prediction, `table` is a list of the `features` alone, or a matrix of all the columns.
  HeldColumns(nb::handle table, Index rows, const std::vector<std::int32_t>& features) {
    if (nb::isinstance<nb::list>(table)) {
      *this = HeldColumns(table, rows);
      return;
    }
    const auto matrix = nb::cast<Input<nb::ro, nb::ndim<2>>>(table);
    require(static_cast<Index>(matrix.shape(0)) == rows &&
                (features.empty() || features.back() < static_cast<Index>(matrix.shape(1))),
            "the table is too small");
    const Index step = matrix.stride(1) * static_cast<Index>(matrix.itemsize());
    views.assign(features.size(), view_column(matrix));
    for (std::size_t place = 0; place < views.size(); ++place)
      views[place].data = static_cast<const char*>(matrix.data()) + features[place] * step;
    arrays.emplace_back(matrix);
  }

 private:
  // The arrays of the last SparseColumn. A matrix's columns share them, and converting them is slow.
  struct SparseMatrix {
    nb::handle type;
    nb::str rows_name{"all_rows"}, values_name{"all_values"}, begin_name{"begin"}, end_name{"end"};
    nb::object rows_object = {}, values_object = {};
    std::span<const std::int32_t> rows = {};
    Column values = {};
    Index item_size = 0;
  };

  void add(nb::handle column, Index rows, Kind kind, std::optional<SparseMatrix>& last) {
    if (!last || !column.type().is(last->type)) {
      if (AnyColumn values; nb::try_cast(column, values)) {
        views.push_back(view_column(values, kind));
        arrays.emplace_back(values);
        return require(static_cast<Index>(values.size()) == rows, "the columns differ in length");
      }
      last = SparseMatrix{column.type()};
    }
    add_sparse(column, rows, kind, *last);
  }

  void add_sparse(nb::handle column, Index rows, Kind kind, SparseMatrix& matrix) {
    const nb::object its_rows = column.attr(matrix.rows_name), its_values = column.attr(matrix.values_name);
    if (!its_rows.is(matrix.rows_object) || !its_values.is(matrix.values_object)) {
      const auto stored = nb::cast<Integers>(matrix.rows_object = its_rows);
      const auto values = nb::cast<AnyColumn>(matrix.values_object = its_values);
      require(stored.size() == values.size(), "each stored row needs a value");
      matrix.rows = stored;
      matrix.values = view_column(values);
      matrix.item_size = static_cast<Index>(values.itemsize());
      arrays.emplace_back(stored);
      arrays.emplace_back(values);
    }
    const auto begin = nb::cast<Index>(column.attr(matrix.begin_name)),
               end = nb::cast<Index>(column.attr(matrix.end_name));
    require(begin >= 0 && begin <= end && end <= std::ssize(matrix.rows), "a sparse column is out of range");
    Column& view = views.emplace_back(matrix.values);
    view.data = static_cast<const char*>(view.data) + begin * view.stride * matrix.item_size;
    view.kind = kind;
    view.sparse = true;
    view.stored_rows = matrix.rows.subspan(begin, end - begin);
    Index previous = -1;
    for (const Index row : view.stored_rows)
      require(row > std::exchange(previous, row) && row < rows, "stored rows must ascend");
  }
};

inline void check_within(const Integers& chosen, Index rows) {
  for (const Index row : chosen) require(row >= 0 && row < rows, "no such row");
}

inline Targets view_targets(const Matrix& values, const Weights& weights, Index classes, std::size_t rows) {
  require(values.shape(0) == rows && values.shape(1) > 0 && (!weights || weights->size() == rows),
          "each row needs a target and a weight");
  return {values.data(), weights ? weights->data() : nullptr, static_cast<Index>(values.shape(1)), classes};
}

// Calls visit(name in Python, vector) for each field.
void for_each_field(Splits& splits, auto visit) {
  visit("child_count", splits.child_count);
  visit("feature", splits.feature);
  visit("missing_branch", splits.missing_branch);
  visit("key_count", splits.key_count);
  visit("keys", splits.keys);
  visit("key_branches", splits.key_branches);
  visit("threshold", splits.threshold);
}

inline Splits read_splits(nb::handle object) {
  Splits splits;
  for_each_field(splits, [&]<class Item>(const char* name, std::vector<Item>& field) {
    field = read_field<Item>(object, name);
  });
  return splits;
}

inline Surrogates read_surrogates(nb::handle object) {
  if (object.is_none()) return {};
  return {read_field<std::int32_t>(object, "count"), read_splits(object.attr("splits")), {}};
}

inline nb::dict write_splits(Splits splits) {
  nb::dict fields;
  for_each_field(splits, [&](const char* name, auto& field) { fields[name] = release(field); });
  return fields;
}

inline nb::dict write_tree(GrownTree tree) {
  nb::dict fields = write_splits(std::move(tree.splits));
  fields["n_node_samples"] = release(tree.rows);
  fields["weighted_n_node_samples"] = release(tree.weights);
  fields["impurity"] = release(tree.impurities);
  fields["value"] = release(tree.values);
  return fields;
}

// `rows` is how many this worker holds. The caller keeps the Python object alive.
inline Communicator read_communicator(nb::handle comm, Index rows) {
  if (nb::cast<bool>(comm.attr("is_single"))) return {0, rows};
  const auto allreduce = [comm]<class Item>(std::span<Item> items) {
    const nb::gil_scoped_acquire acquired;
    const auto sums = nb::cast<Vector<Item>>(comm.attr("allreduce")(to_array<Item>(items)));
    require(sums.size() == items.size(), "the workers are out of step");
    std::ranges::copy(sums, items.begin());
  };
  return {nb::cast<Index>(comm.attr("first_row")), nb::cast<Index>(comm.attr("rows")), allreduce, allreduce};
}

void bind_data(nb::module_& module);
void bind_trees(nb::module_& module);
void bind_boosting(nb::module_& module);
void bind_additive(nb::module_& module);
void bind_prediction(nb::module_& module);
void bind_shap(nb::module_& module);

}  // namespace splitwood
