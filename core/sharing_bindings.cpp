// The bindings of the sums and draws that don't depend on how the rows are shared out.
#include "conversions.hpp"
#include "dealing.hpp"
#include "row_hashes.hpp"

using namespace nanobind::literals;

namespace splitwood {
namespace {

using Strided = nb::ndarray<const double, nb::ndim<1>, nb::device::cpu>;

Result<double> exact_sums(const Strided& terms, const std::optional<Strided>& labels, std::uint32_t count,
                          nb::handle its_peers) {
  require(count > 0 && (!labels || labels->size() == terms.size()), "each term needs a label");
  const Peers peers = read_peers(its_peers, 0);
  std::vector<ExactSum> sums(count);
  without_gil([&] {
    for (std::size_t row = 0; row < terms.size(); ++row) {
      const double label = labels ? (*labels)(row) : 0;
      require(label >= 0 && label < count, "a label is out of range");
      sums[static_cast<std::size_t>(label)].add(terms(row));
    }
    peers.add(sums);
  });
  return to_array<double>(sums, &ExactSum::value);
}

Result<double> on_grid(const Strided& terms, double bound) {
  auto rounded = allocate<double>(terms.size());
  const Grid grid(bound);
  for (std::size_t row = 0; row < terms.size(); ++row) rounded.data()[row] = grid(terms(row));
  return rounded;
}

Result<std::int32_t> deal_rows(std::uint32_t rows, const std::optional<Vector<std::int32_t>>& labels,
                               const std::vector<Index>& ranks, const std::vector<Index>& sizes, Index count,
                               std::uint64_t seed) {
  auto lots = allocate<std::int32_t>(rows);
  without_gil([&] {
    deal(labels ? view(*labels) : std::span<const std::int32_t>(), ranks, sizes, count, seed,
         {lots.data(), rows});
  });
  return lots;
}

Result<std::uint64_t> row_hashes(nb::handle given, std::uint32_t rows, int threads) {
  const HeldColumns columns(given, rows);
  auto hashes = allocate<std::uint64_t>(rows);
  without_gil([&] { hash_rows(columns.views, threads, {hashes.data(), rows}); });
  return hashes;
}

}  // namespace

void bind_sharing(nb::module_& module) {
  module.attr("MOST_ROWS") = most_rows;
  module.def("exact_sums", exact_sums, "terms"_a, "labels"_a.none(), "count"_a, "peers"_a);
  module.def("hash_rows", row_hashes, "columns"_a, "rows"_a, "threads"_a);
  module.def("on_grid", on_grid, "terms"_a, "bound"_a);
  module.def("deal", deal_rows, "rows"_a, "labels"_a.none(), "ranks"_a, "sizes"_a, "count"_a, "seed"_a);
}

}  // namespace splitwood
