#include "sort.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "parallel.hpp"

namespace splitwood {
namespace {

// A 32-bit key above a row number.
using Item = std::uint64_t;

constexpr std::uint32_t gap_key = 0xffffffff;
constexpr int digit_bits = 11;
constexpr int digits = 3;
constexpr Index fewest_items_for_radix = 256;

Item make_item(std::uint32_t key, Index row) { return Item{key} << 32 | static_cast<Item>(row); }
std::uint32_t key_of(Item item) { return static_cast<std::uint32_t>(item >> 32); }
Index row_of(Item item) { return static_cast<std::uint32_t>(item); }
Index digit_of(Item item, int digit) { return key_of(item) >> digit * digit_bits & ((1 << digit_bits) - 1); }

// Bits that order as the number does. Adding zero makes -0 equal to +0.
template <class Bits, class Number>
Bits ordered_bits(Number number) {
  constexpr int top = sizeof(Bits) * 8 - 1;
  const Bits bits = std::bit_cast<Bits>(number + Number{0});
  return bits ^ (-(bits >> top) | Bits{1} << top);
}

// Returns whichever of the two buffers ends up holding the result.
Item* sort_items(Item* items, Item* spare, Index size) {
  if (size < fewest_items_for_radix) {
    std::sort(items, items + size);
    return items;
  }
  std::array<std::array<std::uint32_t, 1 << digit_bits>, digits> counts{};
  for (Index i = 0; i < size; ++i) {
    for (int digit = 0; digit < digits; ++digit) ++counts[digit][digit_of(items[i], digit)];
  }
  for (int digit = 0; digit < digits; ++digit) {
    checkpoint();
    auto& next = counts[digit];
    if (next[digit_of(items[0], digit)] == size) continue;
    std::uint32_t total = 0;
    for (std::uint32_t& count : next) total += std::exchange(count, total);
    for (Index i = 0; i < size; ++i) spare[next[digit_of(items[i], digit)]++] = items[i];
    std::swap(items, spare);
  }
  return items;
}

void write_entries(const Item* items, Index size, Entry* entries) {
  entries[0] = make_entry(row_of(items[0]), true);
  for (Index i = 1; i < size; ++i) {
    entries[i] = make_entry(row_of(items[i]), key_of(items[i]) != key_of(items[i - 1]));
  }
}

// Keys a double by its upper half. Returns whether any lower half is in use.
bool fill_items(const Column& column, Index rows, Item* items) {
  std::uint32_t lower_halves = 0;
  for (Index row = 0; row < rows; ++row) {
    const double value = column[row];
    std::uint32_t key = gap_key;
    if (column.single_precision) {
      if (!std::isnan(value)) key = ordered_bits<std::uint32_t>(static_cast<float>(value));
    } else if (!std::isnan(value)) {
      key = key_of(ordered_bits<std::uint64_t>(value));
      lower_halves |= static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(value));
    }
    items[row] = make_item(key, row);
  }
  return lower_halves != 0;
}

void sort_lower_halves(const Column& column, Item* items, Item* spare, Index rows, Entry* entries) {
  for (Index begin = 0, end; begin < rows && key_of(items[begin]) != gap_key; begin = end) {
    for (end = begin + 1; end < rows && !starts_run(entries[end]);) ++end;
    if (end - begin == 1) continue;
    for (Index i = begin; i < end; ++i) {
      const Index row = row_of(items[i]);
      items[i] = make_item(static_cast<std::uint32_t>(ordered_bits<std::uint64_t>(column[row])), row);
    }
    write_entries(sort_items(items + begin, spare, end - begin), end - begin, entries + begin);
  }
}

SortedColumn sort_column(const Column& column, Index rows, std::vector<Item>& scratch) {
  Item* const first = room_for(scratch, 2 * rows);
  Item* const second = first + rows;
  const bool has_lower_halves = fill_items(column, rows, first);
  Item* const items = sort_items(first, second, rows);
  SortedColumn sorted{column, key_of(items[rows - 1]) == gap_key, std::shared_ptr<Entry[]>(new Entry[rows])};
  write_entries(items, rows, sorted.entries.get());
  if (has_lower_halves) {
    sort_lower_halves(column, items, items == first ? second : first, rows, sorted.entries.get());
  }
  return sorted;
}

}  // namespace

SortedTable::SortedTable(const std::vector<Column>& unsorted, Index row_count, int threads)
    : columns(unsorted.size()), rows(row_count) {
  require(rows > 0 && rows <= most_rows, "a table needs from 1 to 2,147,483,646 rows");
  // A worker's scratch is as large as four sorted columns, so many threads would multiply the memory.
  const int affordable = static_cast<int>(std::min<Index>(threads, 2 + std::ssize(columns) / 4));
  const int workers = workers_for(4 * rows * std::ssize(columns), affordable);
  std::vector<std::vector<Item>> scratch(workers);
  parallel_for(std::ssize(columns), workers, [&](Index column, int worker) {
    columns[column] = sort_column(unsorted[column], rows, scratch[worker]);
  });
}

}  // namespace splitwood
