// The processes that hold a table's rows between them. splitwood.growth.peers describes the scheme.
#pragma once

#include <functional>

#include "exact_sum.hpp"

namespace splitwood {

// Each `add` replaces the items with their sums over all peers, which must make the same calls in the same
// order. Only the thread that Python called may do so.
struct Peers {
  Index first_row = 0, rows = 0;  // of this peer, and of the whole table
  std::function<void(std::span<std::int64_t>)> add_integers = {};
  std::function<void(std::span<double>)> add_doubles = {};

  bool alone() const { return !add_integers; }

  void add(std::span<std::int64_t> items) const {
    if (!alone() && !items.empty()) add_integers(items);
  }
  void add(std::span<double> items) const {
    if (!alone() && !items.empty()) add_doubles(items);
  }
  void add(std::span<ExactSum> sums) const {
    add(std::span(reinterpret_cast<std::int64_t*>(sums.data()), sums.size() * ExactSum::size));
  }

  // Several lists in one trip.
  template <class Item>
  void add_each(const std::vector<std::span<Item>>& lists) const {
    if (alone()) return;
    std::vector<Item> all;
    for (const auto list : lists) all.insert(all.end(), list.begin(), list.end());
    add(std::span(all));
    const Item* next = all.data();
    for (const auto list : lists) {
      std::copy_n(next, list.size(), list.begin());
      next += list.size();
    }
  }
};

}  // namespace splitwood
