// How well another column can stand in for a two-way split (Breiman and others, 1984, section 5.3).
#pragma once

#include "exact/search.hpp"

namespace splitwood {

struct Surrogate {
  Split split;
  double agreement = 0;  // the weight that it sends the primary split's way
};

// `branches` has the primary's branch by slot, and is negative where its column is a gap.
// A level whose rows go both ways alike takes `larger_branch`.
Surrogate find_surrogate(const Search& search, const std::int32_t* branches, std::int32_t larger_branch);

}  // namespace splitwood
