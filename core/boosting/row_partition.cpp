#include "boosting/row_partition.hpp"

#include "data/node_rows.hpp"

namespace splitwood {
namespace {

// Stable, and without branches: each row is written to both sides, and only one of them moves on.
Index divide(std::int32_t* rows, Index size, const std::uint8_t* branches, std::int32_t* spare) {
  Index left = 0, right = 0;
  for (Index place = 0; place < size; ++place) {
    const std::int32_t row = rows[place];
    const Index branch = branches[place];
    rows[left] = spare[right] = row;
    left += 1 - branch;
    right += branch;
  }
  std::copy_n(spare, right, rows + left);
  return left;
}

}  // namespace

void RowPartition::route(const BinnedTable& table, const Route& route) {
  const BinnedColumn& column = *table.columns[route.feature];
  const std::uint8_t* const by_code = route.branch_of_code.data();
  for (List* list : {&sampled_, &unsampled_}) {
    const auto [begin, end] = list->ranges[route.node];
    std::int32_t *const rows = list->rows.data() + begin, *const spare = ensure_size(spare_, end - begin + 1);
    std::uint8_t* const branches = ensure_size(branches_, end - begin);
    if (column.sparse) std::fill_n(branches, end - begin, by_code[column.usual_code]);
    NodeRows{table, list->of(route.node), 0, nullptr}.visit_codes(
        route.feature, [=](Index place, Code code) { branches[place] = by_code[code]; });
    const Index left = divide(rows, end - begin, branches, spare);
    auto* const children = ensure_size(list->ranges, route.first_child + 2) + route.first_child;
    children[0] = {begin, begin + left};
    children[1] = {begin + left, end};
  }
}

void RowPartition::mark(Index leaf, NodeNumber* by_row) const {
  for (const List* list : {&sampled_, &unsampled_}) {
    for (const Index row : list->of(leaf)) by_row[row] = static_cast<NodeNumber>(leaf);
  }
}

}  // namespace splitwood
