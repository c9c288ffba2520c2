#include "pruning/weakest_link.hpp"

#include <algorithm>

namespace splitwood {
namespace {

// Splits that are pruned together, named by the topmost. Blocks form skew heaps, dearest on top.
struct Block {
  double gain = 0;
  std::int32_t added_leaves = 0;
  std::int32_t left = -1, right = -1;

  double price() const { return gain / added_leaves; }
};

std::int32_t merge(std::vector<Block>& blocks, std::int32_t a, std::int32_t b) {
  std::int32_t top = -1;
  std::int32_t* link = &top;
  while (a >= 0 && b >= 0) {
    if (blocks[a].price() < blocks[b].price()) std::swap(a, b);
    *link = a;
    std::swap(blocks[a].left, blocks[a].right);
    link = &blocks[a].left;
    a = *link;
  }
  *link = std::max(a, b);
  return top;
}

}  // namespace

void collapse_prices(std::span<const std::int32_t> child_count, std::span<const double> gains,
                     double* prices) {
  const Index nodes = std::ssize(child_count);
  require(nodes > 0 && nodes <= most_rows && std::ssize(gains) == nodes, "each node needs a gain");
  std::vector<Block> blocks(nodes);

  // A split can't go before one beneath it that is worth more, so it takes that one into its block.
  Index children_end = nodes;
  for (Index node = nodes - 1; node >= 0; children_end -= child_count[node--]) {
    prices[node] = 0;
    if (child_count[node] == 0) continue;
    const Index first_child = children_end - child_count[node];
    require(child_count[node] >= 2 && first_child > node, "the nodes aren't in level order");
    std::int32_t below = -1;
    for (Index child = first_child; child < children_end; ++child) {
      if (child_count[child] > 0) below = merge(blocks, below, static_cast<std::int32_t>(child));
    }
    Block& block = blocks[node] = {gains[node], child_count[node] - 1};
    while (below >= 0 && blocks[below].price() >= block.price()) {
      block.gain += blocks[below].gain;
      block.added_leaves += blocks[below].added_leaves;
      below = merge(blocks, blocks[below].left, blocks[below].right);
    }
    block.left = below;
    prices[node] = block.price();
  }
  require(children_end == 1, "the nodes aren't in level order");

  for (Index node = 0, child = 1; node < nodes; ++node) {
    for (const Index end = child + child_count[node]; child < end; ++child) {
      prices[child] = std::min(prices[child], prices[node]);
    }
  }
}

}  // namespace splitwood
