// The half of CompactTrees that predicts. Rows go in tiles, whose codes stay in the nearest cache.

#include <cstring>
#include <numeric>
#include <utility>

#include "common/parallel.hpp"
#include "common/vectors.hpp"
#include "data/bins.hpp"
#include "predict/compact.hpp"

namespace splitwood {
namespace {

using Small = CompactTrees::Small;
using Step = CompactTrees::Step;

constexpr Index tile_rows = 256;
constexpr Index fewest_rows_in_turn = 6, fewest_rows_for_vectors = 64;
// Large trees come from a distant cache, so each is used for as many tiles as fit in a nearer one.
constexpr Index most_cached_nodes = 20'000, cached_codes = 1 << 19;
constexpr Index steps_per_pass = 4;

bool bit_at(const std::uint8_t* bits, std::uint32_t place) { return bits[place / 8] >> place % 8 & 1; }

// Rows take a few steps each in turn, without branches, so that their loads overlap. Vector gathers
// measured slower than this.
template <class TakesSecond>
void walk_rows(const Step* steps, const Small* tile, Index rows, std::uint32_t* nodes,
               TakesSecond takes_second) {
  struct Walking {
    std::uint32_t row, node;
  } walking[tile_rows];
  for (std::uint32_t row = 0; row < rows; ++row) walking[row] = {row, nodes[row]};
  const auto next = [=](Walking at) {
    const Step& step = steps[at.node];
    prefetch(steps + step.first_child);
    return step.first_child + takes_second(at.node, tile[step.lane * tile_rows + at.row], step.limit);
  };
  for (Index count = rows; count > 0;) {
    for (Index taken = 1; taken < steps_per_pass; ++taken) {
      for (Walking& at : std::span(walking, count)) at.node = next(at);
    }
    Index remaining = 0;
    for (const Walking at : std::span(walking, count)) {
      walking[remaining] = {at.row, nodes[at.row] = next(at)};
      remaining += steps[at.node].first_child != at.node;
    }
    count = remaining;
  }
}

#ifdef SPLITWOOD_X86
// Every row is put to every test, and those that stand at the split move on. A short tile's other rows
// hold old codes, and are ignored.
template <Index lanes>
void walk_crown_by(const Step* steps, const std::uint32_t* first_bits, std::span<const Small> crown,
                   const Small* tile, std::uint32_t* nodes) {
  using Smalls [[gnu::vector_size(2 * lanes)]] = Small;
  constexpr Index together = 8;
  for (Index first_row = 0; first_row < tile_rows; first_row += together * lanes) {
    Smalls at[together] = {};
    for (const Small node : crown) {
      // Taking one from each code makes a gap's the highest.
      const Small shift = first_bits[node] == missing_goes_second, limit = steps[node].limit - shift;
      const Smalls first = Smalls{} + static_cast<Small>(steps[node].first_child), second = first + 1;
      for (Index part = 0; part < together; ++part) {
        Smalls codes;
        std::memcpy(&codes, tile + steps[node].lane * tile_rows + first_row + part * lanes, sizeof codes);
        at[part] = at[part] == node ? (codes - shift > limit ? second : first) : at[part];
      }
    }
    Small reached[together * lanes];
    std::memcpy(reached, at, sizeof at);
    std::ranges::copy(reached, nodes + first_row);
  }
}
#endif

// Returns false, having done nothing, without vectors that are wide enough to gain by it.
template <class... Arguments>
bool walk_crown([[maybe_unused]] const Arguments&... arguments) {
#ifdef SPLITWOOD_X86
  if (vector_bits() >= 512) return with_512_bits([&] { return walk_crown_by<32>(arguments...), true; });
  if (vector_bits() >= 256) return with_256_bits([&] { return walk_crown_by<16>(arguments...), true; });
#endif
  return false;
}

template <Index fixed_width>
void add_leaves(const double* by_node, const std::uint32_t* nodes, Index rows, Index any_width,
                double* __restrict sums) {
  const Index width = fixed_width ? fixed_width : any_width;
  for (Index row = 0; row < rows; ++row) {
    for (Index part = 0; part < width; ++part) sums[row * width + part] += by_node[nodes[row] * width + part];
  }
}

}  // namespace

// Returns whether a number is missing.
bool CompactTrees::encode(std::span<const Column> columns, Index begin, Index rows, Small* tile) const {
  double values[tile_rows];
  std::uint32_t ranks[tile_rows];
  bool has_missing = false;
  for (Index place = 0; place < std::ssize(features_); ++place) {
    const Index feature = features_[place];
    const Input& input = inputs_[feature];
    Small* codes = tile + input.first_lane * tile_rows;
    columns[place].read(begin, rows, values);
    if (has_categories(kinds_[feature])) {
      const auto categories = static_cast<double>(categories_[feature]);
      for (Index row = 0; row < rows; ++row) {
        const double value = values[row];
        codes[row] = value >= 0 && value < categories ? static_cast<Small>(2 + value)
                     : std::isnan(value)              ? missing_small
                                                      : unknown_small;
      }
      continue;
    }
    count_below(input.thresholds, std::span(values).first(rows), ranks);
    for (Index lane = 0; lane < input.lanes; ++lane, codes += tile_rows) {
      for (Index row = 0; row < rows; ++row)
        codes[row] = static_cast<Small>(
            1 + std::clamp<std::int32_t>(static_cast<std::int32_t>(ranks[row] - lane * most_ranks), 0,
                                         most_ranks));
      for (Index row = 0; row < rows; ++row) {
        if (!std::isnan(values[row])) continue;
        codes[row] = missing_small;
        has_missing = true;
      }
    }
  }
  return has_missing;
}

void CompactTrees::walk(const Tree& tree, const Small* tile, Index rows, bool has_missing,
                        std::uint32_t* nodes) const {
  const Step* const steps = tree.steps.data();
  const bool crowned = rows >= fewest_rows_for_vectors && !tree.crown.empty() &&
                       walk_crown(steps, tree.first_bits.data(), tree.crown, tile, nodes);
  if (!crowned) std::fill_n(nodes, rows, 0);
  if (tree.steps.size() == 1 + (crowned ? 2 * tree.crown.size() : 0)) return;
  if (!has_missing && !tree.tests_categories)
    return walk_rows(steps, tile, rows, nodes, [](Index, Small code, Small limit) { return code > limit; });
  walk_rows(steps, tile, rows, nodes,
            [bits = bits_.data(), first_bits = tree.first_bits.data()](Index node, Small code, Small limit) {
              return (code > limit) | bit_at(bits, first_bits[node] + code);
            });
}

// With few rows it is the trees that take their steps in turn. Calls use(tree's number, its leaf), in order.
template <class Use>
void CompactTrees::walk_one_row(const Small* codes, Use use) const {
  constexpr Index together = 8;
  const std::uint8_t* const bits = bits_.data();
  for (Index first = 0; first < size(); first += together) {
    const Tree* trees[together];
    for (Index i = 0; i < together; ++i) trees[i] = &trees_[std::min(first + i, size() - 1)];
    std::uint32_t nodes[together] = {};
    for (std::uint32_t moved = lanes_ > 0; std::exchange(moved, 0);) {
      for (Index i = 0; i < together; ++i) {
        const Step& step = trees[i]->steps[nodes[i]];
        const Small code = codes[step.lane * tile_rows];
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
void CompactTrees::walk_all(std::span<const Column> columns, Index rows, int threads, Use use) const {
  require(columns.size() == features_.size(), "the trees need exactly the columns that they test");
  const int workers = workers_for(rows * (4 * size() + lanes_), threads);
  const Index tile_size = std::max<Index>(lanes_, 1) * tile_rows, tiles = (rows + tile_rows - 1) / tile_rows;
  const Index group = nodes_ <= most_cached_nodes
                          ? 1
                          : std::max<Index>(1, std::min(cached_codes / tile_size, tiles / (2 * workers)));
  std::vector<RowVector<Small>> buffers(workers);
  parallel_for((tiles + group - 1) / group, workers, [&](Index task, int worker) {
    if (buffers[worker].empty()) {
      rows < fewest_rows_for_vectors ? buffers[worker].resize(tile_size)
                                     : buffers[worker].resize(group * tile_size, 0);
    }
    const auto for_each_tile = [&](auto visit) {
      for (Index tile = task * group; tile < std::min(tiles, (task + 1) * group); ++tile)
        visit(tile * tile_rows, std::min(tile_rows, rows - tile * tile_rows),
              &buffers[worker][tile % group * tile_size]);
    };
    bool has_missing = false;
    for_each_tile(
        [&](Index begin, Index count, Small* tile) { has_missing |= encode(columns, begin, count, tile); });
    if (rows < fewest_rows_in_turn) {
      for (Index row = 0; row < rows; ++row)
        walk_one_row(&buffers[worker][row],
                     [&](Index tree, std::uint32_t leaf) { use(tree, row, 1, &leaf); });
      return;
    }
    std::uint32_t nodes[tile_rows];
    for (Index tree = 0; tree < size(); ++tree) {
      for_each_tile([&](Index begin, Index count, const Small* tile) {
        walk(trees_[tree], tile, count, has_missing, nodes);
        use(tree, begin, count, nodes);
      });
    }
  });
}

void CompactTrees::add_values(std::span<const Column> columns, Index rows, int threads, double* sums) const {
  const auto add = width_ == 1 ? add_leaves<1> : width_ == 2 ? add_leaves<2> : add_leaves<0>;
  walk_all(columns, rows, threads, [&](Index tree, Index begin, Index count, const std::uint32_t* nodes) {
    add(trees_[tree].values, nodes, count, width_, sums + begin * width_);
  });
}

void CompactTrees::find_leaves(std::span<const Column> columns, Index rows, int threads,
                               std::int32_t* leaves) const {
  walk_all(columns, rows, threads, [&](Index tree, Index begin, Index count, const std::uint32_t* nodes) {
    std::copy_n(nodes, count, leaves + tree * rows + begin);
  });
}

}  // namespace splitwood
