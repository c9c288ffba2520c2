// The nodes of many two-way trees, laid out for prediction.
//
// Each value of a row is first replaced by a 16-bit code: its rank among the thresholds that the trees use
// on its column, or its category. A step down a tree is then one integer comparison, at any precision.
#pragma once

#include "common/common.hpp"
#include "common/unrolling.hpp"

namespace splitwood {

using ShortCode = std::uint16_t;

// The two reserved codes. Category 0 follows them.
inline constexpr ShortCode nan_code = 0, unseen_code = 1;
inline constexpr Index most_ranks = 0xfffd, no_limit = 0xffff;
// The offsets in `bits` for a split with no category set. The first has one bit set: the missing code's.
inline constexpr std::uint32_t missing_goes_second = 7, missing_goes_first = 8;
// Other offsets are multiples of 8, plus this if the rest is 8 times a place in `lists`.
inline constexpr std::uint32_t is_listed = 1;
// A byte numbers the nodes at which rows leave a tree's top. See tree_tops.hpp.
inline constexpr Index most_exits = 256;
// Rows go in tiles, which hold so many codes of one column and then of the next.
inline constexpr Index tile_rows = 512;
// Columns are padded, or a row's codes would all fall in a few of the cache's sets.
inline constexpr Index column_stride = tile_rows + 32;

// A row takes the second branch if its code in `code_column` is above `limit`. A leaf leads to itself.
struct CompactNode {
  ShortCode code_column, limit;
  std::uint32_t first_child;  // counted from the tree's root
};

struct CompactTree {
  std::uint32_t root, size, first_leaf;  // among all the trees' nodes and leaves
  bool tests_categories;
  const double* values;  // by leaf
};

inline bool bit_at(const std::uint8_t* bits, std::uint32_t place) { return bits[place / 8] >> place % 8 & 1; }

struct CompactNodes {
  std::vector<CompactTree> trees;
  RowVector<CompactNode> steps;
  // By node. A row also takes the second branch if the bit of `bits` at this place plus its code is set.
  // That serves both categories and missing values.
  RowVector<std::uint32_t> first_bits;
  std::vector<std::uint8_t> bits;
  // Deep in a tree, a split may see a handful of a column's many categories. It then has a list in place of
  // bits: whether the second branch is the heavier, how many codes take the lighter, and those codes.
  std::vector<ShortCode> lists;
  std::vector<Index> code_counts;  // by code column, one more than its highest code

  // Which of 32 nodes are leaves, and how many leaves come before them.
  struct LeafBits {
    std::uint32_t is_leaf, before;
  };
  std::vector<LeafBits> leaf_bits;

  bool list_takes_second(std::uint32_t first_bit, ShortCode code) const {
    const ShortCode* const list = &lists[first_bit / 8];
    return list[0] != (std::find(list + 2, list + 2 + list[1], code) != list + 2 + list[1]);
  }

  // Returns how many of its tree's leaves come before the node.
  std::uint32_t leaf_number(const CompactTree& tree, std::uint32_t node) const {
    const std::uint32_t place = tree.root + node;
    const LeafBits word = leaf_bits[place / 32];
    return word.before - tree.first_leaf + std::popcount(word.is_leaf & ((1U << place % 32) - 1));
  }
};

}  // namespace splitwood
