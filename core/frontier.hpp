// The rows of a growing tree, grouped by the nodes of its current depth.
//
// The grower calls tally, scan, describe and route once per depth. Each (node, column) pair is summed by
// one thread in one order, so the thread count can't change a result.
#pragma once

#include <functional>

#include "search.hpp"

namespace splitwood {

class Frontier {
 public:
  // `rows` are the ones to train on, ascending. The table's entries are only read, unless this holds the
  // last reference to them.
  Frontier(SortedTable table, std::vector<std::int32_t> rows, const Targets& targets,
           std::string_view criterion, SearchRules rules, int threads);

  const std::vector<Node>& nodes() const { return nodes_; }
  Index column_count() const { return std::ssize(columns_); }
  Index width() const { return criterion_->width(); }

  // Summarises every node; `values` is nodes x width.
  void tally(double* values);

  // Sets the bounds that monotonic constraints put on each node's children.
  void bound(std::span<const double> lowest, std::span<const double> highest);

  // Scores every column at the given nodes, ascending; `scores` is columns x those nodes.
  void scan(std::span<const Index> open, double* scores);

  // A split for each node, from the column in `features` (or no_feature) whose score is in `scores`.
  Splits describe(std::span<const Index> features, std::span<const double> scores, double* gains);

  // Replaces the nodes with their children. The rows of leaves are let go.
  void route(Splits splits);

 private:
  enum class Stage { routed, tallied, scanned, failed };
  // Some columns of some neighbouring families. Their rows' targets stay in cache from column to column.
  struct Tile {
    Index first_node, last_node, first_column, last_column;
  };

  Search search(Index column, Index node, int worker);
  std::uint8_t& varies(Index node, Index column) { return varies_[node * column_count() + column]; }
  Index live_rows() const;
  std::vector<Index> chunk_nodes(Index family_size) const;
  void for_each_node(Index cost_per_row, const std::function<void(Index, int)>& work);
  std::vector<Tile> make_tiles() const;
  void select_rows(Index column);
  void hand_down(Index column, Index first_child, int worker);
  void route_node(const Splits& splits, Index node, Node& left, Node& right, int worker);

  std::vector<SortedColumn> columns_;
  std::unique_ptr<Criterion> criterion_;
  SearchRules rules_;
  Index table_rows_;
  int threads_;

  // Children divide their parent's slots between them; a leaf's slots lie unused.
  std::vector<Node> nodes_;
  std::vector<std::int32_t> rows_;  // by slot
  // Nodes x columns. A column that has become constant is never handed down or scanned again.
  std::vector<std::uint8_t> varies_;
  Index depth_ = 0;
  Stage stage_ = Stage::routed;

  // Columns follow a routing only when next scanned: while they are in cache, and only if they are needed.
  RowVector<Entry> destination_;
  std::vector<Workspace> workspaces_;  // by worker
};

}  // namespace splitwood
