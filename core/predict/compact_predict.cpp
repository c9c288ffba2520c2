// The half of CompactTrees that predicts.

#include "common/parallel.hpp"
#include "common/simd.hpp"
#include "predict/compact.hpp"
#include "predict/register_tables.hpp"

namespace splitwood {
namespace {

constexpr Index fewest_rows_for_tiles = 16;
// Large trees come from a distant cache, so each is used for as many tiles as fit in a nearer one.
constexpr Index cached_codes = 1 << 19, most_places = 1 << 24;
// A row's sums stay in registers for this many trees.
constexpr Index trees_together = 8;
// A tile goes down this many small trees before their values are added.
constexpr Index trees_per_turn = 128;

// Where some rows ended in some trees, by tree and then by row. A byte is the number of an exit of a
// whole top, and anything wider is a node.
template <class End>
struct Ends {
  Index first_tree, trees, first_row, rows;
  const End* ends;
  Index stride;
};

// Takes each of `nodes` on to its leaf: either many rows' in one tree, or one row's in many trees. They take
// a few steps each in turn, without branches, so that their loads overlap. Vector gathers measured slower.
// step(place, node) returns the next node, and is_leaf takes the same arguments.
template <Index steps_per_pass>
void walk_to_leaves(std::uint32_t* nodes, Index count, auto step, auto is_leaf) {
  struct Walk {
    std::uint32_t place, node;
  } walks[tile_rows];
  Index remaining = 0;
  for (std::uint32_t place = 0; place < count; ++place) {
    walks[remaining] = {place, nodes[place]};
    remaining += !is_leaf(place, nodes[place]);
  }
  while (remaining > 0) {
    const std::span active(walks, std::exchange(remaining, 0));
    for (Index taken = 1; taken < steps_per_pass; ++taken) {
      for (Walk& at : active) at.node = step(at.place, at.node);
    }
    for (const Walk at : active) {
      walks[remaining] = {at.place, nodes[at.place] = step(at.place, at.node)};
      remaining += !is_leaf(at.place, at.node);
    }
  }
}

// Calls walk(takes_second) with the cheapest test that will do. It takes a node's place among all of them.
void with_test(const CompactNodes& all, bool needs_bits, auto walk) {
  if (!needs_bits) return walk([](Index, ShortCode code, ShortCode limit) { return code > limit; });
  const std::uint8_t* const bits = all.bits.data();
  const std::uint32_t* const first_bits = all.first_bits.data();
  const auto by_bits = [=](Index place, ShortCode code, ShortCode limit) -> bool {
    return (code > limit) | bit_at(bits, first_bits[place] + code);
  };
  if (all.lists.empty()) return walk(by_bits);
  walk([=, &all](Index place, ShortCode code, ShortCode limit) {
    return first_bits[place] % 8 == is_listed ? all.list_takes_second(first_bits[place], code)
                                              : by_bits(place, code, limit);
  });
}

void walk_rows(const CompactNodes& all, const CompactTree& tree, const ShortCode* tile, Index rows,
               bool has_missing, std::uint32_t* nodes) {
  const Index root = tree.root;
  const CompactNode* const steps = &all.steps[root];
  with_test(all, has_missing || tree.tests_categories, [=](auto takes_second) {
    const auto step = [=](std::uint32_t row, std::uint32_t node) {
      const CompactNode& at = steps[node];
      prefetch(steps + at.first_child);
      return at.first_child + takes_second(root + node, tile[at.code_column * column_stride + row], at.limit);
    };
    walk_to_leaves<4>(nodes, rows, step,
                      [=](std::uint32_t, std::uint32_t node) { return steps[node].first_child == node; });
  });
}

void walk_trees(const CompactNodes& all, std::span<const CompactTree> trees, const ShortCode* codes,
                bool has_missing, std::uint32_t* nodes) {
  const CompactNode* const steps = all.steps.data();
  std::fill_n(nodes, trees.size(), 0);
  with_test(all, has_missing || std::ranges::any_of(trees, &CompactTree::tests_categories),
            [=](auto takes_second) {
              const auto step = [=](std::uint32_t tree, std::uint32_t node) {
                const Index root = trees[tree].root;
                const CompactNode& at = steps[root + node];
                prefetch(steps + root + at.first_child);
                return at.first_child + takes_second(root + node, codes[at.code_column], at.limit);
              };
              walk_to_leaves<2>(nodes, std::ssize(trees), step, [=](std::uint32_t tree, std::uint32_t node) {
                return steps[trees[tree].root + node].first_child == node;
              });
            });
}

// leaf_of(tree, row) returns a leaf's number in that tree's `values`.
template <Index trees, Index fixed_width>
void add_leaves(const std::array<const double*, trees> values, Index rows, Index any_width,
                double* __restrict sums, auto leaf_of) {
  const Index width = fixed_width ? fixed_width : any_width;
  for (Index row = 0; row < rows; ++row) {
    keep_loop();  // vectors built from scattered loads take twice as long
    const double* leaves[trees];
    for (Index tree = 0; tree < trees; ++tree) leaves[tree] = values[tree] + leaf_of(tree, row) * width;
    for (Index k = 0; k < width; ++k) {
      double sum = sums[row * width + k];
      for (Index tree = 0; tree < trees; ++tree) sum += leaves[tree][k];
      sums[row * width + k] = sum;
    }
  }
}

// Hides a value from the optimiser.
void keep_in_register([[maybe_unused]] auto& value) {
#ifdef SPLITWOOD_X86
  if constexpr (sizeof value == sizeof(double)) {
    asm("" : "+x"(value));
  } else {
    asm("" : "+r"(value));
  }
#endif
}

// The same for one value a leaf. Eight rows advance together, so that their additions overlap.
template <Index trees>
void add_single_values(const std::array<const double*, trees> values, const std::uint8_t* exits, Index rows,
                       double* __restrict sums) {
  Index row = 0;
  for (; row + 8 <= rows; row += 8) {
    keep_loop();
    double own[8];
    for (Index k = 0; k < 8; ++k) own[k] = sums[row + k];
#pragma GCC unroll 8
    for (Index tree = 0; tree < trees; ++tree) {
      for (Index k = 0; k < 8; k += 2) {
        const std::uint8_t* const both = exits + tree * tile_rows + row + k;
        std::uint32_t pair = both[0] | both[1] << 8;
        keep_in_register(pair);  // one load instead of two
        keep_in_register(own[k] += values[tree][pair & 0xff]);
        keep_in_register(own[k + 1] += values[tree][pair >> 8]);
      }
    }
    for (Index k = 0; k < 8; ++k) sums[row + k] = own[k];
  }
  add_leaves<trees, 1>(values, rows - row, 1, sums + row,
                       [=](Index tree, Index later) { return exits[tree * tile_rows + row + later]; });
}

// values_of(tree's number) returns its values, and leaf_of(tree's number, end) a leaf's number in those.
template <Index fixed_width, class End>
void add_ends(const Ends<End>& found, Index width, double* sums, auto values_of, auto leaf_of) {
  const Index stride = sizeof(End) == 1 ? tile_rows : found.stride;
  const auto add = [&]<Index trees>(Index place) {
    const Index first = found.first_tree + place;
    // One row's leaves of many classes are scattered over far more memory than the nearer caches hold.
    const Index last = fixed_width == 0 && found.rows == 1 ? std::min(place + 3 * trees, found.trees) : 0;
    for (Index coming = place + 2 * trees; coming < last; ++coming) {
      const Index tree = found.first_tree + coming;
      const double* const leaf = values_of(tree) + leaf_of(tree, found.ends[coming * stride]) * width;
      for (Index k = 0; k < width; k += 8) prefetch(leaf + k);
    }
    std::array<const double*, trees> values;
    for (Index tree = 0; tree < trees; ++tree) values[tree] = values_of(first + tree);
    if constexpr (sizeof(End) == 1 && fixed_width == 1) {
      return add_single_values<trees>(values, found.ends + place * stride, found.rows,
                                      sums + found.first_row);
    }
    add_leaves<trees, fixed_width>(values, found.rows, width, sums + found.first_row * width,
                                   [=, ends = found.ends + place * stride](Index tree, Index row) -> Index {
                                     return leaf_of(first + tree, ends[tree * stride + row]);
                                   });
  };
  Index tree = 0;
  for (; tree + trees_together <= found.trees; tree += trees_together)
    add.template operator()<trees_together>(tree);
  for (; tree < found.trees; ++tree) add.template operator()<1>(tree);
}

// Writes the codes of numbers whose ranks count from `first_rank`. Returns whether one is missing.
bool code_ranks(const double* values, const std::uint32_t* ranks, Index rows, std::uint32_t first_rank,
                ShortCode* codes) {
  static_assert(nan_code == 0);
  return vectorised([=] {
    std::int32_t missing = 0;
    for (Index row = 0; row < rows; ++row) {
      const std::int32_t is_missing = std::isnan(values[row]);
      const std::int32_t rank =
          std::min<std::int32_t>(std::max(static_cast<std::int32_t>(ranks[row] - first_rank), 0), most_ranks);
      // A choice in place of this product keeps the loop from being vectorised.
      codes[row] = static_cast<ShortCode>((1 + rank) * (1 - is_missing));
      missing |= is_missing;
    }
    return missing != 0;
  });
}

}  // namespace

const TreeTops& CompactTrees::tops() const {
  std::call_once(tops_->once, [&] { tops_->made = std::make_unique<TreeTops>(nodes_, width_); });
  return *tops_->made;
}

// Writes each code column's codes, `stride` apart. Returns whether a number is missing.
bool CompactTrees::encode(std::span<const Column> columns, Index begin, Index rows, Index stride,
                          ShortCode* codes) const {
  double values[tile_rows];
  std::uint32_t ranks[tile_rows];
  bool has_missing = false;
  for (Index place = 0; place < std::ssize(features_); ++place) {
    const Index feature = features_[place];
    const InputColumn& input = inputs_[feature];
    vectorised([&] { columns[place].read(begin, rows, values); });
    if (has_categories(kinds_[feature])) {
      const auto categories = static_cast<double>(categories_[feature]);
      for (Index row = 0; row < rows; ++row) {
        const double value = values[row];
        codes[row] = value >= 0 && value < categories ? static_cast<ShortCode>(2 + value)
                     : std::isnan(value)              ? nan_code
                                                      : unseen_code;
      }
      codes += stride;
      continue;
    }
    input.thresholds.count_below(values, rows, ranks);
    for (Index part = 0; part < input.code_columns; ++part, codes += stride)
      has_missing |= code_ranks(values, ranks, rows, static_cast<std::uint32_t>(part * most_ranks), codes);
  }
  return has_missing;
}

template <class Use>
void CompactTrees::traverse_by_row(std::span<const Column> columns, Index rows, Use use) const {
  std::vector<ShortCode> codes(code_columns());
  std::uint32_t nodes[tile_rows];
  for (Index row = 0; row < rows; ++row) {
    const bool has_missing = encode(columns, row, 1, 1, codes.data());
    for (Index first = 0; first < size(); first += tile_rows) {
      const Index count = std::min(tile_rows, size() - first);
      walk_trees(nodes_, std::span(nodes_.trees).subspan(first, count), codes.data(), has_missing, nodes);
      use(Ends<std::uint32_t>{first, count, row, 1, nodes, 1});
    }
  }
}

// Calls use(Ends). For any one row, the trees come in order.
template <class Use>
void CompactTrees::traverse_all(std::span<const Column> columns, Index rows, int threads, Use use) const {
  require(columns.size() == features_.size(), "the trees need exactly the columns that they test");
  if (rows < fewest_rows_for_tiles) return traverse_by_row(columns, rows, use);
  const TreeTops& tops = this->tops();
  const int thread_count = threads_for(rows * (size() + 4 * code_columns()), threads);
  const Index tile_size = std::max<Index>(code_columns(), 1) * column_stride,
              tiles = (rows + tile_rows - 1) / tile_rows;
  const Index largest_group =
      tops.are_whole() ? 1 : std::min(cached_codes / tile_size, most_places / (size() * tile_rows));
  // Each thread gets as many groups, and at least two.
  const Index turns =
                  std::max<Index>(2, 1 + (tiles - 1) / (std::max<Index>(largest_group, 1) * thread_count)),
              group = 1 + (tiles - 1) / (turns * thread_count);
  struct Buffers {
    RowVector<ShortCode> codes;
    RowVector<std::uint8_t> places;  // among the tops' exits, by tile and tree
    TreeTops::Masks masks;
  };
  std::vector<Buffers> buffers(thread_count);
  parallel_for((tiles + group - 1) / group, thread_count, [&](Index task, int thread) {
    TreeTops::Masks& masks = buffers[thread].masks;
    ShortCode* const codes = ensure_size(buffers[thread].codes, group * tile_size);
    std::uint8_t* const places =
        ensure_size(buffers[thread].places, (tops.are_whole() ? trees_per_turn : group * size()) * tile_rows);
    const auto for_each_tile = [&](auto visit) {
      for (Index tile = task * group; tile < std::min(tiles, (task + 1) * group); ++tile)
        visit(tile * tile_rows, std::min(tile_rows, rows - tile * tile_rows),
              codes + tile % group * tile_size, places + tile % group * size() * tile_rows);
    };
    bool has_missing = false;
    for_each_tile([&](Index begin, Index count, ShortCode* tile, std::uint8_t* own) {
      tops.fill(tile, count, encode(columns, begin, count, column_stride, tile), masks);
      has_missing |= masks.has_missing;
      const Index together = tops.are_whole() ? trees_per_turn : size();
      for (Index first = 0; first < size(); first += together) {
        const Index trees = std::min(together, size() - first);
        for (Index tree = 0; tree < trees; ++tree) tops.descend(first + tree, masks, own + tree * tile_rows);
        if (tops.are_whole()) use(Ends<std::uint8_t>{first, trees, begin, count, own, tile_rows});
      }
    });
    if (tops.are_whole()) return;
    std::uint32_t nodes[tile_rows];
    for (Index tree = 0; tree < size(); ++tree) {
      checkpoint();
      const std::uint16_t* const exits = tops.exits(tree);
      for_each_tile([&](Index begin, Index count, const ShortCode* tile, const std::uint8_t* own) {
        own += tree * tile_rows;
        if (tops.is_whole(tree)) return use(Ends<std::uint8_t>{tree, 1, begin, count, own, tile_rows});
        for (Index row = 0; row < count; ++row) nodes[row] = exits[own[row]];
        walk_rows(nodes_, nodes_.trees[tree], tile, count, has_missing, nodes);
        use(Ends<std::uint32_t>{tree, 1, begin, count, nodes, tile_rows});
      });
    }
  });
}

template <class Found>
void CompactTrees::add_found(const Found& found, double* sums) const {
  const auto add = [&](auto... arguments) {
    if (width_ == 1) return vectorised([&] { add_ends<1>(found, 1, sums, arguments...); });
    if (width_ == 2) return vectorised([&] { add_ends<2>(found, 2, sums, arguments...); });
    vectorised([&] { add_ends<0>(found, width_, sums, arguments...); });
  };
  if constexpr (sizeof *found.ends == 1) {
    const TreeTops& tops = this->tops();
    std::span<const double> tables[trees_per_turn];
    for (Index tree = 0; tree < found.trees; ++tree) tables[tree] = tops.values(found.first_tree + tree);
    if (width_ == 1 &&
        add_from_registers(std::span(tables, found.trees), found.ends, found.rows, sums + found.first_row))
      return;
    add([&](Index tree) { return tables[tree - found.first_tree].data(); },
        [](Index, std::uint8_t exit) { return exit; });
  } else {
    add([&](Index tree) { return nodes_.trees[tree].values; },
        [&](Index tree, std::uint32_t node) { return nodes_.leaf_number(nodes_.trees[tree], node); });
  }
}

void CompactTrees::add_values(std::span<const Column> columns, Index rows, int threads, double* sums) const {
  traverse_all(columns, rows, threads, [&](const auto& found) { add_found(found, sums); });
}

void CompactTrees::add_to_scores(std::span<const Column> columns, Index rows, int threads,
                                 std::span<const std::int32_t> scores, double* sums) const {
  require(width_ == 1 && std::ssize(scores) == size(), "each tree needs one value a leaf, and its score");
  traverse_all(columns, rows, threads, [&](const auto& found) {
    auto one = found;
    for (one.trees = 1; one.first_tree < found.first_tree + found.trees; ++one.first_tree) {
      add_found(one, sums + scores[one.first_tree] * rows);
      one.ends += one.stride;
    }
  });
}

void CompactTrees::find_leaves(std::span<const Column> columns, Index rows, int threads,
                               std::int32_t* leaves) const {
  traverse_all(columns, rows, threads, [&]<class End>(const Ends<End>& found) {
    for (Index tree = found.first_tree; tree < found.first_tree + found.trees; ++tree) {
      const std::span ends(found.ends + (tree - found.first_tree) * found.stride, found.rows);
      std::int32_t* const own = leaves + tree * rows + found.first_row;
      if constexpr (sizeof(End) == 1) {
        std::ranges::transform(ends, own, [exits = tops().exits(tree)](End place) { return exits[place]; });
      } else {
        std::ranges::copy(ends, own);
      }
    }
  });
}

}  // namespace splitwood
