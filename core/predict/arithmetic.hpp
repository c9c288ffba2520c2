// The arithmetic of derived columns, for whole columns and for one record alike.
#pragma once

#include "common/common.hpp"
#include "common/simd.hpp"

namespace splitwood {

// An operand counts as 0 below the first size, and as missing above the second. So no result overflows or
// underflows, which PostgreSQL would take for an error.
inline constexpr double smallest_operand = 1e-150, largest_operand = 1e150;

// `operation` is one of + - * /. A division by zero gives a missing value.
inline double arithmetic(char operation, double first, double second) {
  const auto bounded = [](double value) {
    return std::abs(value) < smallest_operand ? 0 : std::abs(value) > largest_operand ? not_a_number : value;
  };
  first = bounded(first);
  second = bounded(second);
  if (operation == '/') return second == 0 ? not_a_number : first / second;
  return operation == '*' ? first * second : operation == '+' ? first + second : first - second;
}

inline void arithmetic(char operation, const double* first, const double* second, Index rows,
                       double* results) {
  const auto apply = [=]<char fixed>() {
    vectorised([=] {
      for (Index row = 0; row < rows; ++row) results[row] = arithmetic(fixed, first[row], second[row]);
    });
  };
  if (operation == '/') return apply.operator()<'/'>();
  if (operation == '*') return apply.operator()<'*'>();
  operation == '+' ? apply.operator()<'+'>() : apply.operator()<'-'>();
}

}  // namespace splitwood
