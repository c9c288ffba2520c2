#include "tree/monotonic.hpp"

#include <map>
#include <queue>

namespace splitwood {
namespace {

using Bits = std::vector<std::uint64_t>;

// Which values of each column can reach each node in the top of a tree. A few sample values stand for all:
// a missing one, an unseen category, and one for every threshold and category that the top names.
class Regions {
 public:
  Regions(const Splits& tree, std::span<const Index> splits) {
    for (const Index node : splits) {
      std::vector<double>& samples = columns_[tree.feature[node]].samples;
      if (samples.empty())
        samples = {not_a_number, has_categories(tree.kind[node]) ? -1 : not_a_number, infinity};
      if (std::isfinite(tree.threshold[node])) samples.push_back(tree.threshold[node]);
      samples.insert(samples.end(), tree.keys.begin() + tree.first_key[node],
                     tree.keys.begin() + tree.first_key[node + 1]);
    }
    for (auto& [feature, column] : columns_) {
      const auto known = std::ranges::subrange(column.samples.begin() + unordered, column.samples.end());
      std::ranges::sort(known);
      column.samples.erase(std::ranges::unique(known).begin(), column.samples.end());
      column.begin = words_;
      column.end = words_ += (std::ssize(column.samples) + 63) / 64;
    }
  }

  Bits everything() const { return Bits(words_, ~std::uint64_t{0}); }

  template <class Keep>
  Bits narrowed(Bits region, Index feature, Keep keep) const {
    const Sampled& column = columns_.at(feature);
    for (Index place = 0; place < 64 * (column.end - column.begin); ++place) {
      if (place >= std::ssize(column.samples) || !keep(column.samples[place]))
        region[column.begin + place / 64] &= ~(std::uint64_t{1} << place % 64);
    }
    return region;
  }

  // With `ordered_only`, missing and unseen values don't count, since no constraint applies to them.
  bool overlap(const Bits& one, const Bits& other, Index feature, bool ordered_only) const {
    const Sampled& column = columns_.at(feature);
    for (Index word = column.begin; word < column.end; ++word) {
      if ((one[word] & other[word]) >> (ordered_only && word == column.begin ? unordered : 0)) return true;
    }
    return false;
  }

 private:
  static constexpr Index unordered = 2;  // the first samples of each column
  struct Sampled {
    std::vector<double> samples;
    Index begin = 0, end = 0;  // its words in a region
  };
  std::map<Index, Sampled> columns_;
  Index words_ = 0;
};

struct TopNode {
  Index node;
  Index first_child = 0;  // a place in the top, or 0 at an end
  Bits region = {};
  std::vector<Index> lower = {};  // the ends that may not predict more than this one
};

// An end is below another if raising one constrained column, and nothing else, takes a row from the first to
// the second. Their paths diverge at a split on that column.
void find_order(std::vector<TopNode>& top, const Splits& tree, const Regions& regions, Index feature,
                Index low, Index high) {
  std::vector<std::pair<Index, Index>> pairs{{low, high}};
  while (!pairs.empty()) {
    const auto [below, above] = pairs.back();
    pairs.pop_back();
    const bool divides_below = top[below].first_child > 0;
    const TopNode &divided = top[divides_below ? below : above], &other = top[divides_below ? above : below];
    if (divided.first_child == 0) {
      top[above].lower.push_back(below);
      continue;
    }
    const Index tested = tree.feature[divided.node];
    for (const Index child : {divided.first_child, divided.first_child + 1}) {
      const Bits& region = top[child].region;
      if (regions.overlap(region, tested == feature ? region : other.region, tested, tested == feature))
        pairs.emplace_back(divides_below ? child : below, divides_below ? above : child);
    }
  }
}

// Generalised pool-adjacent-violators (Burdakov and others, 2006). Each of the `ends` must come after those
// below it. Returns the pooled values by place in the top.
std::vector<double> pool_violators(const std::vector<TopNode>& top, std::span<const Index> ends,
                                   std::span<const double> weights, std::span<const double> values) {
  struct Pool {
    Index leader;
    double weight, value;
    std::vector<Index> lower;
  };
  std::vector<Pool> pools;
  for (const TopNode& one : top)
    pools.push_back({std::ssize(pools), weights[one.node], values[one.node], one.lower});
  const auto leader_of = [&](Index place) {
    while (pools[place].leader != place) place = pools[place].leader = pools[pools[place].leader].leader;
    return place;
  };
  std::vector<Index> listed_in(top.size(), -1);
  Index pass = 0;
  for (const Index end : ends) {
    for (Pool& own = pools[end];; ++pass) {
      Index highest = end, kept = 0;
      listed_in[end] = pass;
      for (const Index sample : own.lower) {
        const Index leader = leader_of(sample);
        if (std::exchange(listed_in[leader], pass) == pass) continue;
        own.lower[kept++] = leader;
        if (pools[leader].value > pools[highest].value) highest = leader;
      }
      own.lower.resize(kept);
      if (highest == end) break;
      Pool& other = pools[highest];
      own.weight += other.weight;
      own.value = std::lerp(own.value, other.value, other.weight / own.weight);
      own.lower.insert(own.lower.end(), other.lower.begin(), other.lower.end());
      other.leader = end;
    }
    ++pass;
  }
  std::vector<double> pooled(top.size());
  for (const Index end : ends) pooled[end] = pools[leader_of(end)].value;
  return pooled;
}

}  // namespace

void make_monotonic(const Splits& tree, std::span<const std::int32_t> heaviest_branch,
                    std::span<const double> weights, std::span<const int> monotonic_cst, Index most,
                    std::span<double> values) {
  const Index count = tree.size();
  require(count > 0 && std::ssize(heaviest_branch) == count && std::ssize(weights) == count &&
              std::ssize(values) == count,
          "the arrays differ in length");
  const std::vector<Index> first_child = first_children(tree.child_count);
  require(std::ranges::max(tree.child_count) <= 2, "the tree must have two branches at each split");
  // "Is missing" has no direction.
  const auto direction = [&](Index node) {
    return std::isfinite(tree.threshold[node]) ? monotonic_cst[tree.feature[node]] : 0;
  };

  std::vector<TopNode> top{{0}};
  std::vector<Index> splits;
  std::priority_queue<std::pair<double, Index>> waiting;
  for (waiting.emplace(weights[0], 0); !waiting.empty() && std::ssize(splits) + 1 < most;) {
    const Index place = waiting.top().second, node = top[place].node;
    waiting.pop();
    if (tree.child_count[node] == 0) continue;
    splits.push_back(node);
    top[place].first_child = std::ssize(top);
    for (const Index child : {first_child[node], first_child[node] + 1}) {
      waiting.emplace(weights[child], std::ssize(top));
      top.push_back({child});
    }
  }

  const Regions regions(tree, splits);
  top[0].region = regions.everything();
  for (const TopNode& parent : top) {
    for (Index branch = 0; parent.first_child > 0 && branch < 2; ++branch) {
      const Index node = parent.node;
      top[parent.first_child + branch].region =
          regions.narrowed(parent.region, tree.feature[node], [&](double value) {
            const std::int32_t taken = tree.branch(node, value);
            return (taken < 0 ? heaviest_branch[node] : taken) == branch;
          });
    }
  }
  std::vector<Index> ends;
  for (std::vector<Index> stack{0}; !stack.empty();) {
    const Index place = stack.back(), node = top[place].node, first = top[place].first_child;
    stack.pop_back();
    if (first == 0) {
      ends.push_back(place);
      continue;
    }
    const Index low = first + (direction(node) < 0), high = first + (direction(node) >= 0);
    if (direction(node) != 0) find_order(top, tree, regions, tree.feature[node], low, high);
    stack.insert(stack.end(), {high, low});
  }

  const std::vector<double> pooled = pool_violators(top, ends, weights, values),
                            before(values.begin(), values.end());
  std::vector<double> lowest(count, -infinity), highest(count, infinity);
  for (const Index above : ends) {
    for (const Index below : top[above].lower) {
      const double middle = std::midpoint(pooled[below], pooled[above]);
      highest[top[below].node] = std::min(highest[top[below].node], middle);
      lowest[top[above].node] = std::max(lowest[top[above].node], middle);
    }
    if (tree.child_count[top[above].node] == 0) values[top[above].node] = pooled[above];
  }
  // Beneath the top, a split on a constrained column sets a bound halfway between its children.
  std::ranges::sort(splits);
  for (Index node = 0; node < count; ++node) {
    if (tree.child_count[node] == 0 || std::ranges::binary_search(splits, node)) continue;
    const Index first = first_child[node];
    for (const Index child : {first, first + 1}) {
      values[child] = std::clamp(values[child], lowest[child] = lowest[node], highest[child] = highest[node]);
    }
    if (direction(node) == 0) continue;
    highest[first + (direction(node) < 0)] = lowest[first + (direction(node) > 0)] =
        std::midpoint(values[first], values[first + 1]);
    for (const Index child : {first, first + 1})
      values[child] = std::clamp(values[child], lowest[child], highest[child]);
  }
  // A split moves as its children did on average, so that it still sums them up.
  for (Index node = count; node-- > 0;) {
    const Index first = first_child[node], second = first + 1;
    if (tree.child_count[node] == 0) continue;
    if (values[first] == before[first] && values[second] == before[second]) continue;
    const double move = std::lerp(values[first] - before[first], values[second] - before[second],
                                  weights[second] / (weights[first] + weights[second]));
    values[node] = std::clamp(before[node] + move, std::min(values[first], values[second]),
                              std::max(values[first], values[second]));
  }
}

}  // namespace splitwood
