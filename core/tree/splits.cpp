#include "tree/splits.hpp"

namespace splitwood {

void GrownTree::reserve(std::size_t nodes, Index width) {
  for (auto* field : {&splits.child_count, &splits.feature, &splits.missing_branch, &splits.key_count, &rows})
    field->reserve(nodes);
  for (auto* field : {&splits.threshold, &weights, &impurities}) field->reserve(nodes);
  values.reserve(nodes * width);
}

void Splits::append(const Split& split) {
  child_count.push_back(split.child_count);
  feature.push_back(split.feature);
  threshold.push_back(split.threshold);
  missing_branch.push_back(split.missing_branch);
  key_count.push_back(static_cast<std::int32_t>(split.keys.size()));
  keys.insert(keys.end(), split.keys.begin(), split.keys.end());
  key_branches.insert(key_branches.end(), split.key_branches.begin(), split.key_branches.end());
}

Split Splits::at(Index node) const {
  const Index begin = first_key[node], end = first_key[node + 1];
  return {child_count[node],
          feature[node],
          threshold[node],
          missing_branch[node],
          {keys.begin() + begin, keys.begin() + end},
          {key_branches.begin() + begin, key_branches.begin() + end}};
}

void Splits::check(std::span<const Kind> kinds) {
  require(std::ssize(feature) == size() && std::ssize(missing_branch) == size() &&
              std::ssize(key_count) == size() && std::ssize(threshold) == size() &&
              keys.size() == key_branches.size(),
          "the splits' arrays differ in length");
  first_key.assign(size() + 1, 0);
  kind.assign(size(), Kind::number);
  for (Index node = 0; node < size(); ++node) {
    const auto is_branch = [&](std::int32_t child) { return child >= 0 && child < child_count[node]; };
    const Index begin = first_key[node], end = first_key[node + 1] = begin + key_count[node];
    require(begin <= end && end <= std::ssize(keys), "a split's keys are out of range");
    if (child_count[node] == 0) continue;
    require(child_count[node] >= 2, "a split needs two branches");
    require(feature[node] >= 0 && feature[node] < std::ssize(kinds), "a split's column is out of range");
    require(missing_branch[node] >= shared && missing_branch[node] < child_count[node] &&
                std::all_of(key_branches.begin() + begin, key_branches.begin() + end, is_branch),
            "a split's branch is out of range");
    kind[node] = kinds[feature[node]];
  }
}

std::vector<Index> first_children(std::span<const std::int32_t> child_count) {
  std::vector<Index> first(child_count.size());
  Index next = 1;
  for (Index node = 0; node < std::ssize(first); ++node) {
    require(node < next && child_count[node] >= 0, "the nodes don't form a tree");
    first[node] = next;
    next += child_count[node];
  }
  require(next == std::ssize(first), "the nodes don't form a tree");
  return first;
}

void Surrogates::check(const Splits& primary, std::span<const Kind> kinds) {
  if (empty()) return;
  splits.check(kinds);
  require(std::ssize(count) == primary.size(), "each node needs its number of surrogates");
  first.assign(1, 0);
  for (const std::int32_t surrogates : count) {
    require(surrogates >= 0, "a surrogate is out of range");
    first.push_back(first.back() + surrogates);
  }
  require(first.back() == splits.size() && std::ranges::count(splits.child_count, 2) == splits.size(),
          "a surrogate is out of range");
}

}  // namespace splitwood
