// A rough copy of one node: some of its rows, with each column cut into a few groups. On it, trying every
// pair of splits is cheap, and that says which splits deserve an exact look.
#pragma once

#include "hist/split_search.hpp"
#include "lookahead/candidate_tree.hpp"

namespace splitwood {

class Sketch {
 public:
  // One of its columns, and as bits the groups that go to the first branch.
  struct Cut {
    Index column;
    std::uint32_t groups;
    double share;  // of the weight, in those
    // Its gains in the node's units, with the better branch split again and with both.
    double with_three_leaves = 0, with_four_leaves = 0;
  };
  // One worker's.
  struct alignas(128) Scratch {
    std::vector<double> by_group, sides, cell;
  };

  Sketch(const BinnedTable& table, const Targets& targets, const BinRules& rules)
      : table_(table), targets_(targets), rules_(rules) {}

  // First each column that varies, and then the rows, of which it draws so many.
  void add_column(Index feature, const Histogram& histogram, const BinChoice& best, double charge);
  void fill(const RowList& rows, const std::vector<double>& value, Index most_rows_drawn, Index most_columns,
            std::uint64_t seed);

  // Its columns are in order of their own gains over chance's, and its rows in random order.
  Index columns() const { return std::ssize(columns_); }
  Index rows() const { return std::ssize(entries_); }
  // A column's cuts, with their gains among these of its rows. Only every `step`th is tried.
  std::vector<Cut> look_ahead(Index column, std::span<const std::int32_t> rows, Index step,
                              Scratch& scratch) const;
  // The work of that for an average column, in cells visited.
  double cost(Index rows, Index step) const;
  // The gain of three depths under a cut, among its first `rows`.
  double look_further(const Cut& cut, Index rows, Index step, Scratch& scratch) const;
  CodeSplit as_test(const Cut& cut) const;

 private:
  struct Grouped {
    Index feature;
    double score, charge;
    std::vector<std::uint8_t> group_of_code;
    std::vector<double> weights = {};  // by group
    bool has_missing = false;          // as the last group
    bool is_unordered = false;         // if its groups are single levels
    Index first_cell = 0;

    Index size() const { return std::ssize(weights); }
  };
  // A row adds its weight to a cell's first part, and its amount to one of the others.
  struct Entry {
    double weight, amount;
    Index part;
  };

  std::vector<Cut> cuts_of(Index column, Index step) const;
  void add_row(Index row, double* cells) const;
  double purity(const double* cell) const;
  template <bool is_single>
  double best_purity(const double* cells, const double* total, double* scratch) const;

  const BinnedTable& table_;
  const Targets& targets_;
  const BinRules& rules_;
  std::vector<Grouped> columns_;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> cells_by_row_;  // rows x columns: where each row's cell starts
  Index stride_ = 2, cells_ = 0;
  double scale_ = 1;  // from its purities to the node's gains
  double lightest_ = 0;
};

}  // namespace splitwood
