// Several columns' one-byte codes for the scattered rows of one node, copied in one pass over those rows.
#pragma once

#include "common/unrolling.hpp"
#include "data/binned_table.hpp"

namespace splitwood {

class GatheredCodes {
 public:
  // Takes the first few of the `features` that the table keeps by row.
  void gather(const BinnedTable& table, std::span<const std::int32_t> rows,
              std::span<const std::int32_t> features) {
    constexpr Index most_columns = 32, block_rows = 64;
    features_.clear();
    for (const std::int32_t feature : features) {
      if (table.place_in_row[feature] >= 0 && std::ssize(features_) < most_columns)
        features_.push_back(feature);
    }
    const Index count = std::ssize(features_), size = size_ = std::ssize(rows);
    if (count == 0) return;
    std::uint8_t* const codes = ensure_size(codes_, count * size);
    // A block's rows stay in the cache for all its columns, while the next block's are fetched a few at a
    // time.
    const Index fetched_per_column = block_rows / count + 1;
    const std::uint8_t* starts[block_rows];
    for (Index begin = 0; begin < size; begin += block_rows) {
      const Index length = std::min(block_rows, size - begin);
      for (Index i = 0; i < length; ++i) starts[i] = table.by_row.data() + rows[begin + i] * table.row_bytes;
      for (Index column = 0, next = begin + length; column < count; ++column) {
        const Index place = table.place_in_row[features_[column]];
        for (const Index end = std::min(next + fetched_per_column, size); next < end; ++next)
          prefetch(table.by_row.data() + rows[next] * table.row_bytes + place);
        std::uint8_t* __restrict const output = codes + column * size + begin;
        SPLITWOOD_UNROLLED
        for (Index i = 0; i < length; ++i) output[i] = starts[i][place];
      }
    }
  }

  // Returns a column's codes by place in the node, or null.
  const std::uint8_t* find(Index feature) const {
    const auto found = std::ranges::find(features_, feature);
    return found == features_.end() ? nullptr : codes_.data() + (found - features_.begin()) * size_;
  }

 private:
  std::vector<std::int32_t> features_;
  RowVector<std::uint8_t> codes_;
  Index size_ = 0;
};

}  // namespace splitwood
