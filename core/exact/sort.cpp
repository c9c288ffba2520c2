#include "exact/sort.hpp"

#include <atomic>

#include "common/parallel.hpp"

namespace splitwood {
namespace {

// A 32-bit key above a row number.
using KeyedRow = std::uint64_t;

constexpr std::uint32_t missing_key = 0xffffffff;
constexpr int digit_bits = 11;
constexpr Index fewest_items_for_radix = 128;
constexpr Index rows_per_tile = 1024;

using Counts = std::array<std::uint32_t, 1 << digit_bits>;

KeyedRow make_item(std::uint32_t key, Index row) { return KeyedRow{key} << 32 | static_cast<KeyedRow>(row); }
std::uint32_t key_of(KeyedRow item) { return static_cast<std::uint32_t>(item >> 32); }
Index row_of(KeyedRow item) { return static_cast<std::uint32_t>(item); }

// Moves item(0) to item(size - 1) into `output`, stably ordered by the digit at `shift`.
// Returns where each digit's items end.
template <class Items>
Counts sort_by_digit(Items item, Index size, int shift, KeyedRow* output) {
  const auto digit_of = [shift](KeyedRow value) { return key_of(value) >> shift & ((1 << digit_bits) - 1); };
  Counts next{};
  for (Index i = 0; i < size; ++i) ++next[digit_of(item(i))];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), std::uint32_t{0});
  for (Index i = 0; i < size; ++i) output[next[digit_of(item(i))]++] = item(i);
  return next;
}

// Sorts by the top digit first, so that the other two are sorted within buckets that fit the cache.
template <class Items>
void sort_items(Items item, Index size, KeyedRow* output, RowVector<KeyedRow>& scratch) {
  if (size < 4 * fewest_items_for_radix) {
    for (Index i = 0; i < size; ++i) output[i] = item(i);
    std::sort(output, output + size);
    return;
  }
  KeyedRow* begin = output;
  for (const Index bucket_end : sort_by_digit(item, size, 32 - digit_bits, output)) {
    KeyedRow* const end = output + bucket_end;
    if (end - begin < fewest_items_for_radix) {
      std::sort(begin, end);
    } else if (!std::is_sorted(begin, end)) {
      checkpoint();
      KeyedRow* const spare = ensure_size(scratch, end - begin);
      sort_by_digit([begin](Index i) { return begin[i]; }, end - begin, 0, spare);
      sort_by_digit([spare](Index i) { return spare[i]; }, end - begin, digit_bits, begin);
    }
    begin = end;
  }
}

void write_entries(const KeyedRow* items, Index size, Entry* entries) {
  entries[0] = make_entry(row_of(items[0]), true);
  for (Index i = 1; i < size; ++i) {
    entries[i] = make_entry(row_of(items[i]), key_of(items[i]) != key_of(items[i - 1]));
  }
}

// Keys a double by its upper half. Returns whether any lower half is in use.
bool write_keys(const Column column, Index begin, Index end, std::uint32_t* keys) {
  std::uint32_t lower_halves = 0;
  for (Index row = begin; row < end; ++row) {
    const double value = column[row];
    if (std::isnan(value)) {
      keys[row] = missing_key;
    } else if (column.single_precision) {
      keys[row] = ordered_bits<std::uint32_t>(static_cast<float>(value));
    } else {
      keys[row] = key_of(ordered_bits<std::uint64_t>(value));
      lower_halves |= static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(value));
    }
  }
  return lower_halves != 0;
}

struct alignas(128) SortBuffers {
  RowVector<KeyedRow> items, tied, spare;
};

void sort_lower_halves(const Column& column, Index rows, Entry* entries, SortBuffers& buffers) {
  KeyedRow* const items = buffers.items.data();
  for (Index begin = 0, end; begin < rows && key_of(items[begin]) != missing_key; begin = end) {
    for (end = begin + 1; end < rows && !starts_run(entries[end]);) ++end;
    if (end - begin == 1) continue;
    for (Index i = begin; i < end; ++i) {
      const Index row = row_of(items[i]);
      items[i] = make_item(static_cast<std::uint32_t>(ordered_bits<std::uint64_t>(column[row])), row);
    }
    KeyedRow* sorted = items + begin;
    if (!std::is_sorted(sorted, items + end)) {
      sorted = ensure_size(buffers.tied, end - begin);
      sort_items([&](Index i) { return items[begin + i]; }, end - begin, sorted, buffers.spare);
    }
    write_entries(sorted, end - begin, entries + begin);
  }
}

// The column's entries hold its keys, by row, until now.
void sort_column(SortedColumn& column, Index rows, bool has_lower_halves, SortBuffers& buffers) {
  Entry* const entries = column.entries->data();
  KeyedRow* const items = ensure_size(buffers.items, rows);
  sort_items([entries](Index row) { return make_item(entries[row], row); }, rows, items, buffers.spare);
  column.has_missing = key_of(items[rows - 1]) == missing_key;
  write_entries(items, rows, entries);
  if (has_lower_halves) sort_lower_halves(column.values, rows, entries, buffers);
}

// Most of a sparse table's columns are too short for a radix sort to pay.
SortedColumn sort_stored(const Column& column, Index rows) {
  std::vector<std::pair<std::uint64_t, Index>> items;
  SortedColumn sorted{column, false, std::make_shared<RowVector<Entry>>()};
  for (Index place = 0; place < (column.sparse ? std::ssize(column.stored_rows) : rows); ++place) {
    const double value = column.stored(place);
    if (column.sparse && value == 0) continue;
    sorted.has_missing |= std::isnan(value);
    sorted.negatives += value < 0;
    items.emplace_back(std::isnan(value) ? ~std::uint64_t{0} : ordered_bits<std::uint64_t>(value),
                       column.sparse ? column.stored_rows[place] : place);
  }
  std::ranges::sort(items);
  sorted.entries->resize(items.size());
  for (std::size_t i = 0; i < items.size(); ++i)
    (*sorted.entries)[i] = make_entry(items[i].second, i == 0 || items[i].first != items[i - 1].first);
  return sorted;
}

}  // namespace

SortedTable::SortedTable(const std::vector<Column>& unsorted, Index row_count, int threads)
    : columns(unsorted.size()), rows(row_count), is_sparse(std::ranges::any_of(unsorted, &Column::sparse)) {
  require(rows > 0 && rows <= most_rows, "a table needs from 1 to 2,147,483,646 rows");
  const Index width = std::ssize(columns);
  if (is_sparse) {
    parallel_for(width, threads_for(rows * width, threads), [&](Index column, int) {
      require(!unsorted[column].sparse || !has_categories(unsorted[column].kind),
              "a sparse column holds numbers");
      columns[column] = sort_stored(unsorted[column], rows);
    });
    return;
  }
  // A thread's buffers are as large as a few sorted columns, so many threads would multiply the memory.
  const int thread_count =
      threads_for(4 * rows * width, static_cast<int>(std::min<Index>(threads, 2 + width / 4)));
  parallel_for(width, thread_count, [&](Index column, int) {
    columns[column] = {unsorted[column], false, std::make_shared<RowVector<Entry>>(rows)};
  });

  // Reading a few rows of every column at a time passes over a row-major table once, not once per column.
  std::vector<std::atomic<bool>> has_lower_halves(width);
  parallel_for((rows + rows_per_tile - 1) / rows_per_tile, thread_count, [&](Index tile, int) {
    const Index begin = tile * rows_per_tile, end = std::min(begin + rows_per_tile, rows);
    for (Index column = 0; column < width; ++column) {
      if (write_keys(unsorted[column], begin, end, columns[column].entries->data()))
        has_lower_halves[column] = true;
    }
  });

  std::vector<SortBuffers> buffers(thread_count);
  parallel_for(width, thread_count, [&](Index column, int thread) {
    sort_column(columns[column], rows, has_lower_halves[column], buffers[thread]);
  });
}

}  // namespace splitwood
