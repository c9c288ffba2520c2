// A node's rows as whole numbers, for one target of classes with whole weights, such as a bootstrap gives.
#pragma once

#include "data/targets.hpp"

namespace splitwood {

// A row's weight in the lower half. In a node of two classes the upper half is its weight in the second, so
// that one addition sums both. In other nodes it is the row's class.
using Tally = std::uint64_t;

inline Tally make_tally(std::int32_t weight, std::int32_t upper) {
  return static_cast<std::uint32_t>(weight) | Tally{static_cast<std::uint32_t>(upper)} << 32;
}
inline std::int32_t weight_of(Tally tally) { return static_cast<std::int32_t>(tally); }
inline std::int32_t upper_half(Tally tally) { return static_cast<std::int32_t>(tally >> 32); }

class ClassCounts {
 public:
  // Writes the rows' tallies, taking a table of two classes for a node of two. Returns false if they have
  // none.
  static bool tally(const Targets& targets, std::span<const std::int32_t> rows, RowVector<Tally>& tallies);

  explicit ClassCounts(Index classes) : by_class(classes), present_(classes + 1) {}

  // Takes a node's part of what `tally` gave.
  void count(std::span<const Tally> given);

  // The classes that the node holds, ascending.
  std::span<const std::int32_t> present() const { return std::span(present_).first(present_count_); }
  bool has_two_classes() const { return present_count_ == 2; }

  const Tally* tallies = nullptr;      // by place in the node
  std::vector<std::int32_t> by_class;  // the weights
  std::int32_t weight = 0;

 private:
  RowVector<Tally> paired_;
  std::vector<std::int32_t> present_;
  std::size_t present_count_ = 0;
};

}  // namespace splitwood
