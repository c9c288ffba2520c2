// The half of CompactTrees that builds the layout. compact_predict.cpp takes rows through it.
#include "predict/compact.hpp"

namespace splitwood {
namespace {

// A categorical split takes a bit for every category, where the tree lists only those that reached it. Past
// this many bytes for each of the trees' nodes and keys, that isn't compact.
constexpr Index spare_bytes = 16 << 20, bytes_per_item = 32, most_bytes = 500 << 20;

}  // namespace

CompactTrees::CompactTrees(std::vector<Kind> kinds, std::vector<Index> categories, Index width, Index nodes)
    : kinds_(std::move(kinds)),
      categories_(std::move(categories)),
      width_(width),
      inputs_(kinds_.size()),
      numbers_(kinds_.size()) {
  require(categories_.size() == kinds_.size(), "each column needs its number of categories");
  require(nodes > 0 && nodes <= most_rows, "the number of nodes is out of range");
  nodes_.steps.resize(nodes);
  nodes_.first_bits.resize(nodes);
  nodes_.leaf_bits.resize(nodes / 32 + 1);
  nodes_.bits.resize(2 + (no_limit + 1) / 8);
  nodes_.bits[0] = 1 << missing_goes_second;
  waiting_.reserve(nodes / 2);
}

bool CompactTrees::add_category_bits(const Splits& splits, Index node, bool second_is_heavier, Index place) {
  std::vector<std::uint8_t>& bits = nodes_.bits;
  const Index categories = categories_[splits.feature[node]], first = std::ssize(bits);
  if (categories < 0 || categories > most_ranks ||
      first > std::min(most_bytes, spare_bytes + bytes_per_item * (nodes_added_ + keys_)))
    return false;
  bits.resize(first + (categories + 2 + 7) / 8, second_is_heavier ? 0xff : 0);
  const auto record = [own = &bits[first], second_is_heavier](std::size_t code, std::int32_t branch) {
    own[code / 8] ^= static_cast<std::uint8_t>((branch == !second_is_heavier) << code % 8);
  };
  record(nan_code, splits.branch(node, not_a_number));
  record(unseen_code, splits.branch(node, -1));
  if (splits.kind[node] == Kind::category && splits.key_count[node] > 0) {
    for (Index key = splits.first_key[node]; key < splits.first_key[node + 1]; ++key) {
      const double category = splits.keys[key];
      require(category >= 0 && category < static_cast<double>(categories), "a category is out of range");
      record(2 + static_cast<Index>(category), splits.key_branches[key]);
    }
  } else {
    for (Index category = 0; category < categories; ++category)
      record(2 + category, splits.branch(node, static_cast<double>(category)));
  }
  nodes_.first_bits[place] = static_cast<std::uint32_t>(8 * first);
  nodes_.trees.back().tests_categories = true;
  return true;
}

bool CompactTrees::add_split(const Splits& splits, Index node, bool second_is_heavier, Index place) {
  const bool is_number = !has_categories(splits.kind[node]);
  const double threshold = is_number ? splits.threshold[node] + 0.0 : 0;  // adding zero makes -0 into +0
  if (std::isnan(threshold) || (is_number && splits.key_count[node] > 0)) return false;
  const auto [found, is_new] =
      numbers_[splits.feature[node]].try_emplace(std::bit_cast<std::uint64_t>(threshold), tests_);
  tests_ += is_new;
  waiting_.push_back(found->second);
  if (!is_number) return add_category_bits(splits, node, second_is_heavier, place);
  const std::int32_t missing = splits.missing_branch[node];
  const bool is_second = missing == not_seen ? second_is_heavier : missing == 1;
  nodes_.first_bits[place] = is_second ? missing_goes_second : missing_goes_first;
  return true;
}

bool CompactTrees::add(Splits splits, std::span<const std::int32_t> node_counts,
                       std::span<const double> weights, std::span<const double> leaf_values) {
  splits.check(kinds_);
  require(std::ssize(weights) == splits.size() && nodes_added_ + splits.size() <= std::ssize(nodes_.steps),
          "the trees have too many nodes");
  keys_ += std::ssize(splits.keys);
  Index first = 0, first_value = 0;
  for (const Index nodes : node_counts) {
    require(nodes > 0 && first + nodes <= splits.size(), "the tree has no root");
    const Index root = std::exchange(nodes_added_, nodes_added_ + nodes);
    nodes_.trees.push_back({static_cast<std::uint32_t>(root), static_cast<std::uint32_t>(nodes),
                            static_cast<std::uint32_t>(leaves_), false, leaf_values.data() + first_value});
    Index next = 1;
    for (Index node = 0; node < nodes; next += splits.child_count[first + node++]) {
      const Index place = root + node, children = splits.child_count[first + node];
      require(node < next, "the nodes aren't in level order");
      nodes_.steps[place] = {0, no_limit, static_cast<std::uint32_t>(children ? next : node)};
      nodes_.first_bits[place] = missing_goes_first;
      nodes_.leaf_bits[place / 32].is_leaf |= std::uint32_t{children == 0} << place % 32;
      if (children == 0) continue;
      if (children != 2 || splits.missing_branch[first + node] == shared) return false;
      require(next + 2 <= nodes, "the nodes aren't in level order");
      // The margin is that of splitwood.model.tree.Tree.heaviest_branch.
      const bool second_is_heavier = weights[first + next] < weights[first + next + 1] * (1 - 1e-12);
      if (!add_split(splits, first + node, second_is_heavier, place)) return false;
    }
    first += nodes;
    leaves_ += nodes / 2 + 1;
    first_value += (nodes / 2 + 1) * width_;
    require(first_value <= std::ssize(leaf_values), "each leaf needs its values");
  }
  return true;
}

bool CompactTrees::finish() {
  require(nodes_added_ == std::ssize(nodes_.steps), "the trees have too few nodes");
  std::vector<CompactNode> tests(tests_);
  for (std::int32_t feature = 0; feature < std::ssize(kinds_); ++feature) {
    if (numbers_[feature].empty()) continue;
    std::vector<std::pair<double, std::uint32_t>> numbered;
    for (const auto& [bits, number] : numbers_[feature])
      numbered.emplace_back(std::bit_cast<double>(bits), number);
    std::ranges::sort(numbered);
    InputColumn& input = inputs_[feature];
    const bool is_number = !has_categories(kinds_[feature]);
    const Index first_code_column = code_columns();
    std::vector<double> thresholds;
    for (Index rank = 0; const auto& [threshold, number] : numbered) {
      if (rank % most_ranks == 0)
        nodes_.code_counts.push_back(
            2 + (is_number ? std::min(most_ranks, std::ssize(numbered) - rank) : categories_[feature]));
      tests[number].code_column = static_cast<ShortCode>(code_columns() - 1);
      tests[number].limit = static_cast<ShortCode>(is_number ? 1 + rank++ % most_ranks : no_limit);
      thresholds.push_back(threshold);
    }
    input.thresholds = ThresholdRanks(std::move(thresholds));
    input.code_columns = code_columns() - first_code_column;
    features_.push_back(feature);
  }
  if (code_columns() > no_limit) return false;

  auto waiting = waiting_.begin();
  std::uint32_t leaves = 0;
  for (std::size_t word = 0; word < nodes_.leaf_bits.size(); ++word) {
    auto& [is_leaf, before] = nodes_.leaf_bits[word];
    before = std::exchange(leaves, leaves + std::popcount(is_leaf));
    for (std::uint32_t splits = ~is_leaf; splits && waiting != waiting_.end(); splits &= splits - 1) {
      CompactNode& step = nodes_.steps[32 * word + std::countr_zero(splits)];
      step.code_column = tests[*waiting].code_column;
      step.limit = tests[*waiting++].limit;
    }
  }
  numbers_ = decltype(numbers_)();
  waiting_ = decltype(waiting_)();
  return true;
}

}  // namespace splitwood
