// A part of a tree: some neighbouring leaves and the paths to them. A tree's SHAP values are the sum of its
// parts'.
#pragma once

#include "common/parallel.hpp"

namespace splitwood::shap {

// Rows are explained a block at a time, and side by side, so that loops over them are vectorised.
inline constexpr Index block_rows = 128;
template <class Item>
struct alignas(64) ByRow : std::array<Item, block_rows> {};

inline Index blocks_of(Index rows) { return (rows + block_rows - 1) / block_rows; }
inline Index rows_in(Index block, Index rows) { return std::min(block_rows, rows - block * block_rows); }

// Calls work(block, thread). A thread takes runs of blocks, which the processor can fetch ahead.
void for_each_block(Index rows, int threads, auto work) {
  const Index blocks = blocks_of(rows), run = std::clamp<Index>(blocks / (16 * threads), 1, 16);
  parallel_for((blocks + run - 1) / run, threads, [&](Index task, int thread) {
    for (Index block = task * run; block < std::min(blocks, (task + 1) * run); ++block) work(block, thread);
  });
}

// All ones for a row that takes an edge and every edge above it on the same column, and otherwise 0.
using Mask = std::uint16_t;

struct Part {
  // `edges[0]` stands for the root. Then comes a chain with one edge for each column that is tested above the
  // part's top node, and then the edges below that node, in depth-first order.
  struct Edge {
    std::int32_t source = 0;    // where to find how much of a row is let through
    std::int32_t column = 0;    // a place in `columns`
    std::int32_t parent = 0;    // the edge above
    std::int32_t previous = 0;  // the last edge above with the same column
    std::int32_t depth = 0;
    std::int32_t branches = 0;  // of the split that it leaves, in this part or not
    std::int32_t leaf = -1;     // a row of `values`, if it ends at a leaf
    double unknown = 1;         // the share of the training weight that its column lets through so far
  };

  std::vector<Edge> edges;
  Index outer = 0;                    // the chain's first so many edges have columns that aren't tested again
  std::vector<std::int32_t> columns;  // one for each edge of the chain, and then the rest
  std::vector<std::int32_t> outputs;  // those in which some leaf isn't 0
  std::vector<double> values;         // leaves x outputs
  Index depth = 0;                    // of its deepest edge
  Index points = 0;                   // of the quadrature that is exact for it
  bool has_table = false;

  // A row has a value for each column and output.
  Index cells() const { return std::ssize(columns) * std::ssize(outputs); }
};

}  // namespace splitwood::shap
