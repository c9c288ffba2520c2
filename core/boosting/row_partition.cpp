#include "boosting/row_partition.hpp"

#include "common/packing.hpp"
#include "data/node_rows.hpp"

namespace splitwood {
namespace {

constexpr Index lanes = 8, cache_line = 64;

#ifdef SPLITWOOD_X86
// Partitions whole vectors of the rows in place, and returns how many took the first branch.
[[gnu::target("avx2,popcnt")]] Index partition_by_eights(std::int32_t* rows, Index size, std::int32_t* second,
                                                         auto branch_at) {
  std::int32_t* first = rows;
  for (Index place = 0; place < size; place += lanes) {
    const __m256i items = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(rows + place));
    unsigned seconds = 0;
    for (Index lane = lanes; lane-- > 0;) seconds = 2 * seconds + branch_at(place + lane);
    first = store_packed(items, seconds ^ 0xff, first);
    second = store_packed(items, seconds, second);
  }
  return first - rows;
}
#endif

// Moves the rows of the first branch to the front, and returns their number. Both sides keep their order.
Index partition(std::int32_t* rows, Index size, std::int32_t* spare, auto branch_at) {
  Index done = 0, firsts = 0;
#ifdef SPLITWOOD_X86
  if (vector_bits() >= 256) firsts = partition_by_eights(rows, done = size / lanes * lanes, spare, branch_at);
#endif
  firsts += partition_rows(rows + done, size - done, rows + firsts, spare + done - firsts,
                           [=](Index place, Index) { return branch_at(done + place); });
  std::copy_n(spare, size - firsts, rows + firsts);
  return firsts;
}

}  // namespace

void RowPartition::start(Index most_rows_held) {
  for (List* list : {&sampled_, &unsampled_}) {
    ensure_size(list->rows, most_rows_held + 1);
    list->ranges.assign(1, {0, 0});
  }
}

void RowPartition::add_rows(Index first, Index count, const std::uint8_t* is_sampled,
                            const std::int8_t* masks) {
  std::int32_t *const sampled = sampled_.rows.data(), *const unsampled = unsampled_.rows.data();
  std::int32_t sampled_end = sampled_.ranges[0].end, unsampled_end = unsampled_.ranges[0].end;
  if (std::reduce(is_sampled, is_sampled + count, 0) == count) {
    std::iota(sampled + sampled_end, sampled + sampled_end + count, static_cast<std::int32_t>(first));
    sampled_.ranges[0].end += static_cast<std::int32_t>(count);
    return;
  }
  for (Index place = 0; place < count; ++place) {
    const bool is_in = is_sampled[place];
    sampled[sampled_end] = unsampled[unsampled_end] = static_cast<std::int32_t>(first + place);
    sampled_end += is_in;
    unsampled_end += !is_in & (masks[place] != 0);
  }
  sampled_.ranges[0].end = sampled_end;
  unsampled_.ranges[0].end = unsampled_end;
}

void RowPartition::route(const BinnedTable& table, const Route& route, Scratch& scratch) {
  const BinnedColumn& column = *table.columns[route.feature];
  const std::uint8_t* const by_code = route.branch_of_code.data();
  for (List* list : {&sampled_, &unsampled_}) {
    const auto [begin, end] = list->ranges[route.node];
    std::int32_t *const rows = list->rows.data() + begin, *const spare =
                                                              ensure_size(scratch.rows, end - begin + lanes);
    Index firsts = 0;
    if (begin < end && column.is_dense_bytes() && column.byte_stride == 1) {
      const std::uint8_t* const codes = column.bytes();
      if (end - begin > (rows[end - begin - 1] - rows[0]) / cache_line) {
        for (Index row = rows[0]; row < rows[end - begin - 1]; row += cache_line) prefetch(codes + row);
      }
      firsts = partition(rows, end - begin, spare, [=](Index place) { return by_code[codes[rows[place]]]; });
    } else if (begin < end) {
      std::uint8_t* const branches = ensure_size(scratch.branches, end - begin);
      NodeRows{table, list->of(route.node), 0, nullptr}.mark_branches(
          route.feature, branches, [=](Code code) { return by_code[code]; });
      firsts = partition(rows, end - begin, spare, [=](Index place) { return branches[place]; });
    }
    const auto middle = static_cast<std::int32_t>(begin + firsts);
    Range* const children = ensure_size(list->ranges, route.first_child + 2) + route.first_child;
    children[0] = {begin, middle};
    children[1] = {middle, end};
  }
}

void RowPartition::mark(Index leaf, NodeNumber* by_row) const {
  for (const List* list : {&sampled_, &unsampled_}) {
    for (const Index row : list->of(leaf)) by_row[row] = static_cast<NodeNumber>(leaf);
  }
}

}  // namespace splitwood
