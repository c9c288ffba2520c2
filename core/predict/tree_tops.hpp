// Takes a whole tile of rows through the first splits of a tree at once, by bit slicing.
//
// A mask has one bit for each row. Every distinct test gets the mask of the rows that it sends to the second
// branch, which all the trees share. The nodes at which rows leave the top, its exits, are numbered from left
// to right. A row is a candidate for an exit if it passes the tests at which the path there takes the second
// branch, and it ends at the last exit that it is a candidate for. So an exit costs one bitwise AND, whatever
// is tested, and two more operations to find the last.
#pragma once

#include "predict/compact_nodes.hpp"

namespace splitwood {

class TreeTops {
 public:
  // A mask in words of so many bytes. Words that are wider than the registers compile to slow code.
  template <Index bytes>
  struct alignas(tile_rows / 8) MaskIn {
#ifdef __GNUC__
    using Word [[gnu::vector_size(bytes), gnu::may_alias]] = std::uint64_t;
    static constexpr Index size = tile_rows / 8 / bytes;
#else
    using Word = std::uint64_t;
    static constexpr Index size = tile_rows / 64;
#endif
    Word words[size];
  };
  using Mask = MaskIn<32>;
  static_assert(sizeof(Mask) == tile_rows / 8);
  // One tile's masks, by test.
  struct Masks {
    std::vector<Mask> by_test;
    bool has_missing = false;
  };

  // `width` is how many values a leaf has.
  TreeTops(const CompactNodes& nodes, Index width);

  const std::uint16_t* exits(Index tree) const { return &exits_[tops_[tree].first_exit]; }
  // Whether the top is the whole tree, so that its exits are its leaves. Only then has it values, by exit.
  bool is_whole(Index tree) const { return tops_[tree].is_whole; }
  bool are_whole() const { return are_whole_; }
  std::span<const double> values(Index tree) const {
    return std::span(values_).subspan(tops_[tree].first_value, tops_[tree].values);
  }

  void fill(const ShortCode* tile, Index rows, bool has_missing, Masks& masks) const;
  // Writes the number of each row's exit, for a full tile.
  void descend(Index tree, const Masks& masks, std::uint8_t* places) const;

 private:
  struct Top {
    Index first_exit, exits, first_value, values;  // its exits are padded to a multiple of 8
    bool is_whole;
  };
  // A row first sets its bit in the mask that its code selects. For numbers, each mask then takes in the
  // later ones, and becomes that of a threshold. Missing numbers and unlisted categories select the first.
  struct TestedColumn {
    Index first_mask, masks;
    bool is_number;
    std::vector<std::uint16_t> mask_by_code;  // empty if no top tests the column
  };
  // The union of some categories' masks, or its complement.
  struct CategorySet {
    Index code_column;
    std::vector<ShortCode> codes;
    bool is_complement;
  };
  struct Builder;

  template <class Wide>
  void descend_in(Index tree, const Masks& masks, std::uint8_t* places) const;

  std::vector<Top> tops_;
  // By exit: its node; the exit whose candidates it narrows; and the test that narrows them, in a tile
  // without missing numbers and in one with them. All but the first are offsets of masks, in 8 bytes.
  std::vector<std::uint16_t> exits_, earlier_exits_;
  std::vector<std::uint32_t> tests_[2];
  std::vector<double> values_;
  std::vector<TestedColumn> columns_;  // by code column
  std::vector<CategorySet> sets_;
  // An empty mask comes first, then the columns', the sets', and the columns' again with missing numbers.
  Index column_masks_ = 1;
  bool are_whole_ = true;
};

}  // namespace splitwood
