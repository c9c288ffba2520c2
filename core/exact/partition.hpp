// Partitions a node's sorted entries between its children, keeping them sorted.
//
// `destination` maps each slot to make_entry(its new slot, false). Renumbering keeps a node's slots
// contiguous, so that lookups by slot fall within the cache as nodes shrink.
#pragma once

#include "common/common.hpp"

namespace splitwood {

inline constexpr Entry dropped = std::numeric_limits<Entry>::max();
inline constexpr Index partition_slack = 8;

// Puts the entries that move to slots below `middle` before the others. `spare` needs space for those others
// plus `partition_slack`.
void partition(std::span<Entry> entries, const Entry* destination, Index middle, Entry* spare);

// Keeps the entries whose destination isn't `dropped`. `output` needs space for one more than are kept.
void select(std::span<const Entry> entries, const Entry* destination, Entry* output);

}  // namespace splitwood
