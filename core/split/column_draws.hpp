// A node's columns in random order, drawn one at a time.
#pragma once

#include "common/common.hpp"

namespace splitwood {

class ColumnDraws {
 public:
  // Draws among `features`, or if that is empty among all the table's `columns`.
  ColumnDraws(std::vector<std::int32_t> features, std::size_t columns) : features_(std::move(features)) {
    if (!features_.empty()) return;
    features_.resize(columns);
    std::iota(features_.begin(), features_.end(), 0);
  }

  const std::vector<std::int32_t>& features() const { return features_; }

  // Calls visit(column) for `count` columns, and then for more until it has returned true.
  template <class Visit>
  void draw(std::uint64_t seed, Index count, bool shuffles, Visit visit) {
    draw(seed, count, shuffles, [](std::span<const std::int32_t>) {}, visit);
  }

  // Does the same, but first shows the `count` columns to `preview`.
  template <class Preview, class Visit>
  void draw(std::uint64_t seed, Index count, bool shuffles, Preview preview, Visit visit) {
    const Index size = std::ssize(features_);
    const auto shuffle = [&](Index drawn) {
      const std::uint64_t bits = mix(seed, 2 + drawn) >> 32;
      swaps_.push_back(drawn + static_cast<Index>(bits * (size - drawn) >> 32));
      std::swap(features_[drawn], features_[swaps_.back()]);
    };
    count = std::clamp<Index>(count, 0, size);
    for (Index drawn = 0; shuffles && drawn < count; ++drawn) shuffle(drawn);
    preview(std::span<const std::int32_t>(features_).first(count));
    bool is_satisfied = false;
    for (Index drawn = 0; drawn < size && (drawn < count || !is_satisfied); ++drawn) {
      if (shuffles && drawn >= count) shuffle(drawn);
      is_satisfied |= visit(features_[drawn]);
    }
    // Putting them back makes the next node's draws depend on its seed alone.
    for (; !swaps_.empty(); swaps_.pop_back())
      std::swap(features_[swaps_.size() - 1], features_[swaps_.back()]);
  }

 private:
  std::vector<std::int32_t> features_;
  std::vector<Index> swaps_;
};

}  // namespace splitwood
