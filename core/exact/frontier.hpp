// The rows of a growing tree, grouped by the nodes of its current depth.
//
// Python calls summarise, scan, describe and route once per depth. Each (node, column) pair is summed by
// one thread in one order, so the thread count can't change a result. routing.cpp moves the rows.
#pragma once

#include <string>

#include "exact/column_search.hpp"

namespace splitwood {

class Frontier {
 public:
  // `rows` are the ones to train on, ascending. The table's entries are only read, unless this holds the
  // last reference to them.
  Frontier(SortedTable table, std::vector<std::int32_t> rows, const Targets& targets,
           std::string_view criterion, SearchParams params, int threads);

  const std::vector<Node>& nodes() const { return nodes_; }
  Index column_count() const { return std::ssize(columns_); }
  Index width() const { return scanner_->width(); }
  std::span<const std::int32_t> rows_of(Index node) const;

  // Summarises every node; `values` is nodes x width.
  void summarise(double* values);

  // Opens some nodes for splitting, and writes `statistics` arrays of columns x those nodes: none, the
  // scores, or the three fields of GainRatioTerms. If `wanted` isn't null, it says which columns x nodes to
  // score, and a later call with the same nodes may want others.
  void scan(std::span<const Index> open, Index statistics, const bool* wanted, double* results);

  // Returns a split for each node, on the column in `features` (or no_feature) whose score is in `scores`.
  Splits describe(std::span<const Index> features, std::span<const double> scores, double* gains);

  // Finds up to `most` per split. `agreements` gets the share of the split's known weight that each matches.
  Surrogates find_surrogates(Splits splits, Index most, std::vector<double>& agreements);

  // Replaces the nodes with their children. The rows of leaves are let go.
  void route(Splits splits, Surrogates surrogates);

 private:
  enum class Stage { routed, summarised, scanned, failed };
  // One task of a scan: some columns of some neighbouring nodes, whose targets then stay in the cache.
  struct Tile {
    Index first_node, last_node, first_column, last_column;
  };
  // A parent and its children, after a multiway routing.
  struct Family {
    Index first_entry, size, first_child, children;
    Index shared_rows = 0;  // these take the last slots of every child
  };

  ColumnSearch search(Index column, Index node, int thread);
  std::uint8_t& varies(Index node, Index column) { return varies_[node * column_count() + column]; }
  Index live_rows() const;
  std::vector<Index> chunk_nodes(Index family_size) const;
  void for_each_node(Index cost_per_row, const std::function<void(Index, int)>& work);
  std::vector<Tile> make_tiles() const;
  void reserve_slots(Index slots);
  void check(Splits& splits) const;
  void mark_branches(const Splits& splits, const Surrogates& surrogates, Index node, int thread);
  void route_in_two(Index node, Node& left, Node& right, int thread);
  void route_multiway(const Splits& splits, std::span<const Index> first_child, std::vector<Node>& children);
  void select_rows(Index column);
  void partition_in_two(Index column, Index first_child, int thread);
  void partition_multiway(std::span<const Index> places);

  std::vector<SortedColumn> columns_;
  std::vector<Kind> kinds_;
  Targets targets_;
  std::string criterion_name_;
  std::unique_ptr<Scanner> scanner_;
  Index capacity_ = 0;  // the slots that the scanner has space for
  SearchParams params_;
  Index table_rows_;
  int threads_;

  // Two children divide their parent's slots between them, and a leaf's lie unused. A depth with more
  // branches, or with shared rows, is routed "multiway", which renumbers all the slots.
  std::vector<Node> nodes_;
  std::vector<std::int32_t> rows_;  // by slot
  std::vector<double> fractions_;   // by slot: how much of its row it holds; empty until a row is shared
  // Nodes x columns. A column that has become constant is never partitioned or scanned again.
  std::vector<std::uint8_t> varies_;
  Index depth_ = 0;
  Stage stage_ = Stage::routed;

  // Columns follow a routing only when next scanned: while they are in cache, and only if they are needed.
  RowVector<std::int32_t> branches_;   // by old slot
  RowVector<Entry> destination_;       // by old slot; for a shared row, its place among those
  std::vector<Family> families_;       // empty unless the last routing was multiway
  std::vector<Workspace> workspaces_;  // by thread
};

}  // namespace splitwood
