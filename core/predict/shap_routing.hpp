// Puts a block of rows to every split of a section, whether or not they reach it.
#pragma once

#include "predict/shap_codes.hpp"
#include "predict/shap_plan.hpp"

namespace splitwood::shap {

class Router {
 public:
  // The table needs to be encoded only `by_codes`.
  Router(const TreePredictor& predictor, std::span<const std::int32_t> places, const Section& section,
         const CodedTable& table, bool by_codes);

  // Writes, by slot, how much of each row is let through. Masks are for rows that no split shares.
  void route(Index block, ByRow<Mask>* masks) const;
  void route(Index block, ByRow<double>* fractions) const;

 private:
  using Code = CodedTable::Code;
  enum class Method : std::uint8_t { compare, look_up, row_by_row };
  struct Test : Section::Split {
    std::int32_t column;
    Method method = Method::row_by_row;
    Code threshold = 0;              // or the last code in `by_code`, which stands for all later ones too
    Code kept_bits = 0;              // without its sign, a missing value's code is above every threshold
    Code lowest = 0;                 // of the codes that the method routes
    std::vector<Mask> by_code = {};  // whether it takes the second branch, from `other` up
  };

  void choose_method(Test& test) const;
  std::int32_t branch_of(const Test& test, Index row) const;
  ByRow<Mask> second_branch(const Test& test, Index block) const;
  template <class Known>
  void route_row_by_row(const Test& test, Index block, ByRow<Known>* known) const;

  const TreePredictor& predictor_;
  std::span<const std::int32_t> places_;
  std::span<const double> shares_;
  const CodedTable& table_;
  std::vector<Test> tests_;
};

}  // namespace splitwood::shap
