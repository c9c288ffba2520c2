// The processes that hold a table's rows between them. splitwood.data.communicator describes the scheme.
#pragma once

#include <functional>

#include "common/exact_sum.hpp"

namespace splitwood {

// Each `add` replaces the items with their sums over all peers, which must make the same calls in the same
// order. Only the thread that Python called may do so.
struct Communicator {
  Index first_row = 0, rows = 0;  // of this peer, and of the whole table
  std::function<void(std::span<std::int64_t>)> allreduce_integers = {};
  std::function<void(std::span<double>)> allreduce_doubles = {};

  bool is_single() const { return !allreduce_integers; }

  void allreduce(std::span<std::int64_t> items) const {
    if (!is_single() && !items.empty()) allreduce_integers(items);
  }
  void allreduce(std::span<double> items) const {
    if (!is_single() && !items.empty()) allreduce_doubles(items);
  }
  void allreduce(std::span<ExactSum> sums) const {
    allreduce(std::span(reinterpret_cast<std::int64_t*>(sums.data()), sums.size() * ExactSum::size));
  }

  // Several lists in one trip.
  template <class Item>
  void allreduce_each(const std::vector<std::span<Item>>& lists) const {
    if (is_single()) return;
    std::vector<Item> all;
    for (const auto list : lists) all.insert(all.end(), list.begin(), list.end());
    allreduce(std::span(all));
    const Item* next = all.data();
    for (const auto list : lists) {
      std::copy_n(next, list.size(), list.begin());
      next += list.size();
    }
  }
};

}  // namespace splitwood
