#include "boosting/booster.hpp"

#include <utility>

#include "common/parallel.hpp"
#include "common/vectors.hpp"

namespace splitwood {
namespace {

// For the histograms that wait to be subtracted from, and again for those of one batch.
constexpr Index histogram_bytes = 48 << 20;
// In log odds or the log of a rate, before the learning rate.
constexpr double longest_step = 4;

}  // namespace

Booster::Booster(const HistogramLayout& table, const Targets& targets, const std::int8_t* masks,
                 double* scores, Loss loss, BoostRules rules, std::uint64_t seed, Index first_round,
                 Communicator comm, int threads)
    : table_(table),
      rules_(std::move(rules)),
      rows_(table, targets, masks, scores, loss, seed, std::move(comm), threads),
      seed_(seed),
      round_(first_round),
      most_histograms_(histogram_bytes / (table.cells() * rows_.statistics() * Index{sizeof(Fixed)})) {
  require(rules_.max_leaves >= 2 && rules_.max_leaves <= most_boosted_leaves && rules_.min_leaf_rows >= 1,
          "a limit is out of range");
  require(rules_.monotonic_cst.empty() ||
              (rules_.monotonic_cst.size() == table.binned().columns.size() && loss.scores == 1),
          "there must be one direction per column, and one score");
  for (int worker = 0; worker < rows_.threads(); ++worker) searches_.emplace_back(table, rules_);
}

bool Booster::may_split(const GrowingNode& node) const {
  return node.depth < rules_.max_depth && rows_in(node) / 2 >= rules_.min_leaf_rows;
}

double Booster::bounded(double step) const {
  // With a high learning rate even a bounded step can swing further each round.
  const double longest = longest_step / std::max(1.0, 4 * rules_.learning_rate);
  return rows_.loss().is_exponential() ? std::clamp(step, -longest, longest) : step;
}

double Booster::newton_step(double gradient, double hessian) const {
  return bounded(LeafSearch::bin_rules(rules_).shrunk(gradient) / std::max(hessian + rules_.l2, 1e-100));
}

double Booster::newton_step(const GrowingNode& node) const {
  double cell[4];
  root_.units.convert(node.sums.data(), 1, cell);
  return newton_step(cell[1], cell[0]);
}

// A split on a constrained column sets a bound halfway between its children's steps. Everything beneath one
// child stays below that bound, and everything beneath the other above it.
void Booster::bound_children(const GrowingNode& node, double first, double second) {
  GrowingNode* const children = &nodes_[node.first_child];
  children[0].lowest = children[1].lowest = node.lowest;
  children[0].highest = children[1].highest = node.highest;
  const int direction = std::isfinite(node.split.threshold) ? rules_.monotonic_cst[node.split.feature] : 0;
  if (direction == 0) return;
  const double middle = std::midpoint(std::clamp(first, node.lowest, node.highest),
                                      std::clamp(second, node.lowest, node.highest));
  children[direction < 0].highest = children[direction > 0].lowest = middle;
}

void Booster::take_histogram(GrowingNode& node) {
  if (free_histograms_.empty()) free_histograms_.emplace_back(table_.cells() * rows_.statistics());
  node.histogram = std::move(free_histograms_.back());
  free_histograms_.pop_back();
  ++histograms_held_;
}

void Booster::release_histogram(GrowingNode& node) {
  if (node.histogram.empty()) return;
  free_histograms_.push_back(std::exchange(node.histogram, {}));
  --histograms_held_;
}

// Tallies the smaller child of each, and takes that from the parent's histogram to get the larger's.
void Booster::search_children(std::span<const Index> parents) {
  struct Family {
    GrowingNode *smaller, *larger;
    bool subtracts;
  };
  std::vector<Family> families;
  std::vector<HistogramRequest> requests;
  const auto request = [&](GrowingNode& node) {
    take_histogram(node);
    requests.push_back({&node - nodes_.data(), node.histogram.data()});
  };
  for (const Index number : parents) {
    GrowingNode &parent = nodes_[number], *smaller = &nodes_[parent.first_child], *larger = smaller + 1;
    if (rows_in(*larger) < rows_in(*smaller)) std::swap(smaller, larger);
    larger->histogram = std::exchange(parent.histogram, {});
    if (!may_split(*larger)) {
      release_histogram(*larger);
      continue;
    }
    families.push_back({smaller, larger, !larger->histogram.empty()});
    if (!families.back().subtracts) request(*larger);
    request(*smaller);
  }
  rows_.build_histograms(requests);
  parallel_for(std::ssize(families), rows_.threads(), [&](Index place, int worker) {
    const auto [smaller, larger, subtracts] = families[place];
    RowVector<Fixed>&rest = larger->histogram, &part = smaller->histogram;
    if (subtracts) vectorised([&] { std::ranges::transform(rest, part, rest.begin(), std::minus()); });
    for (GrowingNode* child : {smaller, larger}) {
      if (may_split(*child)) searches_[worker].search(*child, child->histogram.data(), root_);
    }
  });
  for (const Family& family : families) {
    for (GrowingNode* child : {family.smaller, family.larger}) {
      if (child->split.child_count == 0 || histograms_held_ > most_histograms_) release_histogram(*child);
    }
  }
}

Route Booster::divide(Index number) {
  GrowingNode& node = nodes_[number];
  node.first_child = std::ssize(nodes_);
  Sums second;
  std::ranges::transform(node.sums, node.first_sums, second.begin(), std::minus());
  nodes_.push_back({{node.first_sums, mix(node.seed, 0), node.depth + 1}});
  nodes_.push_back({{second, mix(node.seed, 1), node.depth + 1}});
  if (!rules_.monotonic_cst.empty())
    bound_children(node, newton_step(nodes_[node.first_child]), newton_step(nodes_.back()));
  return {number, node.first_child, node.split.feature, std::move(node.branch_of_code)};
}

// Each batch splits the better half of the leaves that can split. That is nearly best-first growth, in a
// number of trips to the rows that grows with the logarithm of the leaves.
void Booster::grow_tree() {
  root_ = rows_.start_tree(rules_.row_share, round_);
  nodes_.clear();
  nodes_.reserve(2 * rules_.max_leaves);  // so that references to them last
  nodes_.push_back({{root_.sums, mix(mix(seed_, round_), ~0ULL)}});
  if (!may_split(nodes_[0])) return;
  take_histogram(nodes_[0]);
  rows_.build_histograms(std::array{HistogramRequest{0, nodes_[0].histogram.data()}});
  searches_[0].search(nodes_[0], nodes_[0].histogram.data(), root_);

  const Index at_once = std::max<Index>(1, most_histograms_ / (2 * rows_.histograms_per_request()));
  std::vector<Index> open;
  std::vector<Route> routes;
  for (Index listed = 0, room = rules_.max_leaves - 1; room > 0;) {
    for (; listed < std::ssize(nodes_); ++listed) {
      if (nodes_[listed].split.child_count > 0) open.push_back(listed);
    }
    if (open.empty()) break;
    std::ranges::sort(open, [&](Index a, Index b) {
      return std::pair(-nodes_[a].score, a) < std::pair(-nodes_[b].score, b);
    });
    const Index batch = std::min((std::ssize(open) + 1) / 2, std::max(room / 2, std::min<Index>(room, 2)));
    routes.clear();
    for (Index place = 0; place < batch; ++place) routes.push_back(divide(open[place]));
    rows_.route(routes);
    room -= batch;
    for (Index first = 0; room > 0 && first < batch; first += at_once)
      search_children(std::span(open).subspan(first, std::min(at_once, batch - first)));
    open.erase(open.begin(), open.begin() + batch);
  }
  for (GrowingNode& node : nodes_) release_histogram(node);
}

// Only upward steps are ever long enough to be clipped, so a rare event's expected total would sink round by
// round. One more Newton step, shared by all nodes, takes up the gradient that the leaves left over.
void Booster::centre(std::span<const Index> leaves, std::span<const double> class_sums, Index part) {
  const Index width = rows_.loss().scores;
  double residual = 0, hessian = 0;
  for (Index place = 0; place < std::ssize(leaves); ++place) {
    double sums[4];  // the hessian, and then the negative gradient
    if (width == 1) {
      root_.units.convert(nodes_[leaves[place]].sums.data(), 1, sums);
    } else {
      sums[0] = class_sums[(2 * place + 1) * width + part];
      sums[1] = class_sums[2 * place * width + part];
    }
    residual += sums[1] - sums[0] * values_[leaves[place] * width + part];
    hessian += sums[0];
  }
  const double shift = bounded(residual / std::max(hessian + rules_.l2, 1e-100));
  for (Index node = 0; node < std::ssize(nodes_); ++node) values_[node * width + part] += shift;
}

void Booster::find_values() {
  const Index width = rows_.loss().scores, count = std::ssize(nodes_);
  std::vector<Index> leaves;
  for (Index node = 0; node < count; ++node) {
    if (nodes_[node].first_child == 0) leaves.push_back(node);
  }
  rows_.finish_tree(leaves);
  values_.resize(count * width);
  const std::vector<double> found = width > 1                      ? rows_.sum_classes(leaves)
                                    : rows_.loss().renews_leaves() ? rows_.fit_residuals(leaves)
                                                                   : std::vector<double>();
  for (Index place = 0; place < std::ssize(leaves); ++place) {
    double* const value = &values_[leaves[place] * width];
    if (width == 1) *value = found.empty() ? newton_step(nodes_[leaves[place]]) : found[place];
    for (Index label = 0; width > 1 && label < width; ++label)
      value[label] = newton_step(found[2 * place * width + label], found[(2 * place + 1) * width + label]);
  }

  for (Index node = count; node-- > 0;) {
    const Index first = nodes_[node].first_child;
    if (first == 0) continue;
    const double share =
        static_cast<double>(rows_in(nodes_[first])) / static_cast<double>(rows_in(nodes_[node]));
    for (Index part = 0; part < width; ++part)
      values_[node * width + part] =
          share * values_[first * width + part] + (1 - share) * values_[(first + 1) * width + part];
  }
  // The bounds are set again from the final values, which for some losses aren't Newton steps.
  for (Index number = 0; !rules_.monotonic_cst.empty() && number < count; ++number) {
    const GrowingNode& node = nodes_[number];
    values_[number] = std::clamp(values_[number], node.lowest, node.highest);
    if (node.first_child > 0) bound_children(node, values_[node.first_child], values_[node.first_child + 1]);
  }
  for (Index part = 0; rows_.loss().is_exponential() && part < width; ++part) centre(leaves, found, part);
  for (double& value : values_) value *= rules_.learning_rate;
}

void Booster::record_tree() {
  const Index width = rows_.loss().scores, count = std::ssize(nodes_);
  for (Index number = count; number-- > 0;) {
    GrowingNode& node = nodes_[number];
    if (node.first_child == 0) node.split = {};
    node.gain =
        node.first_child ? node.gain + nodes_[node.first_child].gain + nodes_[node.first_child + 1].gain : 0;
  }
  std::vector<Index> order{0};
  for (Index place = 0; place < count; ++place) {
    const GrowingNode& node = nodes_[order[place]];
    if (node.first_child > 0) order.insert(order.end(), {node.first_child, node.first_child + 1});
    const Index rows = std::max<Index>(rows_in(node), 1);  // a sample of very few rows may be empty
    trees.splits.append(node.split);
    trees.rows.push_back(static_cast<std::int32_t>(rows));
    trees.weights.push_back(static_cast<double>(rows));
    trees.impurities.push_back(node.gain / static_cast<double>(rows));
    const auto values = values_.begin() + order[place] * width;
    trees.values.insert(trees.values.end(), values, values + width);
  }
  node_counts.push_back(static_cast<std::int32_t>(count));
}

void Booster::advance(Index rounds, double* losses) {
  const Team team(rows_.threads());
  // A round that failed halfway has left the amounts in fixed point.
  if (!std::exchange(is_measured_, false)) rows_.measure({}, round_);
  for (Index round = 0; round < rounds; ++round) {
    grow_tree();
    find_values();
    record_tree();
    std::ranges::copy(rows_.measure(values_, ++round_), losses + 2 * round);
  }
  is_measured_ = true;
}

}  // namespace splitwood
