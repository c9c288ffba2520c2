// The bindings of bins and binned tables, and of the sums and draws that don't depend on who holds the rows.
#include "bindings/conversions.hpp"
#include "data/fold_assignment.hpp"
#include "data/row_hashes.hpp"
#include "data/short_columns.hpp"
#include "data/threshold.hpp"

namespace splitwood {
namespace {

using Strided = Input<const double, nb::ndim<1>>;

Bins read_bins(nb::handle object) {
  if (object.is_none()) return {};
  Bins bins{read_field<double>(object, "edges"), read_field<double>(object, "lowest"),
            read_field<double>(object, "highest")};
  require(std::ssize(bins.edges) + 1 == bins.size() && std::ssize(bins.highest) == bins.size(),
          "each bin needs its range");
  return bins;
}

nb::tuple write_bins(Bins bins) {
  return nb::make_tuple(release(bins.edges), release(bins.lowest), release(bins.highest));
}

nb::tuple choose(const AnyColumn& sorted, const std::optional<Vector<std::int64_t>>& counts, Kind kind,
                 Index most_bins) {
  require(!counts || counts->size() == sorted.size(), "each value needs a count");
  return write_bins(without_gil([&] {
    return choose_bins(view_column(sorted, kind), std::ssize(sorted), counts ? counts->data() : nullptr,
                       most_bins);
  }));
}

nb::tuple widen(nb::handle given, const AnyColumn& values) {
  Bins bins = read_bins(given);
  without_gil([&] { widen_bins(bins, view_column(values), std::ssize(values)); });
  return write_bins(std::move(bins));
}

void create_column(Held<BinnedColumn>* self, nb::handle values, nb::handle copy, Index rows, Kind kind,
                   nb::handle given, Index categories) {
  require(given.is_none() == (kind == Kind::category), "every column but a categorical one needs bins");
  const HeldColumns kept(nb::make_tuple(values), rows, {&kind, 1}),
      read(nb::make_tuple(copy), rows, {&kind, 1});
  Bins bins = read_bins(given);
  const auto bin = [&] {
    return BinnedColumn(kept.views[0], read.views[0], rows, std::move(bins), categories);
  };
  new (self) Held<BinnedColumn>{{kept}, without_gil(bin)};
}

nb::list create_short_columns(nb::handle given, const std::vector<Kind>& kinds,
                              const Vector<std::uint8_t>& uses, Index most_bins, Index few_values,
                              int threads) {
  const auto columns = std::make_shared<const HeldColumns>(given, std::ssize(uses), std::span(kinds));
  const BinningRules rules{
      {reinterpret_cast<const RowUse*>(uses.data()), uses.size()}, most_bins, few_values};
  nb::list binned;
  for (auto& column : without_gil([&] { return bin_short_columns(columns->views, rules, threads); }))
    binned.append(Held<BinnedColumn>{{columns}, std::move(*column)});
  return binned;
}

nb::object bins_of(const Held<BinnedColumn>& self) {
  return self.kernel.is_category() ? nb::none() : nb::object(write_bins(self.kernel.bins));
}

// The codes are what `copy_codes` gave for the same bins or categories.
Held<BinnedColumn> from_codes(const AnyColumn& codes, Kind kind, bool single_precision, nb::handle bins,
                              Index categories) {
  const Index rows = std::ssize(codes);
  Held<BinnedColumn> held{{}, {{nullptr, 0, single_precision, kind}, rows, read_bins(bins), categories}};
  const auto take = [&]<class Stored>(RowVector<Stored>& own) {
    require(codes.dtype() == nb::dtype<Stored>(), "the codes don't suit the bins");
    const auto* const given = static_cast<const Stored*>(codes.data());
    if constexpr (sizeof(Stored) == 1) {
      held.owners.emplace_back(codes);
      held.kernel.borrowed = given;
      held.kernel.byte_stride = codes.stride(0);
    } else {
      own.resize(rows);
      for (Index row = 0; row < rows; ++row) own[row] = given[row * codes.stride(0)];
    }
  };
  std::visit(take, held.kernel.codes);
  return held;
}

nb::object copy_codes(const Held<BinnedColumn>& self) {
  const auto convert = []<class Stored>(const RowVector<Stored>& codes) {
    return nb::cast(to_array<Stored>(codes));
  };
  return std::visit(convert, self.kernel.codes);
}

Result<double> lossy_edges(const Held<BinnedColumn>& self) {
  return self.kernel.has_mixed_bins ? to_array<double>(self.kernel.bins.edges) : allocate<double>(0);
}

void create_table(Held<BinnedTable>* self, nb::sequence held, bool keep_rows, int threads) {
  const nb::tuple owners(held);
  std::vector<const BinnedColumn*> columns;
  for (const nb::handle owner : owners) columns.push_back(&nb::cast<const Held<BinnedColumn>&>(owner).kernel);
  new (self)
      Held<BinnedTable>{{owners}, without_gil([&] { return BinnedTable(columns, keep_rows, threads); })};
}

Result<double> exact_sums(const Strided& terms, const std::optional<Strided>& labels, std::uint32_t count,
                          nb::handle comm) {
  require(count > 0 && (!labels || labels->size() == terms.size()), "each term needs a label");
  std::vector<ExactSum> sums(count);
  without_gil([&] {
    for (std::size_t row = 0; row < terms.size(); ++row) {
      const double label = labels ? (*labels)(row) : 0;
      require(label >= 0 && label < count, "a label is out of range");
      sums[static_cast<std::size_t>(label)].add(terms(row));
    }
  });
  read_communicator(comm, 0).allreduce(sums);
  return to_array<double>(sums, &ExactSum::value);
}

Result<double> on_grid(const Strided& terms, double bound) {
  auto rounded = allocate<double>(terms.size());
  const Quantizer quantize(bound);
  for (std::size_t row = 0; row < terms.size(); ++row) rounded.data()[row] = quantize(terms(row));
  return rounded;
}

Result<std::int32_t> fold_numbers(std::uint32_t rows, const std::optional<Integers>& labels,
                                  const std::vector<Index>& ranks, const std::vector<Index>& sizes,
                                  Index count, std::uint64_t seed) {
  auto folds = allocate<std::int32_t>(rows);
  const Integers given = labels.value_or(Integers());
  without_gil([&] { assign_folds(given, ranks, sizes, count, seed, {folds.data(), rows}); });
  return folds;
}

Result<std::uint64_t> row_hashes(nb::handle given, std::uint32_t rows, int threads) {
  const HeldColumns columns(given, rows);
  auto hashes = allocate<std::uint64_t>(rows);
  without_gil([&] { hash_rows(columns.views, threads, {hashes.data(), rows}); });
  return hashes;
}

}  // namespace

void bind_data(nb::module_& module) {
  module.attr("MOST_ROWS") = most_rows;
  nb::enum_<Kind>(module, "Kind")
      .value("number", Kind::number)
      .value("date", Kind::date)
      .value("ordered", Kind::ordered)
      .value("category", Kind::category);
  nb::class_<Held<BinnedColumn>>(module, "BinnedColumn")
      .def("__init__", create_column, "values"_a, "copy"_a, "rows"_a, "kind"_a, "bins"_a.none(),
           "categories"_a)
      .def_static("from_codes", from_codes, "codes"_a, "kind"_a, "single_precision"_a, "bins"_a.none(),
                  "categories"_a)
      .def("copy_codes", copy_codes)
      .def("copy_bins", bins_of)
      .def_prop_ro("lossy_edges", lossy_edges, nb::rv_policy::move);
  nb::class_<Held<BinnedTable>>(module, "BinnedTable")
      .def("__init__", create_table, "columns"_a, "keep_rows"_a, "threads"_a);
  module.def("choose_bins", choose, "sorted"_a, "counts"_a.none(), "kind"_a, "most_bins"_a);
  module.def("bin_short_columns", create_short_columns, "columns"_a, "kinds"_a, "uses"_a, "most_bins"_a,
             "few_values"_a, "threads"_a);
  module.def("widen_bins", widen, "bins"_a, "values"_a);
  module.def("threshold_between", threshold_between, "low"_a, "high"_a, "kind"_a, "single_precision"_a);
  module.def("exact_sums", exact_sums, "terms"_a, "labels"_a.none(), "count"_a, "comm"_a);
  module.def("on_grid", on_grid, "terms"_a, "bound"_a);
  module.def("hash_rows", row_hashes, "columns"_a, "rows"_a, "threads"_a);
  module.def("assign_folds", fold_numbers, "rows"_a, "labels"_a.none(), "ranks"_a, "sizes"_a, "count"_a,
             "seed"_a);
}

}  // namespace splitwood
