// The bindings of bins and binned tables.
#include "bindings/conversions.hpp"

using namespace nanobind::literals;

namespace splitwood {
namespace {

// Keeps alive the arrays that the column points into.
struct HeldBinnedColumn {
  std::vector<nb::ndarray<nb::ro>> arrays;
  BinnedColumn column;
};

Bins read_bins(nb::handle given) {
  if (given.is_none()) return {};
  const auto doubles = [&](const char* name) { return copy(nb::cast<Vector<double>>(given.attr(name))); };
  Bins bins{doubles("edges"), doubles("lowest"), doubles("highest")};
  require(std::ssize(bins.edges) + 1 == bins.size() && std::ssize(bins.highest) == bins.size(),
          "each bin needs its range");
  return bins;
}

nb::tuple write_bins(Bins bins) {
  return nb::make_tuple(hand_over(std::move(bins.edges)), hand_over(std::move(bins.lowest)),
                        hand_over(std::move(bins.highest)));
}

nb::tuple choose(const AnyColumn& sorted, const std::optional<Vector<std::int64_t>>& counts, Kind kind,
                 Index most_bins) {
  require(!counts || counts->size() == sorted.size(), "each value needs a count");
  const Column values = view_column(sorted, kind);
  return write_bins(without_gil([&] {
    return choose_bins(values, static_cast<Index>(sorted.size()), counts ? counts->data() : nullptr,
                       most_bins);
  }));
}

nb::tuple widen(nb::handle given, const AnyColumn& values) {
  Bins bins = read_bins(given);
  const Column column = view_column(values, Kind::number);
  without_gil([&] { widen_bins(bins, column, static_cast<Index>(values.size())); });
  return write_bins(std::move(bins));
}

void create_column(HeldBinnedColumn* self, nb::handle values, nb::handle copy, Index rows, Kind kind,
                   nb::handle given, Index categories) {
  require(given.is_none() == (kind == Kind::category), "all but a category need bins");
  const std::array kinds{kind, kind};
  const HeldColumns both(nb::make_tuple(values, copy), rows, kinds);
  Bins bins = read_bins(given);
  new (self)
      HeldBinnedColumn{HeldColumns(nb::make_tuple(values), rows).arrays, without_gil([&] {
                         return BinnedColumn(both.views[0], both.views[1], rows, std::move(bins), categories);
                       })};
}

// The codes are what `copy_codes` gave for the same bins or levels.
HeldBinnedColumn from_codes(const AnyColumn& codes, Kind kind, bool single_precision, nb::handle bins,
                            Index categories) {
  const auto rows = static_cast<Index>(codes.size());
  HeldBinnedColumn held{{}, {{nullptr, 0, single_precision, kind}, rows, read_bins(bins), categories}};
  std::visit(
      [&]<class Small>(RowVector<Small>& own) {
        require(codes.dtype() == nb::dtype<Small>(), "the codes don't suit the bins");
        const auto* const given = static_cast<const Small*>(codes.data());
        if constexpr (sizeof(Small) == 1) {
          held.arrays.emplace_back(codes);
          held.column.borrowed = given;
          held.column.byte_stride = codes.stride(0);
        } else {
          own.resize(rows);
          for (Index row = 0; row < rows; ++row) own[row] = given[row * codes.stride(0)];
        }
      },
      held.column.codes);
  return held;
}

nb::object copy_codes(const HeldBinnedColumn& self) {
  return std::visit(
      []<class Small>(const RowVector<Small>& codes) { return nb::cast(to_array<Small>(codes)); },
      self.column.codes);
}

void create_table(HeldBinnedTable* self, nb::sequence held, bool keep_rows, int threads) {
  const nb::tuple owners(held);
  std::vector<const BinnedColumn*> columns;
  for (const nb::handle owner : owners) columns.push_back(&nb::cast<const HeldBinnedColumn&>(owner).column);
  new (self) HeldBinnedTable{
      owners, without_gil([&] { return BinnedTable(std::move(columns), keep_rows, threads); })};
}

}  // namespace

void bind_bins(nb::module_& module) {
  module.def("choose_bins", choose, "sorted"_a, "counts"_a.none(), "kind"_a, "most_bins"_a);
  module.def("widen_bins", widen, "bins"_a, "values"_a);

  nb::class_<HeldBinnedColumn>(module, "BinnedColumn")
      .def("__init__", create_column, "values"_a, "copy"_a, "rows"_a, "kind"_a, "bins"_a.none(),
           "categories"_a)
      .def_static("from_codes", from_codes, "codes"_a, "kind"_a, "single_precision"_a, "bins"_a.none(),
                  "categories"_a)
      .def("copy_codes", copy_codes)
      .def_prop_ro(
          "lossy_edges",
          [](const HeldBinnedColumn& self) {
            return hand_over(self.column.has_mixed_bins ? self.column.bins.edges : std::vector<double>());
          },
          nb::rv_policy::move);

  nb::class_<HeldBinnedTable>(module, "BinnedTable")
      .def("__init__", create_table, "columns"_a, "keep_rows"_a, "threads"_a);
}

}  // namespace splitwood
