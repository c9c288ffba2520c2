#include "predict/tree_predictor.hpp"

#include "common/parallel.hpp"

namespace splitwood {
namespace {

constexpr Index block_rows = 128;
// Past this, copying every column costs more than reading the few that a row needs in place.
constexpr Index most_columns_copied = 64;
constexpr Index task_rows = 16 * block_rows;

}  // namespace

TreePredictor::TreePredictor(Splits splits, Surrogates surrogates, std::vector<std::int32_t> heaviest_branch,
                             std::vector<double> weights, bool stops, const std::vector<Kind>& kinds)
    : splits_(std::move(splits)),
      surrogates_(std::move(surrogates)),
      heaviest_branch_(std::move(heaviest_branch)),
      inputs_(kinds.size(), -1),
      weights_(std::move(weights)),
      stops_(stops) {
  splits_.check(kinds);
  surrogates_.check(splits_, kinds);
  const Index nodes = splits_.size();
  require(nodes > 0 && nodes <= most_rows && std::ssize(heaviest_branch_) == nodes, "the tree has no root");
  for (const Splits* tests : {&splits_, &surrogates_.splits}) {
    for (Index node = 0; node < std::ssize(tests->kind); ++node) {
      if (tests->child_count[node] > 0) inputs_[tests->feature[node]] = 0;
    }
  }
  for (std::int32_t feature = 0; feature < std::ssize(inputs_); ++feature) {
    if (inputs_[feature] < 0) continue;
    inputs_[feature] = static_cast<std::int32_t>(features_.size());
    features_.push_back(feature);
  }

  steps_.resize(nodes);
  for (Index node = 0, next = 1; node < nodes; next += splits_.child_count[node++]) {
    const Index children = splits_.child_count[node];
    if (children == 0) continue;
    require(next > node && next + children <= nodes, "the nodes aren't in level order");
    require(heaviest_branch_[node] >= 0 && heaviest_branch_[node] < children, "no such heaviest branch");
    const bool is_plain = !has_categories(splits_.kind[node]) && splits_.key_count[node] == 0;
    steps_[node] = {is_plain ? splits_.threshold[node] : not_a_number, inputs_[splits_.feature[node]],
                    static_cast<std::int32_t>(next)};
  }
}

// All rows take one step at a time, so that their cache misses overlap.
template <class Read>
void TreePredictor::traverse_block(Read read, Index rows, std::int64_t* leaves) const {
  const PackedNode* const steps = steps_.data();
  std::int32_t active[block_rows];
  std::iota(active, active + rows, 0);
  std::fill_n(leaves, rows, 0);
  for (Index count = steps[0].first_child ? rows : 0; count > 0;) {
    Index remaining = 0;
    for (Index i = 0; i < count; ++i) {
      const std::int32_t row = active[i];
      const PackedNode& step = steps[leaves[row]];
      const double value = read(step.input, row);
      Index branch = value > step.threshold;
      if (std::isunordered(value, step.threshold)) {
        branch = general_branch(leaves[row], [&](Index input) { return read(input, row); });
        if (branch == not_seen) continue;
        if (branch == shared) branch = heaviest_branch_[leaves[row]];
      }
      const Index child = leaves[row] = step.first_child + branch;
      active[remaining] = row;
      remaining += steps[child].first_child != 0;
    }
    count = remaining;
  }
}

void TreePredictor::find_leaves(std::span<const Column> columns, const std::int32_t* chosen, Index rows,
                                int threads, std::int64_t* leaves) const {
  require(columns.size() == features_.size(), "the tree needs exactly the columns that it tests");
  const int thread_count = threads_for(16 * rows, threads);
  std::vector<std::vector<double>> blocks(thread_count);
  parallel_for((rows + task_rows - 1) / task_rows, thread_count, [&](Index task, int thread) {
    const Index end = std::min(rows, (task + 1) * task_rows);
    for (Index begin = task * task_rows; begin < end; begin += block_rows) {
      const Index size = std::min(block_rows, end - begin);
      if (chosen || std::ssize(columns) > most_columns_copied) {
        traverse_block([&](Index input,
                           Index row) { return columns[input][chosen ? chosen[begin + row] : begin + row]; },
                       size, leaves + begin);
        continue;
      }
      double* const block = ensure_size(blocks[thread], block_rows * std::ssize(columns));
      for (Index input = 0; input < std::ssize(columns); ++input)
        columns[input].read(begin, size, block + input * block_rows);
      traverse_block([block](Index input, Index row) { return block[input * block_rows + row]; }, size,
                     leaves + begin);
    }
  });
}

// Moves `node` down to where one row ends, and returns it.
template <class Read>
Index TreePredictor::descend(Index& node, Read input) const {
  for (const PackedNode* step; (step = &steps_[node])->first_child;) {
    const Index taken = branch_at(node, input);
    if (taken == not_seen) break;
    node = step->first_child + (taken == shared ? heaviest_branch_[node] : taken);
  }
  return node;
}

PermutedLeaves TreePredictor::find_permuted_leaves(std::span<const Column> columns,
                                                   std::span<const std::int32_t> rows,
                                                   std::span<const std::int32_t> donors) const {
  require(columns.size() == features_.size() && rows.size() == donors.size(), "each row needs a donor");
  PermutedLeaves found;
  std::vector<std::int32_t> last_reader(columns.size(), -1);
  std::vector<std::pair<Index, Index>> first_reads;  // an input, and the node that read it
  for (std::int32_t place = 0; place < std::ssize(rows); ++place) {
    first_reads.clear();
    Index leaf = 0;
    descend(leaf, [&](Index input) {
      if (std::exchange(last_reader[input], place) != place) first_reads.emplace_back(input, leaf);
      return columns[input][rows[place]];
    });
    for (auto& [swapped, node] : first_reads) {
      const auto read = [&, own = rows[place], swapped_input = swapped](Index input) {
        return columns[input][input == swapped_input ? donors[place] : own];
      };
      if (descend(node, read) == leaf) continue;
      found.places.push_back(place);
      found.features.push_back(features_[swapped]);
      found.leaves.push_back(static_cast<std::int32_t>(node));
    }
  }
  return found;
}

FractionalLeaves TreePredictor::find_shares(std::span<const Column> columns, Index begin, Index rows,
                                            Index enough) const {
  require(columns.size() == features_.size() && begin >= 0,
          "the tree needs exactly the columns that it tests");
  require(weights_.size() == steps_.size(), "sharing rows needs the nodes' weights");
  FractionalLeaves shares;
  std::vector<std::pair<Index, double>> stack;
  for (Index row = begin; row < rows && std::ssize(shares.rows) < enough; ++row) {
    stack.emplace_back(0, 1);
    while (!stack.empty()) {
      const auto [node, fraction] = stack.back();
      stack.pop_back();
      const Index first = steps_[node].first_child;
      const Index branch =
          first ? general_branch(node, [&](Index input) { return columns[input][row]; }) : not_seen;
      if (branch == not_seen) {
        shares.rows.push_back(row);
        shares.nodes.push_back(node);
        shares.fractions.push_back(fraction);
      } else if (branch == shared) {
        for (Index child = first; child < first + splits_.child_count[node]; ++child) {
          stack.emplace_back(child, fraction * weights_[child] / weights_[node]);
        }
      } else {
        stack.emplace_back(first + branch, fraction);
      }
    }
  }
  return shares;
}

}  // namespace splitwood
