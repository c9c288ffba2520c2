// A part's SHAP values depend only on which of its edges let a row through: the row's pattern. Many rows have
// the same one, so a table holds the values of every pattern (as Yang, 2021, does for each single leaf).
#pragma once

#include "predict/shap_integral.hpp"

namespace splitwood::shap {

// Numbers the patterns, without the many that can't occur: a row takes one branch of a split, and only if it
// took the previous edge on that column. So each split is a digit, with the later splits on its column nested
// within its branches' values, and a pattern's number is a sum over the edges that it takes.
class Patterns {
 public:
  static constexpr double most = 1 << 16;

  void count(const Part& part);
  // These may be too many for any integer.
  double size() const { return edges_[0].patterns; }
  double inner_size() const { return inner_size_; }  // without the outer edges, which are the highest bits

  // Returns what each edge adds to the number of a pattern that takes it.
  std::vector<Mask> addends(const Part& part) const;
  // Writes, by edge, whether the inner patterns from `first` take it.
  void spell(const Part& part, Index first, Lanes* known) const;

 private:
  struct Edge {
    double patterns = 1;  // of the later splits on its column, if it is taken
    double first = 0;     // the lowest value of its split's digit that means it
    // Of the split that it leads to. The digit is 0 for any branch that isn't in the part.
    double radix = 0, unit = 1;
    std::int32_t branches = 0;
    bool lacks_branch = false;
  };

  std::vector<Edge> edges_;
  double inner_size_ = 1;
};

class Table {
 public:
  // Returns how many numbers a table holds for each pattern.
  static Index stride(const Part& part) { return (part.cells() + 3) / 4 * 4; }

  explicit Table(const Part& part);
  Index size() const { return static_cast<Index>(patterns_.size()) * stride(*part_); }

  // `space` has room for `size` numbers, and outlives this.
  void fill(std::span<const Point> points, double* space);

  // Adds a block's values to the `sums` that `places` names by cell. An odd last cell needs one more place.
  void add_values(const ByRow<Mask>* masks, const std::int32_t* places, ByRow<double>* sums) const;

 private:
  void fill_entries(Index first, Index count, const double* inner, const double* factors, Index points,
                    double* products);

  const Part* part_;
  Patterns patterns_;
  std::vector<Mask> addends_;
  double* entries_ = nullptr;
};

}  // namespace splitwood::shap
