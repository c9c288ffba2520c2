#include "predict/tree_tops.hpp"

#include <cstring>
#include <string_view>
#include <unordered_map>

#include "common/simd.hpp"

namespace splitwood {
namespace {

using Mask = TreeTops::Mask;

constexpr Index words = Mask::size, mask_bytes = sizeof(Mask), mask_offset = mask_bytes / 8;
// Past this many categories in its sets, a tree is quicker to take row by row.
constexpr Index most_members = 4000;
// In place of an earlier exit: every row is a candidate.
constexpr Index all_rows = most_exits;

void add_rows(Mask& mask, const Mask& more) {
  for (Index word = 0; word < words; ++word) mask.words[word] |= more.words[word];
}

// One of the three steps that transpose every 8 x 8 block of bits, made of the same byte of each plane.
template <int distance, class Word>
void swap_bits(Word* planes, std::uint64_t low_bits) {
  for (int plane = 0; plane < 8; ++plane) {
    if (plane & distance) continue;
    const Word changed = (planes[plane] >> distance ^ planes[plane + distance]) & low_bits;
    planes[plane + distance] ^= changed;
    planes[plane] ^= changed << distance;
  }
}

}  // namespace

struct TreeTops::Builder {
  TreeTops& tops;
  const CompactNodes& nodes;
  // By code column, the number of each set, by its bits.
  std::vector<std::unordered_map<std::string_view, Index>> set_numbers{nodes.code_counts.size()};

  // Until `number_masks`, `mask_by_code` marks the limits and the categories that are used.
  std::vector<std::uint16_t>& used_codes(Index column) {
    tops.columns_[column].mask_by_code.resize(nodes.code_counts[column]);
    return tops.columns_[column].mask_by_code;
  }

  // Returns the number of the categorical split's set, which lists the smaller of its sides.
  Index set_of(Index place) {
    const Index column = nodes.steps[place].code_column, codes = nodes.code_counts[column];
    const std::uint8_t* const bits = &nodes.bits[nodes.first_bits[place] / 8];
    const std::string_view key(reinterpret_cast<const char*>(bits), (codes + 7) / 8);
    const auto [found, is_new] = set_numbers[column].try_emplace(key, std::ssize(tops.sets_));
    if (!is_new) return found->second;
    Index seconds = 0;
    for (std::uint32_t code = 0; code < codes; ++code) seconds += bit_at(bits, code);
    CategorySet& set = tops.sets_.emplace_back(CategorySet{column, {}, 2 * seconds > codes});
    std::vector<std::uint16_t>& used = used_codes(column);
    for (std::uint32_t code = 0; code < codes; ++code) {
      if (bit_at(bits, code) == set.is_complement) continue;
      set.codes.push_back(static_cast<ShortCode>(code));
      used[code] = 1;
    }
    return found->second;
  }

  // Returns how many of the tree's splits, in level order, are in its top.
  Index choose_splits(const CompactTree& tree) {
    Index splits = 0, members = 0;
    for (Index node = 0; node < tree.size && splits + 1 < most_exits && members <= most_members; ++node) {
      const CompactNode& step = nodes.steps[tree.root + node];
      if (step.first_child == node) continue;
      ++splits;
      if (step.limit != no_limit) {
        used_codes(step.code_column)[step.limit] = 1;
      } else if (const Index known = std::ssize(tops.sets_); set_of(tree.root + node) == known) {
        members += std::ssize(tops.sets_.back().codes);
      }
    }
    return splits;
  }

  void number_masks() {
    for (Index column = 0; column < std::ssize(tops.columns_); ++column) {
      TestedColumn& tested = tops.columns_[column];
      if (tested.mask_by_code.empty()) continue;
      // Numbers that are below every threshold go in the second mask.
      const bool is_number = tested.is_number = set_numbers[column].empty();
      std::uint16_t last = is_number;
      for (std::uint16_t& mask : std::span(tested.mask_by_code).subspan(is_number))
        mask = is_number ? std::exchange(last, last + mask) : mask ? ++last : 0;
      tested.masks = last + 1;
      tested.first_mask = std::exchange(tops.column_masks_, tops.column_masks_ + tested.masks);
    }
    require((2 * tops.column_masks_ + std::ssize(tops.sets_)) * mask_offset <= most_rows, "too many tests");
  }

  void add_exit(Index earlier, Index test, bool takes_missing) {
    const Index with_missing = takes_missing ? test + tops.column_masks_ + std::ssize(tops.sets_) : test;
    tops.earlier_exits_.push_back(static_cast<std::uint16_t>(earlier * mask_offset));
    tops.tests_[0].push_back(static_cast<std::uint32_t>(test * mask_offset));
    tops.tests_[1].push_back(static_cast<std::uint32_t>(with_missing * mask_offset));
  }

  // Adds the exits below a node. The first has its test already, and its candidates are those of `earlier`.
  void add_exits(const CompactTree& tree, Index splits, Index node, Index earlier) {
    const auto [column, limit, first_child] = nodes.steps[tree.root + node];
    if (first_child == node || first_child > 2 * splits) {
      tops.exits_.push_back(static_cast<std::uint16_t>(node));
      return;
    }
    add_exits(tree, splits, first_child, earlier);
    const TestedColumn& tested = tops.columns_[column];
    add_exit(earlier,
             limit == no_limit ? tops.column_masks_ + set_of(tree.root + node)
                               : tested.first_mask + tested.mask_by_code[limit] + 1,
             nodes.first_bits[tree.root + node] == missing_goes_second);
    add_exits(tree, splits, first_child + 1, std::ssize(tops.exits_) - tops.tops_.back().first_exit);
  }

  void add_top(const CompactTree& tree, Index splits, Index width) {
    const bool is_whole = 2 * splits + 1 == tree.size;
    const Top top{std::ssize(tops.exits_), (splits + 8) / 8 * 8, std::ssize(tops.values_),
                  is_whole ? (splits + 1) * width : 0, is_whole};
    tops.tops_.push_back(top);
    tops.are_whole_ &= top.is_whole;
    add_exit(all_rows, 0, false);  // a row that is a candidate for no exit gets the first
    add_exits(tree, splits, 0, all_rows);
    for (Index exit = 0; top.is_whole && exit <= splits; ++exit) {
      const double* const own =
          tree.values + nodes.leaf_number(tree, tops.exits_[top.first_exit + exit]) * width;
      tops.values_.insert(tops.values_.end(), own, own + width);
    }
    for (Index exit = splits + 1; exit < top.exits; ++exit) add_exit(all_rows, 0, false);
    tops.exits_.resize(top.first_exit + top.exits);
  }
};

TreeTops::TreeTops(const CompactNodes& nodes, Index width) : columns_(nodes.code_counts.size()) {
  Builder builder{*this, nodes};
  std::vector<Index> splits;
  Index whole_exits = 0;
  for (const CompactTree& tree : nodes.trees) {
    splits.push_back(builder.choose_splits(tree));
    if (2 * splits.back() + 1 == tree.size) whole_exits += splits.back() + 1;
  }
  builder.number_masks();
  values_.reserve(whole_exits * width);
  for (std::size_t tree = 0; tree < splits.size(); ++tree)
    builder.add_top(nodes.trees[tree], splits[tree], width);
}

void TreeTops::fill(const ShortCode* tile, Index rows, bool has_missing, Masks& masks) const {
  const Index tests = column_masks_ + std::ssize(sets_);
  Mask* const all = ensure_size(masks.by_test, tests + has_missing * column_masks_);
  masks.has_missing = has_missing;
  vectorised([=, this] {
    for (const ShortCode* codes = tile; const TestedColumn& column : columns_) {
      const ShortCode* const own_codes = std::exchange(codes, codes + column_stride);
      if (column.mask_by_code.empty()) continue;
      Mask* const own = all + column.first_mask;
      const std::uint16_t* const mask_by_code = column.mask_by_code.data();
      std::memset(own, 0, column.masks * sizeof(Mask));
      // Rows are dealt out over a mask's bytes, so that the transposition in `descend` restores their order.
      for (Index first = 0; first < rows; first += mask_bytes) {
        const auto bit = static_cast<std::uint8_t>(1 << first / mask_bytes);
        for (Index byte = 0, end = std::min(mask_bytes, rows - first); byte < end; ++byte)
          reinterpret_cast<std::uint8_t*>(own + mask_by_code[own_codes[first + byte]])[byte] |= bit;
      }
      Mask above = {};
      for (Index mask = column.is_number ? column.masks - 1 : 0; mask >= 2; --mask) {
        add_rows(above, own[mask]);
        for (Index word = 0; word < words; ++word) {
          own[mask].words[word] = above.words[word];
          if (has_missing) own[tests + mask].words[word] = above.words[word] | own[0].words[word];
        }
      }
    }
    for (Mask* next = all + column_masks_; const CategorySet& set : sets_) {
      const TestedColumn& column = columns_[set.code_column];
      Mask united = {};
      for (const ShortCode code : set.codes)
        add_rows(united, all[column.first_mask + column.mask_by_code[code]]);
      const std::uint64_t flip = set.is_complement ? ~std::uint64_t{0} : 0;
      for (Index word = 0; word < words; ++word) next->words[word] = united.words[word] ^ flip;
      ++next;
    }
  });
}

template <class Wide>
void TreeTops::descend_in(Index tree, const Masks& masks, std::uint8_t* places) const {
  using Word = typename Wide::Word;
  const Index groups = tops_[tree].exits / 8;
  const std::uint16_t* const earlier_exits = &earlier_exits_[tops_[tree].first_exit];
  const std::uint32_t* const tests = &tests_[masks.has_missing][tops_[tree].first_exit];
  const auto* const by_test = masks.by_test.data();
  // The next tree's masks are fetched meanwhile, where it has as many.
  const bool has_next = tree + 1 < std::ssize(tops_) && tops_[tree + 1].exits >= 8 * groups;
  const std::uint32_t* const next_tests = tests + has_next * 8 * groups;
  const auto at = [](const auto* first, std::size_t offset) {
    return reinterpret_cast<const Word*>(reinterpret_cast<const char*>(first) + 8 * offset);
  };
  Wide candidates[all_rows + 1];
  for (Word& word : candidates[all_rows].words) word = ~Word{};
  const double* const own_values = is_whole(tree) ? values(tree).data() : nullptr;
  for (Index group = 0; group < groups; ++group) {
    if (own_values) prefetch(own_values + 8 * group);
    for (Index k = 0, exit = 8 * group; k < 8; ++k, ++exit) {
      // Half of the next tree's masks are fetched in this pass and half in the next, to spread the loads.
      if (k % 2) prefetch(at(by_test, next_tests[exit]));
      const Word *earlier = at(candidates, earlier_exits[exit]), *test = at(by_test, tests[exit]);
      for (Index word = 0; word < Wide::size; ++word)
        candidates[exit].words[word] = earlier[word] & test[word];
    }
  }
  // Plane k holds bit k of the Gray code of each row's exit. From one exit to the next a single bit of that
  // flips, for the rows that end there or later. The first exit flips a spare plane.
  Word low[3][Wide::size] = {}, later[Wide::size] = {};
  Wide high[6];
  for (Wide& plane : high) {
    for (Word& word : plane.words) word = Word{};
    keep_loop();
  }
  for (Index group = groups - 1; group >= 0; --group) {
    Wide& flipped = high[std::countr_zero(static_cast<unsigned>(group | 32))];
#pragma GCC unroll 8
    for (int k = 7; k >= 0; --k) {
      if (k % 2 == 0) prefetch(at(by_test, next_tests[8 * group + k]));
      for (Index word = 0; word < Wide::size; ++word) {
        later[word] |= candidates[8 * group + k].words[word];
        (k ? low[k & 1 ? 0 : k & 2 ? 1 : 2][word] : flipped.words[word]) ^= later[word];
      }
    }
  }
#pragma GCC unroll 2
  for (Index word = 0; word < Wide::size; ++word) {
    Word planes[8], binary = {};
    for (int plane = 7; plane >= 0; --plane)
      planes[plane] = binary ^= plane < 3 ? low[plane][word] : high[plane - 3].words[word];
    swap_bits<1>(planes, 0x5555555555555555);
    swap_bits<2>(planes, 0x3333333333333333);
    swap_bits<4>(planes, 0x0f0f0f0f0f0f0f0f);
    for (Index plane = 0; plane < 8; ++plane) {
      const Word bytes = planes[plane];
      std::memcpy(places + plane * mask_bytes + word * sizeof(Word), &bytes, sizeof bytes);
    }
  }
}

void TreeTops::descend(Index tree, const Masks& masks, std::uint8_t* places) const {
  const auto loops = [&]<Index bytes>() { descend_in<MaskIn<bytes>>(tree, masks, places); };
  // Passing its captures by value would wait for all the last tree's stores.
  vectorised_by_width([&loops]<Index bytes>() { loops.template operator()<bytes>(); });
}

}  // namespace splitwood
