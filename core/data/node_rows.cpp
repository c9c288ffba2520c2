#include "data/node_rows.hpp"

#include "common/unrolling.hpp"

namespace splitwood {

// Whether a row is in the node can't be predicted, so this has no branch.
Index NodeRows::find_own(std::span<const std::int32_t> given, std::int32_t* positions) const {
  const std::atomic<std::int32_t>* const by_row = slots;
  const auto first = static_cast<std::uint32_t>(first_slot), length = static_cast<std::uint32_t>(rows.size());
  const std::int32_t* const numbers = given.data();
  Index count = 0;
  SPLITWOOD_UNROLLED
  for (Index position = 0, end = std::ssize(given); position < end; ++position) {
    positions[count] = static_cast<std::int32_t>(position);
    count += by_row[numbers[position]].load(std::memory_order_relaxed) - first < length;
  }
  return count;
}

}  // namespace splitwood
