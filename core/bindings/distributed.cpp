// The bindings of the sums and draws that don't depend on how the rows are shared out.
#include "bindings/conversions.hpp"
#include "data/fold_assignment.hpp"
#include "data/row_hashes.hpp"

using namespace nanobind::literals;

namespace splitwood {
namespace {

using Strided = nb::ndarray<const double, nb::ndim<1>, nb::device::cpu>;

Result<double> exact_sums(const Strided& terms, const std::optional<Strided>& labels, std::uint32_t count,
                          nb::handle python_comm) {
  require(count > 0 && (!labels || labels->size() == terms.size()), "each term needs a label");
  const Communicator comm = read_communicator(python_comm, 0);
  std::vector<ExactSum> sums(count);
  without_gil([&] {
    for (std::size_t row = 0; row < terms.size(); ++row) {
      const double label = labels ? (*labels)(row) : 0;
      require(label >= 0 && label < count, "a label is out of range");
      sums[static_cast<std::size_t>(label)].add(terms(row));
    }
    comm.allreduce(sums);
  });
  return to_array<double>(sums, &ExactSum::value);
}

Result<double> on_grid(const Strided& terms, double bound) {
  auto rounded = allocate<double>(terms.size());
  const Grid grid(bound);
  for (std::size_t row = 0; row < terms.size(); ++row) rounded.data()[row] = grid(terms(row));
  return rounded;
}

Result<std::int32_t> fold_numbers(std::uint32_t rows, const std::optional<Vector<std::int32_t>>& labels,
                                  const std::vector<Index>& ranks, const std::vector<Index>& sizes,
                                  Index count, std::uint64_t seed) {
  auto folds = allocate<std::int32_t>(rows);
  without_gil([&] {
    assign_folds(labels ? view(*labels) : std::span<const std::int32_t>(), ranks, sizes, count, seed,
                 {folds.data(), rows});
  });
  return folds;
}

Result<std::uint64_t> row_hashes(nb::handle given, std::uint32_t rows, int threads) {
  const HeldColumns columns(given, rows);
  auto hashes = allocate<std::uint64_t>(rows);
  without_gil([&] { hash_rows(columns.views, threads, {hashes.data(), rows}); });
  return hashes;
}

}  // namespace

void bind_distributed(nb::module_& module) {
  module.attr("MOST_ROWS") = most_rows;
  module.def("exact_sums", exact_sums, "terms"_a, "labels"_a.none(), "count"_a, "comm"_a);
  module.def("hash_rows", row_hashes, "columns"_a, "rows"_a, "threads"_a);
  module.def("on_grid", on_grid, "terms"_a, "bound"_a);
  module.def("assign_folds", fold_numbers, "rows"_a, "labels"_a.none(), "ranks"_a, "sizes"_a, "count"_a,
             "seed"_a);
}

}  // namespace splitwood
