// The half of CompactTrees that builds the layout. compact_predict.cpp takes rows through it.
#include "predict/compact.hpp"

namespace splitwood {
namespace {

// A categorical split takes a bit for every category, where the tree lists only those that reached it. Past
// this many bytes for each of the trees' nodes and keys, that isn't compact.
constexpr Index spare_bytes = 16 << 20, bytes_per_item = 32, most_bytes = 500 << 20;
// A vector step costs a few hundredths of a plain one, but must be taken at every one of the top splits.
constexpr Index most_splits_all_in_top = 160, splits_in_top = 63;

}  // namespace

CompactTrees::CompactTrees(std::vector<Kind> kinds, std::vector<Index> categories, Index width)
    : kinds_(std::move(kinds)),
      categories_(std::move(categories)),
      width_(width),
      bits_(2 + (no_limit + 1) / 8),
      inputs_(kinds_.size()),
      numbers_(kinds_.size()) {
  require(categories_.size() == kinds_.size(), "each column needs its number of categories");
  bits_[0] = 1 << missing_goes_second;
}

bool CompactTrees::add_category_bits(const Splits& splits, Index node, bool second_is_heavier,
                                     CompactTree& tree) {
  const Index categories = categories_[splits.feature[node]], first = std::ssize(bits_);
  if (categories > most_ranks ||
      first > std::min(most_bytes, spare_bytes + bytes_per_item * (nodes_ + keys_)))
    return false;
  bits_.resize(first + (categories + 2 + 7) / 8, second_is_heavier ? 0xff : 0);
  const auto record = [&](Index code, double value) {
    const std::int32_t branch = splits.branch(node, value);
    if (branch >= 0 && (branch == 1) != second_is_heavier)
      bits_[first + code / 8] ^= static_cast<std::uint8_t>(1 << code % 8);
  };
  record(nan_code, not_a_number);
  record(unseen_code, -1);
  if (splits.kind[node] == Kind::category && splits.key_count[node] > 0) {
    for (const double key : std::span(splits.keys).subspan(splits.first_key[node], splits.key_count[node])) {
      require(key >= 0 && key < static_cast<double>(categories), "a category is out of range");
      record(2 + static_cast<Index>(key), key);
    }
  } else {
    for (Index category = 0; category < categories; ++category)
      record(2 + category, static_cast<double>(category));
  }
  tree.first_bits[node] = static_cast<std::uint32_t>(8 * first);
  tree.tests_categories = true;
  return true;
}

bool CompactTrees::add(Splits splits, std::span<const double> weights, const double* values) {
  splits.check(kinds_);
  const Index nodes = splits.size();
  require(nodes > 0 && nodes <= most_rows && std::ssize(weights) == nodes, "the tree has no root");
  nodes_ += nodes;
  keys_ += std::ssize(splits.keys);
  CompactTree& tree = trees_.emplace_back(CompactTree{
      std::vector<CompactNode>(nodes), std::vector(nodes, missing_goes_first), values, false, {}});
  const Index top_splits = nodes / 2 <= most_splits_all_in_top ? nodes : splits_in_top;
  for (Index node = 0, next = 1; node < nodes; next += splits.child_count[node++]) {
    const bool is_leaf = splits.child_count[node] == 0;
    tree.steps[node] = {0, no_limit, static_cast<std::uint32_t>(is_leaf ? node : next)};
    if (is_leaf) continue;
    if (splits.child_count[node] != 2 || splits.missing_branch[node] == shared) return false;
    require(next > node && next + 2 <= nodes, "the nodes aren't in level order");
    if (std::ssize(tree.top_splits) < top_splits) tree.top_splits.push_back(static_cast<ShortCode>(node));
    // The margin is that of splitwood.model.tree.Tree.heaviest_branch.
    const bool second_is_heavier = weights[next] < weights[next + 1] * (1 - 1e-12);
    PendingSplit& waiting = waiting_.emplace_back(PendingSplit{splits.feature[node], -1});
    inputs_[waiting.feature].code_columns = 1;
    if (has_categories(splits.kind[node])) {
      if (!add_category_bits(splits, node, second_is_heavier, tree)) return false;
      continue;
    }
    if (splits.key_count[node] > 0 || std::isnan(splits.threshold[node])) return false;
    auto& numbers = numbers_[waiting.feature];
    waiting.threshold =
        numbers.try_emplace(splits.threshold[node], static_cast<std::int32_t>(numbers.size())).first->second;
    if (splits.missing_branch[node] == not_seen ? second_is_heavier : splits.missing_branch[node] == 1)
      tree.first_bits[node] = missing_goes_second;
  }
  if (tree.tests_categories) tree.top_splits.clear();
  return true;
}

bool CompactTrees::finish() {
  std::vector<std::vector<std::int32_t>> ranks(kinds_.size());
  for (std::int32_t feature = 0; feature < std::ssize(kinds_); ++feature) {
    InputColumn& input = inputs_[feature];
    if (input.code_columns == 0) continue;
    std::vector<std::pair<double, std::int32_t>> numbered(numbers_[feature].begin(), numbers_[feature].end());
    std::ranges::sort(numbered);
    ranks[feature].resize(numbered.size());
    for (const auto& [threshold, number] : numbered) {
      ranks[feature][number] = static_cast<std::int32_t>(input.thresholds.size());
      input.thresholds.push_back(threshold);
    }
    input.code_columns = 1 + std::ssize(numbered) / most_ranks;
    input.first_code_column = code_columns_;
    code_columns_ += input.code_columns;
    features_.push_back(feature);
  }
  if (code_columns_ > no_limit) return false;

  auto waiting = waiting_.begin();
  for (CompactTree& tree : trees_) {
    for (std::uint32_t node = 0; node < tree.steps.size(); ++node) {
      CompactNode& step = tree.steps[node];
      if (step.first_child == node) continue;
      const auto [feature, threshold] = *waiting++;
      const Index rank = threshold < 0 ? 0 : ranks[feature][threshold];
      step.code_column = static_cast<ShortCode>(inputs_[feature].first_code_column + rank / most_ranks);
      if (threshold >= 0) step.limit = static_cast<ShortCode>(1 + rank % most_ranks);
    }
  }
  numbers_ = decltype(numbers_)();
  waiting_ = decltype(waiting_)();
  return true;
}

}  // namespace splitwood
