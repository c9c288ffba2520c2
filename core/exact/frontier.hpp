// The rows of a growing tree, grouped by the nodes of its current depth.
//
// Python calls summarise, scan, describe and route once per depth. Each (node, column) pair is summed by
// one thread in one order, so the thread count can't change a result. routing.cpp moves the rows, and
// sparse_scan.cpp scans a sparse table.
#pragma once

#include <string>

#include "exact/column_search.hpp"

namespace splitwood {

// A node's sorted entries in a sparse table, which leave out the zeros.
struct SparseNode {
  struct Listed {
    Index first_entry;
    std::int32_t column, negatives;
  };
  std::vector<Listed> columns;  // ascending; each has an entry
  std::vector<Entry> entries;
  std::vector<double> sums;  // the target sums of all the node's rows

  void add(Index column, Index slot, bool starts_run, bool is_negative);
  std::span<const Entry> entries_at(Index place) const;
  Index place_of(Index column) const;
};

// The statistics of some nodes' listed columns. Each node's are from its entry in `starts` to the next.
struct SparseScores {
  std::vector<Index> starts, columns;
  std::vector<double> results;  // statistics x columns
};

class Frontier {
 public:
  // `rows` are the ones to train on, ascending. The table's entries are only read, unless this holds the
  // last reference to them.
  Frontier(SortedTable table, std::vector<std::int32_t> rows, const Targets& targets,
           std::string_view criterion, SearchParams params, int threads);

  const std::vector<Node>& nodes() const { return nodes_; }
  Index column_count() const { return std::ssize(columns_); }
  bool is_sparse() const { return is_sparse_; }
  Index width() const { return scanner_->width(); }
  std::span<const std::int32_t> rows_of(Index node) const;

  // Summarises every node; `values` is nodes x width.
  void summarise(double* values);

  // Opens some nodes for splitting, and writes `statistics` arrays of columns x those nodes: none, the
  // scores, or the three fields of GainRatioTerms. If `wanted` isn't null, it says which columns x nodes to
  // score, and a later call with the same nodes may want others.
  void scan(std::span<const Index> open, Index statistics, const bool* wanted, double* results);
  // The same for a sparse table, in time and memory that go with the values that it stores.
  SparseScores scan_sparse(std::span<const Index> open, Index statistics);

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
    Index parent, first_entry, size, first_child, children;
    Index shared_rows = 0;  // these take the last slots of every child
  };

  // A shared row is copied into every branch, so a column with many categories and many missing values can
  // exhaust any memory. A slot takes about 40 bytes, and an entry 4.
  static constexpr Index most_added_slots = 50'000'000, most_added_entries = 500'000'000;
  static void limit_copies(Index copies, Index most) {
    if (copies > most) throw std::overflow_error("too many copies of shared rows");
  }

  ColumnSearch search(Index column, Index node, int thread);
  ColumnSearch search_among(std::span<const Entry> entries, Index column, Index node, int thread);
  ColumnSearch search_listed(Index node, Index place, int thread);
  std::uint8_t& varies(Index node, Index column) { return varies_[node * column_count() + column]; }
  std::vector<Index> places_of(std::span<const Index> open, Index statistics) const;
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
  void list_root(std::span<const Index> places);
  void list_children(std::span<const Index> places);
  Index listed_entries() const;
  void add_up_others(Index node, std::span<const Entry> listed, double* sums, Workspace& space) const;

  std::vector<SortedColumn> columns_;
  std::vector<Kind> kinds_;
  Targets targets_;
  std::string criterion_name_;
  std::unique_ptr<Scanner> scanner_;
  Index capacity_ = 0;  // the slots that the scanner has space for
  SearchParams params_;
  Index table_rows_;
  bool is_sparse_;
  int threads_;

  // Two children divide their parent's slots between them, and a leaf's lie unused. A depth with more
  // branches, with shared rows or of a sparse table is routed "multiway", which renumbers all the slots.
  std::vector<Node> nodes_;
  std::vector<std::int32_t> rows_;  // by slot
  std::vector<double> fractions_;   // by slot: how much of its row it holds; empty until a row is shared
  // Nodes x columns. A column that has become constant is never partitioned or scanned again.
  std::vector<std::uint8_t> varies_;
  std::vector<SparseNode> sparse_nodes_;  // a sparse table has these instead
  Index depth_ = 0;
  Stage stage_ = Stage::routed;

  // Columns follow a routing only when next scanned: while they are in cache, and only if they are needed.
  RowVector<std::int32_t> branches_;   // by old slot
  RowVector<Entry> destination_;       // by old slot; for a shared row, its place among those
  std::vector<Family> families_;       // empty unless the last routing was multiway
  std::vector<Workspace> workspaces_;  // by thread
};

}  // namespace splitwood
