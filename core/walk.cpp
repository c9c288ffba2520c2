#include "walk.hpp"

#include <numeric>

#include "parallel.hpp"

namespace splitwood {
namespace {

constexpr Index block_rows = 128;
constexpr Index task_rows = 16 * block_rows;

}  // namespace

Walker::Walker(Splits splits, std::vector<std::int32_t> default_branch, std::vector<Kind> kinds)
    : splits_(std::move(splits)), default_branch_(std::move(default_branch)), kinds_(std::move(kinds)) {
  splits_.check(std::ssize(kinds_));
  const Index nodes = splits_.size();
  require(nodes > 0 && nodes <= most_rows && std::ssize(default_branch_) == nodes, "the tree has no root");
  std::vector<std::int32_t> inputs(kinds_.size(), -1);
  for (Index node = 0; node < nodes; ++node) {
    if (splits_.child_count[node] > 0) inputs[splits_.feature[node]] = 0;
  }
  for (std::int32_t feature = 0; feature < std::ssize(inputs); ++feature) {
    if (inputs[feature] < 0) continue;
    inputs[feature] = static_cast<std::int32_t>(features_.size());
    features_.push_back(feature);
  }

  steps_.resize(nodes);
  for (Index node = 0, next = 1; node < nodes; next += splits_.child_count[node++]) {
    const Index children = splits_.child_count[node], feature = splits_.feature[node];
    if (children == 0) continue;
    require(next > node && next + children <= nodes, "the nodes aren't in level order");
    require(default_branch_[node] >= 0 && default_branch_[node] < children, "no such default branch");
    const bool is_plain = !has_levels(kinds_[feature]) && splits_.level_count[node] == 0;
    steps_[node] = {is_plain ? splits_.threshold[node] : not_a_number, inputs[feature],
                    static_cast<std::int32_t>(next)};
  }
}

std::int32_t Walker::careful_branch(Index node, double value) const {
  const bool is_new_level =
      value < 0 && has_levels(kinds_[splits_.feature[node]]) && splits_.threshold[node] != infinity;
  const std::int32_t branch = is_new_level ? not_seen : splits_.branch(node, value);
  return branch == not_seen ? default_branch_[node] : branch;
}

// All rows take one step at a time, so that their cache misses overlap.
void Walker::walk_block(const double* block, Index rows, std::int64_t* leaves) const {
  const Step* const steps = steps_.data();
  std::int32_t walking[block_rows];
  std::iota(walking, walking + rows, 0);
  std::fill_n(leaves, rows, 0);
  for (Index count = steps[0].first_child ? rows : 0; count > 0;) {
    Index remaining = 0;
    for (Index i = 0; i < count; ++i) {
      const std::int32_t row = walking[i];
      const Step& step = steps[leaves[row]];
      const double value = block[step.input * block_rows + row];
      Index branch = value > step.threshold;
      if (std::isunordered(value, step.threshold)) branch = careful_branch(leaves[row], value);
      const Index child = leaves[row] = step.first_child + branch;
      walking[remaining] = row;
      remaining += steps[child].first_child != 0;
    }
    count = remaining;
  }
}

void Walker::find_leaves(std::span<const Column> columns, Index rows, int threads,
                         std::int64_t* leaves) const {
  require(columns.size() == features_.size(), "the tree needs exactly the columns that it tests");
  const int workers = workers_for(16 * rows, threads);
  std::vector<std::vector<double>> blocks(workers);
  parallel_for((rows + task_rows - 1) / task_rows, workers, [&](Index task, int worker) {
    double* const block = room_for(blocks[worker], block_rows * std::ssize(columns));
    const Index end = std::min(rows, (task + 1) * task_rows);
    for (Index begin = task * task_rows; begin < end; begin += block_rows) {
      const Index size = std::min(block_rows, end - begin);
      for (Index input = 0; input < std::ssize(columns); ++input) {
        const Column column = columns[input];
        for (Index row = 0; row < size; ++row) block[input * block_rows + row] = column[begin + row];
      }
      walk_block(block, size, leaves + begin);
    }
  });
}

}  // namespace splitwood
