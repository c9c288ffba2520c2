// Arrays with an item per row. They are read in random order, so large ones ask for huge pages.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace splitwood {

template <class Item>
struct RowAllocator {
  using value_type = Item;

  RowAllocator() = default;
  template <class Other>
  RowAllocator(const RowAllocator<Other>&) {}
  bool operator==(const RowAllocator&) const = default;

  Item* allocate(std::size_t size) {
    Item* const items = std::allocator<Item>().allocate(size);
#ifdef MADV_HUGEPAGE
    constexpr std::uintptr_t huge_page = 2 << 20;
    const auto begin = (reinterpret_cast<std::uintptr_t>(items) + huge_page - 1) / huge_page * huge_page;
    const auto end = reinterpret_cast<std::uintptr_t>(items + size) / huge_page * huge_page;
    if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
    return items;
  }
  // New items are left unset: every user fills them, and zeroing would be one more pass over memory.
  void construct(Item* item) { ::new (item) Item; }
  void construct(Item* item, const Item& value) { ::new (item) Item(value); }
  void deallocate(Item* items, std::size_t size) { std::allocator<Item>().deallocate(items, size); }
};

template <class Item>
using RowVector = std::vector<Item, RowAllocator<Item>>;

}  // namespace splitwood
