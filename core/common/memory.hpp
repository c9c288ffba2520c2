// Arrays with an item per row. They are read in random order, so large ones ask for huge pages.
#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace splitwood {

template <class Item>
struct RowAllocator {
  using value_type = Item;
  // So that no row, and no bin of a histogram, lies in more cache lines than it must.
  static constexpr std::align_val_t cache_line{64};

  RowAllocator() = default;
  template <class Other>
  RowAllocator(const RowAllocator<Other>&) {}
  bool operator==(const RowAllocator&) const = default;

  Item* allocate(std::size_t size) {
    Item* const items = static_cast<Item*>(::operator new(size * sizeof(Item), cache_line));
#ifdef __linux__
    advise(items, size, 2 << 20, MADV_HUGEPAGE);
#endif
    return items;
  }
  // New items are left unset: every user fills them, and zeroing would be one more pass over memory.
  void construct(Item* item) { ::new (item) Item; }
  void construct(Item* item, const Item& value) { ::new (item) Item(value); }

  void deallocate(Item* items, std::size_t size) {
#ifdef __linux__
    // The C library would keep the pages for the thread that allocated them, which may be gone.
    if (size * sizeof(Item) > 256 << 10) advise(items, size, 64 << 10, MADV_DONTNEED);
#endif
    ::operator delete(items, cache_line);
  }

#ifdef __linux__
  // Advises on the whole pages within the items.
  static void advise(Item* items, std::size_t size, std::uintptr_t page, int advice) {
    const auto begin = (reinterpret_cast<std::uintptr_t>(items) + page - 1) / page * page;
    const auto end = reinterpret_cast<std::uintptr_t>(items + size) / page * page;
    if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, advice);
  }
#endif
};

template <class Item>
using RowVector = std::vector<Item, RowAllocator<Item>>;

}  // namespace splitwood
