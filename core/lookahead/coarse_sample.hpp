// A rough copy of one node: some of its rows, with each column cut into a few groups. On it, trying every
// pair of splits is cheap, and that says which splits deserve an exact look.
#pragma once

#include "hist/split_search.hpp"
#include "lookahead/candidate_tree.hpp"

namespace splitwood {

class CoarseSample {
 public:
  // A candidate split: one of the coarse sample's columns, and a bit for each group that goes to the first
  // branch.
  struct Cut {
    Index column;
    std::uint32_t groups;
    double share;  // of the weight, in those groups
    // Its gains in the node's units, with the better branch split again and with both.
    double with_three_leaves = 0, with_four_leaves = 0;
  };
  // Each thread has its own.
  struct alignas(128) Buffers {
    std::vector<double> by_group, sides, stats;
  };

  CoarseSample(const BinnedTable& table, const Targets& targets, const BinParams& params)
      : table_(table), targets_(targets), params_(params) {}

  // Call `add_column` for each column that varies, and then `fill`, which samples the rows.
  void add_column(Index feature, const Histogram& histogram, const BinChoice& best, double penalty);
  void fill(const RowList& rows, const std::vector<double>& value, Index most_rows_drawn, Index most_columns,
            std::uint64_t seed);

  // The columns are sorted by their best gain relative to chance, and the rows are shuffled.
  Index columns() const { return std::ssize(columns_); }
  Index rows() const { return std::ssize(sampled_); }
  // Returns a column's cuts, with their gains among these of the coarse sample's rows. It tries every
  // `step`th.
  std::vector<Cut> look_ahead(Index column, std::span<const std::int32_t> rows, Index step,
                              Buffers& scratch) const;
  // Returns the work of `look_ahead` for an average column, in values visited.
  double cost(Index rows, Index step) const;
  // Returns the gain of three depths under a cut, among the coarse sample's first `rows`.
  double look_further(const Cut& cut, Index rows, Index step, Buffers& scratch) const;
  CodeSplit as_test(const Cut& cut) const;

 private:
  struct Grouped {
    Index feature;
    double score, penalty;
    std::vector<std::uint8_t> group_of_code;
    std::vector<double> weights = {};  // by group
    bool has_missing = false;          // if so, the last group holds the missing values
    bool is_unordered = false;         // whether its groups are single categories
    Index first_bin = 0;

    Index size() const { return std::ssize(weights); }
  };
  // A row adds its weight to stat 0 of a bin, and its `term` to the stat numbered `stat`.
  struct SampledRow {
    double weight, term;
    Index stat;
  };

  std::vector<Cut> cuts_of(Index column, Index step) const;
  void add_row(Index row, double* bins) const;
  double proxy_gain(const double* stats) const;
  template <bool has_one_sum>
  double best_proxy_gain(const double* bins, const double* total, double* scratch) const;

  const BinnedTable& table_;
  const Targets& targets_;
  const BinParams& params_;
  std::vector<Grouped> columns_;
  std::vector<SampledRow> sampled_;
  std::vector<std::uint32_t> bins_by_row_;  // rows x columns: where each row's bin starts
  Index stride_ = 2, bins_ = 0;
  double scale_ = 1;  // from its proxy gains to the node's gains
  double lightest_ = 0;
};

}  // namespace splitwood
