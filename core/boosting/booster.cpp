#include "boosting/booster.hpp"

#include "common/parallel.hpp"
#include "common/simd.hpp"

namespace splitwood {
namespace {

// The memory budget for the histograms that wait to be subtracted from, and again for those of one batch.
constexpr Index histogram_bytes = 48 << 20;

// Rounds value / unit to this many significant bits, by Veltkamp's splitting.
double rounded(double value, int bits, double unit) {
  const double ratio = value / unit,
               scaled = ratio * static_cast<double>((std::int64_t{1} << (53 - bits)) + 1);
  return bits < 53 && std::isfinite(scaled) ? (scaled - (scaled - ratio)) * unit : value;
}

}  // namespace

Booster::Booster(const HistogramLayout& table, const Targets& targets, const std::int8_t* masks,
                 double* scores, Loss loss, BoostParams params, std::uint64_t seed, Index first_round,
                 Communicator comm, int threads)
    : table_(table),
      params_(std::move(params)),
      rows_(table, targets, masks, scores, loss, params_.row_share, seed, std::move(comm), threads),
      seed_(seed),
      round_(first_round),
      most_histograms_(histogram_bytes / (table.bins() * rows_.words() * Index{sizeof(Fixed)})) {
  require(params_.max_leaves >= 2 && params_.max_leaves <= most_boosted_leaves &&
              params_.min_leaf_rows >= 1 && params_.step_bits > 1 && params_.step_bits <= 53,
          "a limit is out of range");
  require(params_.monotonic_cst.empty() ||
              (params_.monotonic_cst.size() == table.binned().columns.size() && loss.scores == 1),
          "there must be one monotonic constraint per column, and one score");
  params_.interactions.check(table.binned().columns.size());
  rows_.measures_out_of_bag = params_.measures_out_of_bag;
  for (int thread = 0; thread < rows_.threads(); ++thread) searches_.emplace_back(table, params_);
}

bool Booster::may_split(const BoostedNode& node) const {
  return node.depth < params_.max_depth && rows_in(node) / 2 >= params_.min_leaf_rows &&
         rows_in(node) >= params_.min_split_rows;
}

double Booster::newton_step(double negative_gradient, double hessian) const {
  return bounded(soft_threshold(negative_gradient, params_.l1) / std::max(hessian + params_.l2, 1e-100));
}

double Booster::newton_step(const BoostedNode& node) const {
  double stats[4];
  root_.format.convert(node.sums.data(), 1, stats);
  return newton_step(stats[1], stats[0]);
}

// A split on a constrained column sets a bound halfway between its children's steps. Everything beneath one
// child stays below that bound, and everything beneath the other above it.
void Booster::bound_children(const BoostedNode& node, double first, double second) {
  BoostedNode* const children = node.children[0];  // the second follows it
  children[0].lowest = children[1].lowest = node.lowest;
  children[0].highest = children[1].highest = node.highest;
  const int direction = std::isfinite(node.split.threshold) ? params_.monotonic_cst[node.split.feature] : 0;
  if (direction == 0) return;
  const double middle = std::midpoint(std::clamp(first, node.lowest, node.highest),
                                      std::clamp(second, node.lowest, node.highest));
  children[direction < 0].highest = children[direction > 0].lowest = middle;
}

void Booster::take_histogram(BoostedNode& node) {
  if (free_histograms_.empty()) free_histograms_.emplace_back(table_.bins() * rows_.words());
  node.histogram = std::move(free_histograms_.back());
  free_histograms_.pop_back();
  ++histograms_held_;
}

void Booster::release_histogram(BoostedNode& node) {
  if (node.histogram.empty()) return;
  free_histograms_.push_back(std::exchange(node.histogram, {}));
  --histograms_held_;
}

// Builds the histogram of each smaller sibling, and subtracts it from the parent's to get the larger's.
void Booster::search(Nodes nodes) {
  struct Family {
    BoostedNode* built;
    BoostedNode* rest;  // its sibling, if that holds their parent's histogram
  };
  std::vector<Family> families;
  std::vector<HistogramRequest> requests;
  const auto request = [&](BoostedNode* built, BoostedNode* rest) {
    take_histogram(*built);
    families.push_back({built, rest});
    requests.push_back({number(built), built->histogram.data()});
  };
  if (nodes.size() == 1) request(nodes[0], nullptr);
  for (std::size_t place = 0; place + 1 < nodes.size(); place += 2) {
    BoostedNode *smaller = nodes[place], *larger = nodes[place + 1];
    if (rows_in(*larger) < rows_in(*smaller)) std::swap(smaller, larger);
    larger->histogram = std::exchange(larger->parent->histogram, {});
    if (!may_split(*larger)) continue;
    const bool subtracts = !larger->histogram.empty();
    if (!subtracts) request(larger, nullptr);
    if (subtracts || may_split(*smaller)) request(smaller, subtracts ? larger : nullptr);
  }

  // Each family has two places for its nodes' draws.
  ensure_size(drawn_, 2 * std::ssize(families));
  const auto searched = [&](Index place) {
    BoostedNode* const node = place % 2 ? families[place / 2].rest : families[place / 2].built;
    return node && may_split(*node) ? node : nullptr;
  };
  for (Index place = 0; place < 2 * std::ssize(families); ++place) {
    if (const BoostedNode* node = searched(place)) searches_[0].draw(*node, drawn_[place]);
  }
  // A group's bins are subtracted and swept while they are still in the cache of the thread that built them.
  rows_.build_histograms(requests, [&](Index family, const HistogramLayout::Group& group, int thread) {
    if (BoostedNode* const rest = families[family].rest) {
      const Index begin = group.first_bin * rows_.words(), end = group.last_bin * rows_.words();
      vectorised([=, own = rest->histogram.data(), other = requests[family].histogram] {
        std::transform(own + begin, own + end, other + begin, own + begin, std::minus());
      });
    }
    for (const Index place : {2 * family, 2 * family + 1}) {
      if (BoostedNode* node = searched(place)) searches_[thread].bound(*node, root_, group, drawn_[place]);
    }
  });
  parallel_for(2 * std::ssize(families), nodes.size() > 1 ? rows_.threads() : 1,
               [&](Index place, int thread) {
                 if (BoostedNode* node = searched(place))
                   searches_[thread].choose(*node, root_, drawn_[place]);
               });
  for (BoostedNode* node : nodes) {
    if (node->split.child_count == 0 || (node->parent && histograms_held_ > most_histograms_))
      release_histogram(*node);
  }
}

Route Booster::apply_split(BoostedNode& node) {
  BinSums second;
  std::ranges::transform(node.sums, node.first_sums, second.begin(), std::minus());
  for (const int branch : {0, 1}) {
    // Ties go by the seed, since a node's number depends on the batches.
    const std::uint64_t seed = mix(node.seed, branch);
    nodes_.push_back(
        {{.depth = node.depth + 1, .seed = seed, .tie_rank = static_cast<Index>(seed >> 1), .parent = &node},
         branch ? second : node.first_sums});
    node.children[branch] = &nodes_.back();
  }
  if (!params_.monotonic_cst.empty())
    bound_children(node, newton_step(*node.children[0]), newton_step(*node.children[1]));
  return {number(&node), number(node.children[0]), node.split.feature, std::move(node.branch_of_code)};
}

void Booster::grow() {
  root_ = rows_.start_tree();
  nodes_.clear();
  const Index spare_splits = std::min(params_.max_leaves, most_boosted_leaves - params_.max_leaves);
  nodes_.reserve(2 * (params_.max_leaves + spare_splits));  // so that pointers to them last
  BoostedNode& root = nodes_.emplace_back(BoostedNode{{.seed = mix(mix(seed_, round_), ~0ULL)}, root_.sums});
  if (!may_split(root)) return;

  const std::size_t at_once = 2 * std::max<Index>(1, most_histograms_ / (2 * rows_.histograms_per_request()));
  const auto search_all = [&](Nodes nodes) {
    for (std::size_t first = 0; first < nodes.size(); first += at_once)
      search(nodes.subspan(first, std::min(at_once, nodes.size() - first)));
  };
  const auto apply_splits = [&](Nodes nodes, std::vector<BoostedNode*>& waiting) {
    std::vector<Route> routes;
    for (BoostedNode* node : nodes) {
      routes.push_back(apply_split(*node));
      waiting.insert(waiting.end(), node->children, node->children + 2);
    }
    rows_.route(routes);
  };
  // If the depth alone limits the tree, the order of its splits doesn't matter.
  if (params_.max_depth < 16 && Index{1} << params_.max_depth <= params_.max_leaves) {
    grow_tree(root, DepthFirst{most_rows}, search_all, apply_splits);
  } else {
    const Index most_per_batch = rows_.is_distributed() ? most_rows : rows_.threads();
    grow_tree(root, BestFirst<BoostedNode>(root, params_.max_leaves, most_per_batch, spare_splits),
              search_all, apply_splits);
  }
  for (BoostedNode& node : nodes_) release_histogram(node);
}

// Only upward steps are ever long enough to be clipped, so a rare event's expected total would sink round by
// round. One more Newton step, shared by all nodes, takes up the gradient that the leaves left over.
void Booster::centre(std::span<const Index> leaves, std::span<const double> score_sums, Index score) {
  const Index width = rows_.loss().scores;
  double residual = 0, hessian = 0;
  for (Index place = 0; place < std::ssize(leaves); ++place) {
    double sums[4];  // the hessian, and then the negative gradient
    if (width == 1) {
      root_.format.convert(nodes_[leaves[place]].sums.data(), 1, sums);
    } else {
      sums[0] = score_sums[(2 * place + 1) * width + score];
      sums[1] = score_sums[2 * place * width + score];
    }
    residual += sums[1] - sums[0] * values_[leaves[place] * width + score];
    hessian += sums[0];
  }
  const double shift = bounded(residual / std::max(hessian + params_.l2, 1e-100));
  for (Index node = 0; node < std::ssize(nodes_); ++node) values_[node * width + score] += shift;
}

// Parents come before their children, so each child is drawn toward a value that is already smoothed.
void Booster::smooth_paths() {
  const Index width = rows_.loss().scores;
  for (const BoostedNode& node : std::span(nodes_).subspan(1)) {
    const double rows = static_cast<double>(rows_in(node)), share = rows / (rows + params_.path_smoothing);
    double* const own = &values_[number(&node) * width];
    const double* const above = &values_[number(node.parent) * width];
    for (Index score = 0; score < width; ++score)
      own[score] = above[score] + share * (own[score] - above[score]);
  }
}

void Booster::find_values(const LeafRefit& refit) {
  const Index width = rows_.loss().scores, count = std::ssize(nodes_);
  std::vector<Index> leaves;
  // In the tree's order, since the nodes' numbers depend on the batches, and `centre` adds doubles.
  for_each_node(nodes_[0], nodes_.size(), [&](const BoostedNode& node, const Split&) {
    if (!node.is_split) leaves.push_back(number(&node));
  });
  rows_.finish_tree(leaves);
  values_.assign(count * width, 0);
  std::vector<double> found;
  const bool is_refitted = refit || rows_.loss().refits_leaves();
  if (width > 1 && !is_refitted) found = rows_.sum_scores(leaves);
  if (rows_.loss().refits_leaves()) found = rows_.fit_residuals(leaves);
  if (refit) found = refit(rows_.sampled_leaves(leaves), std::ssize(leaves));
  require(!refit || found.size() == leaves.size(), "each leaf needs one value");
  for (Index place = 0; place < std::ssize(leaves); ++place) {
    double* const value = &values_[leaves[place] * width];
    for (Index score = 0; score < width; ++score)
      value[score] = is_refitted  ? found[place * width + score]
                     : width == 1 ? newton_step(nodes_[leaves[place]])
                                  : newton_step(found[2 * place * width + score],
                                                found[(2 * place + 1) * width + score]);
  }

  for (Index node = count; node-- > 0;) {
    if (!nodes_[node].is_split) continue;
    const Index first = number(nodes_[node].children[0]);
    const double share =
        static_cast<double>(rows_in(nodes_[first])) / static_cast<double>(rows_in(nodes_[node]));
    for (Index score = 0; score < width; ++score)
      values_[node * width + score] =
          share * values_[first * width + score] + (1 - share) * values_[(first + 1) * width + score];
  }
  if (params_.path_smoothing > 0) smooth_paths();
  // The bounds are set again from the final values, which for some losses aren't Newton steps.
  for (Index place = 0; !params_.monotonic_cst.empty() && place < count; ++place) {
    const BoostedNode& node = nodes_[place];
    values_[place] = std::clamp(values_[place], node.lowest, node.highest);
    if (node.is_split)
      bound_children(node, values_[number(node.children[0])], values_[number(node.children[1])]);
  }
  for (Index score = 0; params_.max_step < infinity && !is_refitted && score < width; ++score)
    centre(leaves, found, score);
  for (double& value : values_)
    value = rounded(value * params_.learning_rate, params_.step_bits, params_.step_unit);
}

void Booster::record_tree() {
  const Index width = rows_.loss().scores, count = std::ssize(nodes_);
  for (Index place = count; place-- > 0;) {
    BoostedNode& node = nodes_[place];
    node.gain = node.is_split ? node.gain + node.children[0]->gain + node.children[1]->gain : 0;
  }
  for_each_node(nodes_[0], nodes_.size(), [&](const BoostedNode& node, const Split& split) {
    const Index rows = std::max<Index>(rows_in(node), 1);  // a sample of very few rows may be empty
    trees.append(split, rows, static_cast<double>(rows), node.gain,
                 std::span(values_).subspan(number(&node) * width, width));
  });
  node_counts.push_back(
      static_cast<std::int32_t>(2 * std::ranges::count_if(nodes_, &BoostedNode::is_split) + 1));
}

void Booster::advance(Index rounds, double* losses) {
  const ThreadPool pool(rows_.threads());
  // A failed round, or `add_tree`, leaves the gradient pairs stale and in fixed point.
  if (!std::exchange(is_measured_, false)) rows_.measure({}, round_);
  for (Index round = 0; round < rounds; ++round) {
    grow();
    find_values({});
    record_tree();
    double* const own = losses + losses_per_round * round;
    const double before = rows_.out_of_bag().coming;
    std::ranges::copy(rows_.measure(values_, ++round_), own);
    own[2] = rows_.out_of_bag().past;
    own[3] = before - own[2];
  }
  is_measured_ = true;
}

void Booster::add_tree(const double* gradients, const double* hessians, const LeafRefit& refit) {
  require(!refit || rows_.loss().scores == 1, "leaves can be refitted only with one score");
  is_measured_ = false;
  const ThreadPool pool(rows_.threads());
  rows_.measure({}, round_, {gradients, hessians});
  grow();
  find_values(refit);
  record_tree();
  rows_.add_values(values_, 0, table_.binned().rows);
  ++round_;
}

}  // namespace splitwood
