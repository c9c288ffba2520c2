// The half of CompactTrees that builds the layout. compact_predict.cpp takes rows through it.
#include "predict/compact.hpp"

namespace splitwood {
namespace {

// A categorical split takes a bit for every category, where the tree lists only those that reached it. Past
// this many bytes for each of the trees' nodes and keys, that isn't compact.
constexpr Index spare_bytes = 16 << 20, bytes_per_item = 32, most_bytes = 500 << 20;
constexpr Index fewest_categories_to_list = 256, most_listed_keys = 32;

// Calls visit(code, branch) for the two reserved codes, and for the categories that are the split's keys.
void for_each_listed(const Splits& splits, Index node, Index categories, auto visit) {
  visit(nan_code, splits.branch(node, not_a_number));
  visit(unseen_code, splits.branch(node, -1));
  if (splits.kind[node] != Kind::category) return;
  for (Index key = splits.first_key[node]; key < splits.first_key[node + 1]; ++key) {
    const double category = splits.keys[key];
    require(category >= 0 && category < static_cast<double>(categories), "a category is out of range");
    visit(2 + static_cast<Index>(category), splits.key_branches[key]);
  }
}

}  // namespace

CompactTrees::CompactTrees(std::vector<Kind> kinds, std::vector<Index> categories, Index width, Index nodes)
    : kinds_(std::move(kinds)), categories_(std::move(categories)), width_(width), inputs_(kinds_.size()) {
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
  for_each_listed(splits, node, categories, record);
  if (splits.key_count[node] == 0) {
    // The categories above a threshold take the second branch, so whole bytes can be set at once.
    const double above =
        std::isnan(splits.threshold[node]) ? infinity : std::floor(splits.threshold[node]) + 1;
    const Index cut = 2 + static_cast<Index>(std::clamp(above, 0.0, static_cast<double>(categories)));
    const Index end = second_is_heavier ? cut : 2 + categories;
    for (Index code = second_is_heavier ? 2 : cut; code < end;) {
      const Index count = std::min(8 - code % 8, end - code);
      bits[first + code / 8] ^= static_cast<std::uint8_t>(((1 << count) - 1) << code % 8);
      code += count;
    }
  } else if (splits.kind[node] == Kind::ordered) {
    for (Index category = 0; category < categories; ++category)
      record(2 + category, splits.branch(node, static_cast<double>(category)));
  }
  nodes_.first_bits[place] = static_cast<std::uint32_t>(8 * first);
  nodes_.trees.back().tests_categories = true;
  return true;
}

// Returns false, having done nothing, if bits suit the split better. A tree's top always has bits.
bool CompactTrees::add_category_list(const Splits& splits, Index node, bool second_is_heavier, Index place) {
  std::vector<ShortCode>& lists = nodes_.lists;
  const Index categories = categories_[splits.feature[node]], first = std::ssize(lists),
              keys = splits.key_count[node];
  if (node < 2 * most_exits || splits.kind[node] != Kind::category ||
      categories < fewest_categories_to_list || categories > most_ranks || keys == 0 ||
      keys > most_listed_keys || first > most_bytes)
    return false;
  lists.insert(lists.end(), {second_is_heavier, 0});
  for_each_listed(splits, node, categories, [&](Index code, std::int32_t branch) {
    if (branch == !second_is_heavier) lists.push_back(static_cast<ShortCode>(code));
  });
  lists[first + 1] = static_cast<ShortCode>(std::ssize(lists) - first - 2);
  nodes_.first_bits[place] = static_cast<std::uint32_t>(8 * first + is_listed);
  nodes_.trees.back().tests_categories = true;
  return true;
}

bool CompactTrees::add_split(const Splits& splits, Index node, bool second_is_heavier, Index place) {
  const bool is_number = !has_categories(splits.kind[node]);
  const double threshold = is_number ? splits.threshold[node] + 0.0 : 0;  // adding zero makes -0 into +0
  if (std::isnan(threshold) || (is_number && splits.key_count[node] > 0)) return false;
  waiting_.push_back(numbers_.number_of(splits.feature[node], threshold));
  if (!is_number)
    return add_category_list(splits, node, second_is_heavier, place) ||
           add_category_bits(splits, node, second_is_heavier, place);
  const std::int32_t missing = splits.missing_branch[node];
  const bool is_second = missing == not_seen ? second_is_heavier : missing == 1;
  nodes_.first_bits[place] = is_second ? missing_goes_second : missing_goes_first;
  return true;
}

bool CompactTrees::add(Splits& splits, std::span<const double> weights, std::span<const double> values) {
  splits.check(kinds_);
  const Index nodes = splits.size(), root = std::exchange(nodes_added_, nodes_added_ + nodes);
  require(nodes > 0 && std::ssize(weights) == nodes, "the tree has no root");
  require(nodes_added_ <= std::ssize(nodes_.steps), "the trees have too many nodes");
  keys_ += std::ssize(splits.keys);
  nodes_.trees.push_back({static_cast<std::uint32_t>(root), static_cast<std::uint32_t>(nodes),
                          static_cast<std::uint32_t>(leaves_), false, values.data()});
  for (Index node = 0, next = 1; node < nodes; next += splits.child_count[node++]) {
    const Index place = root + node, children = splits.child_count[node];
    require(node < next, "the nodes aren't in level order");
    nodes_.steps[place] = {0, no_limit, static_cast<std::uint32_t>(children ? next : node)};
    nodes_.first_bits[place] = missing_goes_first;
    nodes_.leaf_bits[place / 32].is_leaf |= std::uint32_t{children == 0} << place % 32;
    if (children == 0) continue;
    if (children != 2 || splits.missing_branch[node] == shared) return false;
    require(next + 2 <= nodes, "the nodes aren't in level order");
    // The margin is that of splitwood.model.tree.Tree.heaviest_branch.
    if (!add_split(splits, node, weights[next] < weights[next + 1] * (1 - 1e-12), place)) return false;
  }
  leaves_ += nodes / 2 + 1;
  require((nodes / 2 + 1) * width_ <= std::ssize(values), "each leaf needs its values");
  return true;
}

bool CompactTrees::finish() {
  require(nodes_added_ == std::ssize(nodes_.steps), "the trees have too few nodes");
  const auto pairs = std::exchange(numbers_, {}).sorted();
  std::vector<CompactNode> tests(pairs.size());
  for (auto begin = pairs.begin(), end = begin; begin != pairs.end(); begin = end) {
    const std::int32_t feature = features_.emplace_back(begin->feature);
    end = std::find_if(begin, pairs.end(), [=](const auto& pair) { return pair.feature != feature; });
    const bool is_number = !has_categories(kinds_[feature]);
    const Index first_code_column = code_columns();
    std::vector<double> thresholds;
    for (Index rank = 0; rank < end - begin; ++rank) {
      if (rank % most_ranks == 0)
        nodes_.code_counts.push_back(
            2 + (is_number ? std::min(most_ranks, end - begin - rank) : categories_[feature]));
      CompactNode& test = tests[begin[rank].number];
      test.code_column = static_cast<ShortCode>(code_columns() - 1);
      test.limit = static_cast<ShortCode>(is_number ? 1 + rank % most_ranks : no_limit);
      thresholds.push_back(begin[rank].threshold);
    }
    inputs_[feature] = {ThresholdRanks(std::move(thresholds)), code_columns() - first_code_column};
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
  waiting_ = decltype(waiting_)();
  return true;
}

}  // namespace splitwood
