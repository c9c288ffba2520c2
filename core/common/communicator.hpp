// Collective operations over the workers that share a table's rows. See splitwood.data.communicator.
#pragma once

#include "common/exact_sum.hpp"

namespace splitwood {

// `allreduce` replaces the items with their sums over all workers, which must make the same calls in the same
// order. Only the thread that Python called may use it.
struct Communicator {
  Index first_row = 0, rows = 0;  // this worker's first row, and the whole table's number of rows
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

  // Reduces several lists in one round trip.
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
