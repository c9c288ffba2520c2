// Interaction constraints: which columns may share a path from the root.
#pragma once

#include <optional>

#include "split/column_draws.hpp"

namespace splitwood {

struct Interactions {
  // Each ascending. All of a path's columns must be in one group. Empty without constraints.
  std::vector<std::vector<std::int32_t>> groups;
  bool pairwise = false;  // whether a path may instead use any two groups, which then share no column

  void check(std::size_t columns) const {
    for (const auto& group : groups)
      require(!group.empty() && std::ranges::is_sorted(group) && group.front() >= 0 &&
                  static_cast<std::size_t>(group.back()) < columns,
              "an interaction constraint names no column");
  }

  // Returns the columns that may follow those of a path, ascending, or none if any may.
  std::vector<std::int32_t> allowed_after(std::span<const std::int32_t> path) const {
    std::vector<std::int32_t> allowed;
    if (path.empty()) return allowed;
    Index matches = 0;
    for (const auto& group : groups) {
      const auto is_member = [&](std::int32_t feature) { return std::ranges::binary_search(group, feature); };
      if (pairwise ? std::ranges::none_of(path, is_member) : !std::ranges::all_of(path, is_member)) continue;
      allowed.insert(allowed.end(), group.begin(), group.end());
      ++matches;
    }
    if (pairwise && matches < 2) return {};
    std::ranges::sort(allowed);
    allowed.erase(std::ranges::unique(allowed).begin(), allowed.end());
    return allowed;
  }

  // Returns draws among the columns that a node may test, unless it may test any.
  template <class Node>
  std::optional<ColumnDraws> draws_at(const Node& node) const {
    if (groups.empty()) return {};
    std::vector<std::int32_t> path;
    for (const Node* above = node.parent; above; above = above->parent) {
      if (std::ranges::count(path, above->split.feature) == 0) path.push_back(above->split.feature);
    }
    std::vector<std::int32_t> allowed = allowed_after(path);
    if (allowed.empty()) return {};
    return ColumnDraws(std::move(allowed), 0);
  }
};

}  // namespace splitwood
