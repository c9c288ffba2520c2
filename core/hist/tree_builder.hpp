// Searches and splits the nodes of one histogram tree. ExactSumBuilder extends it for a cluster.
#pragma once

#include "data/stored_by_row.hpp"
#include "hist/count_search.hpp"
#include "hist/driver.hpp"
#include "hist/growth.hpp"
#include "split/column_draws.hpp"

namespace splitwood {

inline void prefetch_bytes(const void* start, std::size_t size) {
  for (std::size_t line = 0; line < size; line += 64) prefetch(static_cast<const char*>(start) + line);
}

struct ThreadState;

struct alignas(64) GrowingNode : TreeNode<GrowingNode> {
  GrowingNode(Index its_depth, std::uint64_t its_seed, Index first, Index last) : begin(first), end(last) {
    depth = its_depth;
    seed = its_seed;
    tie_rank = depth << 32 | begin;
  }

  bool by_value = false;  // whether its threshold may lie within a bin
  Code last_code = 0;     // otherwise, the last bin of the first branch
  Index begin, end;
  Index rows = 0;  // on all workers
  double weight = 0, loss = 0;
  const ThreadState* owner = nullptr;  // the thread state that stores its value
  Index first_value = 0, value_count = 0;

  Index size() const { return end - begin; }
};

using Nodes = std::span<GrowingNode* const>;

// Nodes never move, and are allocated many at a time.
class NodePool {
 public:
  GrowingNode& add(auto... fields) {
    if (chunks_.empty() || chunks_.back().size() == nodes_per_chunk)
      chunks_.emplace_back().reserve(nodes_per_chunk);
    return chunks_.back().emplace_back(fields...);
  }
  std::size_t size() const {
    return chunks_.empty() ? 0 : (chunks_.size() - 1) * nodes_per_chunk + chunks_.back().size();
  }

 private:
  static constexpr std::size_t nodes_per_chunk = 128;
  std::vector<std::vector<GrowingNode>> chunks_;
};

// The best split so far. Placing a threshold is slow, so that waits until the winner is known.
struct Candidate {
  BinChoice choice;
  Index feature = 0;
  Split split;  // unless it is between two bins or values
  enum class Between { neither, bins, values } between = Between::neither;
  Code low = 0, high = 0;
  double low_value = 0, high_value = 0, preferred = not_a_number;
};

struct alignas(128) ThreadState {
  NodeTargets targets;
  HistogramBuilder builder;
  SplitSearch search;
  ColumnDraws draws;
  ClassCounts counts;
  CountSearch count_search;
  bool is_laid_out = false;  // whether `targets` is ready for histograms of the node
  Candidate best = {};
  GatheredCodes gathered = {};
  const GrowingNode* gathered_node = nullptr;
  RowVector<Sample> samples = {};  // of the node, in a tree that keeps tallies instead
  std::vector<std::uint8_t> branches = {}, branch_of_code = {};
  StoredColumns stored_columns = {};
  NodePool nodes = {};
  std::vector<double> values = {}, node_value = {};  // of all its nodes, and of the last in full
  std::vector<std::int32_t> classes = {};            // by value, if nodes list their classes
  Index rows_since_checkpoint = 0;
};

class TreeBuilder {
 public:
  TreeBuilder(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
              const Criterion& criterion, const SearchParams& search, const GrowthParams& growth,
              int threads);
  virtual ~TreeBuilder() = default;
  virtual BinnedTree grow();

 protected:
  // A node's rows lie in one of two buffers, and go to the other when it is split.
  const std::int32_t* rows_of(const GrowingNode& node) const {
    return rows_[node.depth % 2].data() + node.begin;
  }
  const Sample* samples_of(const GrowingNode& node) const {
    return samples_[node.depth % 2].data() + node.begin;
  }
  NodeRows reader(const GrowingNode& node) const {
    return {table_, std::span(rows_of(node), node.size()), node.begin, slots_.data()};
  }
  NodeRows reader(const GrowingNode& node, const ThreadState& state) const {
    NodeRows rows = reader(node);
    rows.gathered = state.gathered_node == &node ? &state.gathered : nullptr;
    return rows;
  }

  const double* value_of(const GrowingNode& node) const { return &node.owner->values[node.first_value]; }
  virtual const Histogram& histogram(const GrowingNode& node, const NodeTargets& targets, Index feature,
                                     ThreadState& state) const {
    return state.builder.build(reader(node, state), targets, feature);
  }

  bool may_split(const GrowingNode& node) const;
  void find_split(GrowingNode& node, ThreadState& state, int threads);
  void summarise(GrowingNode& node, ThreadState& state) const;
  void summarise_by_counts(GrowingNode& node, ThreadState& state) const;
  void summarise_by_sums(const GrowingNode& node, const Sample* samples, ThreadState& state) const;
  void lay_out(const GrowingNode& node, ThreadState& state) const;
  Index count_cells(const GrowingNode& node) const;
  void mark_stored_columns(const GrowingNode& node, ThreadState& state) const;
  // `owner` holds the node's targets, and `state` is the thread's own.
  void try_column(const GrowingNode& node, ThreadState& owner, Index feature, ThreadState& state,
                  Candidate& best) const;
  void try_histogram(const GrowingNode& node, const NodeTargets& targets, Index feature, ThreadState& state,
                     Candidate& best) const;
  void fetch_columns(const GrowingNode& node, std::span<const std::int32_t> features,
                     ThreadState& state) const;
  void try_drawn_columns(const GrowingNode& node, ThreadState& state) const;
  void try_columns_at_once(const GrowingNode& node, ThreadState& state, int threads);
  const std::uint8_t* mark_branches(const GrowingNode& node, ThreadState& state) const;
  void apply_split(GrowingNode& node, ThreadState& state);
  GrowingNode make_root() const { return {0, mix(search_.seed, 0), 0, std::ssize(rows_[0])}; }
  BinnedTree flatten(const GrowingNode& root) const;

  const BinnedTable& table_;
  const Targets& targets_;
  const SearchParams& search_;
  const GrowthParams& growth_;
  const Criterion criterion_;
  bool counts_classes_;  // whether CountSearch serves this tree
  RowVector<std::int32_t> rows_[2];
  // The rows move with their tallies if classes are counted, and otherwise with their samples.
  RowVector<Sample> samples_[2];
  RowVector<Tally> tallies_[2];
  std::vector<std::atomic<std::int32_t>> slots_;
  std::vector<ThreadState> states_;
};

}  // namespace splitwood
