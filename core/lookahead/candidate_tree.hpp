// The small trees that lookahead search puts together. They never change, so they share their subtrees.
#pragma once

#include "data/binned_table.hpp"

namespace splitwood {

using RowList = std::vector<std::int32_t>;  // ascending

struct CodeSplit {
  Index feature = -1;
  std::vector<std::uint8_t> branch_of_code = {};
  double penalty = 0;  // for having many categories to choose from
  double score = 0;    // its gain less that penalty, where it was chosen

  int branch(const BinnedTable& table, Index row) const {
    const BinnedColumn& column = *table.columns[feature];
    if (column.is_dense_bytes()) return branch_of_code[column.bytes()[row * column.byte_stride]];
    Index place = row;
    if (column.sparse) {
      const auto found = std::ranges::lower_bound(column.stored_rows, row);
      if (found == column.stored_rows.end() || *found != row) return branch_of_code[column.most_frequent_bin];
      place = found - column.stored_rows.begin();
    }
    return std::visit([&](const auto& codes) { return branch_of_code[codes[place]]; }, column.codes);
  }

  std::array<RowList, 2> partition(const BinnedTable& table, const RowList& rows) const {
    std::array sides{RowList(rows.size() + 1), RowList(rows.size() + 1)};
    const Index size = std::ssize(rows),
                firsts = partition_rows(rows.data(), size, sides[0].data(), sides[1].data(),
                                        [&](Index place, Index) { return branch(table, rows[place]); });
    for (const int side : {0, 1}) {
      sides[side].resize(side ? size - firsts : firsts);
      sides[side].shrink_to_fit();
    }
    return sides;
  }
};

using TestPointer = std::shared_ptr<const CodeSplit>;

struct CandidateTree;
using TreePointer = std::shared_ptr<const CandidateTree>;

struct CandidateTree {
  double cost;  // its leaves' losses plus its tests' penalties
  Index leaves;
  std::vector<double> value;  // of a leaf
  TestPointer test = {};
  TreePointer children[2] = {};
};

inline TreePointer join(TestPointer test, TreePointer first, TreePointer second) {
  const double cost = first->cost + second->cost + test->penalty;
  const Index leaves = first->leaves + second->leaves;
  return std::make_shared<const CandidateTree>(
      CandidateTree{cost, leaves, {}, std::move(test), {std::move(first), std::move(second)}});
}

// The best tree of each size that is known for one node's rows.
class ParetoFront {
 public:
  ParetoFront(TreePointer leaf, Index most_leaves)
      : tolerance_(1e-9 * leaf->cost), candidates_(most_leaves + 1) {
    candidates_[1] = std::move(leaf);
  }

  bool improves(Index leaves, double cost) const {
    return leaves < std::ssize(candidates_) &&
           (!candidates_[leaves] || cost < candidates_[leaves]->cost - tolerance_);
  }
  bool offer(const TreePointer& candidate) {
    if (!candidate || !improves(candidate->leaves, candidate->cost)) return false;
    candidates_[candidate->leaves] = candidate;
    return true;
  }
  void offer_all(const std::vector<TreePointer>& candidates) {
    for (const TreePointer& candidate : candidates) offer(candidate);
  }
  // Offers every tree that has this test, and one of each list beneath it.
  void offer_joined(const TestPointer& test, const std::vector<TreePointer>& firsts,
                    const std::vector<TreePointer>& seconds) {
    for (const TreePointer& first : firsts) {
      for (const TreePointer& second : seconds) {
        if (improves(first->leaves + second->leaves, first->cost + second->cost + test->penalty))
          offer(join(test, first, second));
      }
    }
  }

  // Returns the trees that cost less than every smaller one, smallest first.
  std::vector<TreePointer> candidates() const {
    std::vector<TreePointer> kept;
    for (const TreePointer& candidate : candidates_) {
      if (candidate && (kept.empty() || candidate->cost < kept.back()->cost - tolerance_))
        kept.push_back(candidate);
    }
    return kept;
  }

 private:
  double tolerance_;
  std::vector<TreePointer> candidates_;  // by their number of leaves
};

}  // namespace splitwood
