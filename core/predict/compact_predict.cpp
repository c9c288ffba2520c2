// The half of CompactTrees that predicts. Rows go in tiles, whose codes stay in the nearest cache.

#include <cstring>

#include "common/parallel.hpp"
#include "common/simd.hpp"
#include "data/bins.hpp"
#include "predict/compact.hpp"

namespace splitwood {
namespace {

using ShortCode = CompactTrees::ShortCode;
using CompactNode = CompactTrees::CompactNode;

constexpr Index tile_rows = 256;
constexpr Index fewest_rows_in_turn = 6, fewest_rows_for_vectors = 64;
// Large trees come from a distant cache, so each is used for as many tiles as fit in a nearer one.
constexpr Index most_cached_nodes = 20'000, cached_codes = 1 << 19;
constexpr Index steps_per_pass = 4;

bool bit_at(const std::uint8_t* bits, std::uint32_t place) { return bits[place / 8] >> place % 8 & 1; }

// Rows take a few steps each in turn, without branches, so that their loads overlap. Vector gathers
// measured slower than this.
template <class TakesSecond>
void traverse_rows(const CompactNode* steps, const ShortCode* tile, Index rows, std::uint32_t* nodes,
                   TakesSecond takes_second) {
  struct ActiveRow {
    std::uint32_t row, node;
  } active[tile_rows];
  for (std::uint32_t row = 0; row < rows; ++row) active[row] = {row, nodes[row]};
  const auto next = [=](ActiveRow at) {
    const CompactNode& step = steps[at.node];
    prefetch(steps + step.first_child);
    return step.first_child + takes_second(at.node, tile[step.code_column * tile_rows + at.row], step.limit);
  };
  for (Index count = rows; count > 0;) {
    for (Index taken = 1; taken < steps_per_pass; ++taken) {
      for (ActiveRow& at : std::span(active, count)) at.node = next(at);
    }
    Index remaining = 0;
    for (const ActiveRow at : std::span(active, count)) {
      active[remaining] = {at.row, nodes[at.row] = next(at)};
      remaining += steps[at.node].first_child != at.node;
    }
    count = remaining;
  }
}

#ifdef SPLITWOOD_X86
// Every row is put to every test, and those that stand at the split move on. A short tile's other rows
// hold old codes, and are ignored.
template <Index lanes>
void descend_top_by(const CompactNode* steps, const std::uint32_t* first_bits,
                    std::span<const ShortCode> top_splits, const ShortCode* tile, std::uint32_t* nodes) {
  using CodeVector [[gnu::vector_size(2 * lanes)]] = ShortCode;
  constexpr Index together = 8;
  for (Index first_row = 0; first_row < tile_rows; first_row += together * lanes) {
    CodeVector at[together] = {};
    for (const ShortCode node : top_splits) {
      // Taking one from each code makes a missing value's the highest.
      const ShortCode shift = first_bits[node] == missing_goes_second, limit = steps[node].limit - shift;
      const CodeVector first = CodeVector{} + static_cast<ShortCode>(steps[node].first_child),
                       second = first + 1;
      for (Index k = 0; k < together; ++k) {
        CodeVector codes;
        std::memcpy(&codes, tile + steps[node].code_column * tile_rows + first_row + k * lanes, sizeof codes);
        at[k] = at[k] == node ? (codes - shift > limit ? second : first) : at[k];
      }
    }
    ShortCode reached[together * lanes];
    std::memcpy(reached, at, sizeof at);
    std::ranges::copy(reached, nodes + first_row);
  }
}
#endif

// Returns false, having done nothing, without vectors that are wide enough to gain by it.
template <class... Arguments>
bool descend_top([[maybe_unused]] const Arguments&... arguments) {
#ifdef SPLITWOOD_X86
  if (vector_bits() >= 512) return with_512_bits([&] { return descend_top_by<32>(arguments...), true; });
  if (vector_bits() >= 256) return with_256_bits([&] { return descend_top_by<16>(arguments...), true; });
#endif
  return false;
}

template <Index fixed_width>
void add_leaves(const double* by_node, const std::uint32_t* nodes, Index rows, Index any_width,
                double* __restrict sums) {
  const Index width = fixed_width ? fixed_width : any_width;
  for (Index row = 0; row < rows; ++row) {
    for (Index k = 0; k < width; ++k) sums[row * width + k] += by_node[nodes[row] * width + k];
  }
}

}  // namespace

// Returns whether a number is missing.
bool CompactTrees::encode(std::span<const Column> columns, Index begin, Index rows, ShortCode* tile) const {
  double values[tile_rows];
  std::uint32_t ranks[tile_rows];
  bool has_missing = false;
  for (Index place = 0; place < std::ssize(features_); ++place) {
    const Index feature = features_[place];
    const InputColumn& input = inputs_[feature];
    ShortCode* codes = tile + input.first_code_column * tile_rows;
    columns[place].read(begin, rows, values);
    if (has_categories(kinds_[feature])) {
      const auto categories = static_cast<double>(categories_[feature]);
      for (Index row = 0; row < rows; ++row) {
        const double value = values[row];
        codes[row] = value >= 0 && value < categories ? static_cast<ShortCode>(2 + value)
                     : std::isnan(value)              ? nan_code
                                                      : unseen_code;
      }
      continue;
    }
    count_below(input.thresholds, std::span(values).first(rows), ranks);
    for (Index code_column = 0; code_column < input.code_columns; ++code_column, codes += tile_rows) {
      for (Index row = 0; row < rows; ++row)
        codes[row] = static_cast<ShortCode>(
            1 + std::clamp<std::int32_t>(static_cast<std::int32_t>(ranks[row] - code_column * most_ranks), 0,
                                         most_ranks));
      for (Index row = 0; row < rows; ++row) {
        if (!std::isnan(values[row])) continue;
        codes[row] = nan_code;
        has_missing = true;
      }
    }
  }
  return has_missing;
}

void CompactTrees::traverse(const CompactTree& tree, const ShortCode* tile, Index rows, bool has_missing,
                            std::uint32_t* nodes) const {
  const CompactNode* const steps = tree.steps.data();
  const bool did_top = rows >= fewest_rows_for_vectors && !tree.top_splits.empty() &&
                       descend_top(steps, tree.first_bits.data(), tree.top_splits, tile, nodes);
  if (!did_top) std::fill_n(nodes, rows, 0);
  if (tree.steps.size() == 1 + (did_top ? 2 * tree.top_splits.size() : 0)) return;
  if (!has_missing && !tree.tests_categories)
    return traverse_rows(steps, tile, rows, nodes,
                         [](Index, ShortCode code, ShortCode limit) { return code > limit; });
  traverse_rows(steps, tile, rows, nodes,
                [bits = bits_.data(), first_bits = tree.first_bits.data()](Index node, ShortCode code,
                                                                           ShortCode limit) {
                  return (code > limit) | bit_at(bits, first_bits[node] + code);
                });
}

// With few rows, several trees advance together instead. Calls use(tree's number, its leaf), in order.
template <class Use>
void CompactTrees::traverse_one_row(const ShortCode* codes, Use use) const {
  constexpr Index together = 8;
  const std::uint8_t* const bits = bits_.data();
  for (Index first = 0; first < size(); first += together) {
    const CompactTree* trees[together];
    for (Index i = 0; i < together; ++i) trees[i] = &trees_[std::min(first + i, size() - 1)];
    std::uint32_t nodes[together] = {};
    for (std::uint32_t moved = code_columns_ > 0; std::exchange(moved, 0);) {
      for (Index i = 0; i < together; ++i) {
        const CompactNode& step = trees[i]->steps[nodes[i]];
        const ShortCode code = codes[step.code_column * tile_rows];
        moved |= step.first_child ^ nodes[i];
        nodes[i] =
            step.first_child + ((code > step.limit) | bit_at(bits, trees[i]->first_bits[nodes[i]] + code));
      }
    }
    for (Index i = 0; i < std::min(together, size() - first); ++i) use(first + i, nodes[i]);
  }
}

// Calls use(tree's number, first row, rows, their leaves). For any one row, the trees come in order.
template <class Use>
void CompactTrees::traverse_all(std::span<const Column> columns, Index rows, int threads, Use use) const {
  require(columns.size() == features_.size(), "the trees need exactly the columns that they test");
  const int thread_count = threads_for(rows * (4 * size() + code_columns_), threads);
  const Index tile_size = std::max<Index>(code_columns_, 1) * tile_rows,
              tiles = (rows + tile_rows - 1) / tile_rows;
  const Index group =
      nodes_ <= most_cached_nodes
          ? 1
          : std::max<Index>(1, std::min(cached_codes / tile_size, tiles / (2 * thread_count)));
  std::vector<RowVector<ShortCode>> buffers(thread_count);
  parallel_for((tiles + group - 1) / group, thread_count, [&](Index task, int thread) {
    if (buffers[thread].empty()) {
      rows < fewest_rows_for_vectors ? buffers[thread].resize(tile_size)
                                     : buffers[thread].resize(group * tile_size, 0);
    }
    const auto for_each_tile = [&](auto visit) {
      for (Index tile = task * group; tile < std::min(tiles, (task + 1) * group); ++tile)
        visit(tile * tile_rows, std::min(tile_rows, rows - tile * tile_rows),
              &buffers[thread][tile % group * tile_size]);
    };
    bool has_missing = false;
    for_each_tile([&](Index begin, Index count, ShortCode* tile) {
      has_missing |= encode(columns, begin, count, tile);
    });
    if (rows < fewest_rows_in_turn) {
      for (Index row = 0; row < rows; ++row)
        traverse_one_row(&buffers[thread][row],
                         [&](Index tree, std::uint32_t leaf) { use(tree, row, 1, &leaf); });
      return;
    }
    std::uint32_t nodes[tile_rows];
    for (Index tree = 0; tree < size(); ++tree) {
      for_each_tile([&](Index begin, Index count, const ShortCode* tile) {
        traverse(trees_[tree], tile, count, has_missing, nodes);
        use(tree, begin, count, nodes);
      });
    }
  });
}

void CompactTrees::add_values(std::span<const Column> columns, Index rows, int threads, double* sums) const {
  const auto add = width_ == 1 ? add_leaves<1> : width_ == 2 ? add_leaves<2> : add_leaves<0>;
  traverse_all(columns, rows, threads, [&](Index tree, Index begin, Index count, const std::uint32_t* nodes) {
    add(trees_[tree].values, nodes, count, width_, sums + begin * width_);
  });
}

void CompactTrees::find_leaves(std::span<const Column> columns, Index rows, int threads,
                               std::int32_t* leaves) const {
  traverse_all(columns, rows, threads, [&](Index tree, Index begin, Index count, const std::uint32_t* nodes) {
    std::copy_n(nodes, count, leaves + tree * rows + begin);
  });
}

}  // namespace splitwood
