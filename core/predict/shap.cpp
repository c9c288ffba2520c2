#include "predict/shap.hpp"

#include "common/parallel.hpp"
#include "common/simd.hpp"

namespace splitwood {
namespace {

constexpr Index lanes = 16, blocks_per_task = 8;
// Stands in for 0, so that every factor can be divided by.
constexpr double least_share = 1e-100;

using Lanes = std::array<double, lanes>;  // a number for each of a block's rows

}  // namespace

TreeExplainer::TreeExplainer(const TreePredictor& predictor, std::span<const double> weights,
                             std::span<const double> values, Index width)
    : predictor_(predictor), values_(values), width_(width) {
  require(width > 0 && std::ssize(weights) == predictor.nodes() &&
              std::ssize(values) == predictor.nodes() * width,
          "each node needs a weight and values");
  expected_.resize(width);
  struct PendingEdge {
    Edge edge;
    Index distinct;
    double reach;
  };
  std::vector<PendingEdge> waiting{{{0, -1, 0, 0, 0, predictor.children(0) == 0, 1, 1}, 0, 1}};
  std::vector<Edge> path;
  std::vector<Index> last_depth(predictor.features().size());
  while (!waiting.empty()) {
    const auto [edge, distinct, reach] = waiting.back();
    waiting.pop_back();
    for (; std::ssize(path) > edge.depth; path.pop_back())
      last_depth[path.back().input] = path.back().previous;
    path.push_back(edge);
    if (edge.depth > 0) {
      edges_.push_back(edge);
      last_depth[edge.input] = edge.depth;
    }
    deepest_ = std::max(deepest_, edge.depth);
    longest_path_ = std::max(longest_path_, distinct);
    for (Index k = 0; edge.ends && k < width; ++k) expected_[k] += reach * values[edge.node * width + k];
    if (edge.ends) continue;

    const Index first = predictor.first_child(edge.node), count = predictor.children(edge.node);
    const Index input = predictor.input(edge.node), previous = last_depth[input];
    const double total = std::accumulate(&weights[first], &weights[first] + count, 0.0);
    const auto push = [&, above = edge, so_far = distinct, arrived = reach](Index node, Index branch,
                                                                            bool ends, double share) {
      const double unknown = std::max(path[previous].unknown * share, least_share);
      waiting.push_back(
          {{node, input, above.depth + 1, previous, static_cast<std::int32_t>(branch), ends, share, unknown},
           so_far + (previous == 0),
           arrived * share});
    };
    if (predictor.stops()) push(edge.node, not_seen, true, 0);
    for (Index child = first + count; child-- > first;)
      push(child, child - first, predictor.children(child) == 0, weights[child] / total);
  }
}

// Explains a few rows side by side, a vector lane each. Its arrays are by depth on the path, then by point.
class TreeExplainer::RowBlock {
 public:
  RowBlock(const TreeExplainer& tree, std::span<const double> points, std::span<const double> point_weights)
      : tree_(tree),
        points_(points),
        point_weights_(point_weights),
        count_(std::ssize(points)),
        inputs_(tree.predictor_.features().size()),
        results_(inputs_.size() * tree.width_),
        known_(tree.deepest_ + 1),
        branches_(known_.size()),
        inverses_(known_.size() * count_),
        products_(inverses_.size()),
        below_(inverses_.size() * tree.width_),
        path_(known_.size()) {
    known_[0].fill(1);
    std::fill_n(inverses_.begin(), count_, known_[0]);
    std::fill_n(products_.begin(), count_, known_[0]);
  }

  void explain(std::span<const Column> columns, Index begin, Index size, Index table_columns, double* sums) {
    for (Index input = 0; input < std::ssize(columns); ++input)
      columns[input].read(begin, size, inputs_[input].data());
    std::ranges::fill(results_, Lanes{});
    vectorised([&] {
      Index depth = 0;
      choose_branches(0, 0);
      for (const Edge& edge : tree_.edges_) {
        while (depth >= edge.depth) leave(*path_[depth--]);
        enter(*(path_[++depth] = &edge));
      }
      while (depth > 0) leave(*path_[depth--]);
    });
    const Index width = tree_.width_;
    for (Index row = 0; row < size; ++row) {
      for (Index input = 0; input < std::ssize(columns); ++input) {
        double* const own =
            sums + ((begin + row) * table_columns + tree_.predictor_.features()[input]) * width;
        for (Index k = 0; k < width; ++k) own[k] += results_[input * width + k][row];
      }
    }
  }

 private:
  void choose_branches(Index node, Index depth) {
    for (Index row = 0; row < lanes; ++row)
      branches_[depth][row] =
          tree_.predictor_.branch_at(node, [&](Index input) { return inputs_[input][row]; });
  }

  void enter(const Edge& edge) {
    const Index depth = edge.depth, width = tree_.width_;
    const Lanes branches = branches_[depth - 1], before = known_[edge.previous];
    const double own = edge.branch, share = edge.share, unknown = edge.unknown;
    Lanes known;
    for (Index row = 0; row < lanes; ++row)
      known[row] = before[row] * (branches[row] == own ? 1 : branches[row] == shared ? share : 0);
    known_[depth] = known;
    for (Index point = 0; point < count_; ++point) {
      const Lanes above = products_[(depth - 1) * count_ + point],
                  undo = inverses_[edge.previous * count_ + point];
      const double t = points_[point];
      Lanes inverse, product;
      for (Index row = 0; row < lanes; ++row) {
        const double factor = unknown * (1 - t) + known[row] * t;
        inverse[row] = 1 / factor;
        product[row] = above[row] * undo[row] * factor;
      }
      inverses_[depth * count_ + point] = inverse;
      products_[depth * count_ + point] = product;
      for (Index k = 0; k < width; ++k) {
        const double value = edge.ends ? tree_.values_[edge.node * width + k] : 0;
        Lanes& below = below_[(depth * count_ + point) * width + k];
        for (Index row = 0; row < lanes; ++row) below[row] = value * product[row];
      }
    }
    if (!edge.ends) choose_branches(edge.node, depth);
  }

  // Credits the edge's column for the leaves below, in place of what the last edge on that column gave it.
  void leave(const Edge& edge) {
    const Index depth = edge.depth, width = tree_.width_;
    const Lanes known = known_[depth], before = known_[edge.previous];
    const double unknown = edge.unknown, unknown_before = edge.previous ? path_[edge.previous]->unknown : 1;
    for (Index point = 0; point < count_; ++point) {
      const Lanes inverse = inverses_[depth * count_ + point],
                  undo = inverses_[edge.previous * count_ + point];
      const double weight = point_weights_[point];
      Lanes credit;
      for (Index row = 0; row < lanes; ++row)
        credit[row] =
            weight * ((known[row] - unknown) * inverse[row] - (before[row] - unknown_before) * undo[row]);
      for (Index k = 0; k < width; ++k) {
        const Lanes below = below_[(depth * count_ + point) * width + k];
        Lanes& result = results_[edge.input * width + k];
        for (Index row = 0; row < lanes; ++row) result[row] += credit[row] * below[row];
        Lanes& parent = below_[((depth - 1) * count_ + point) * width + k];
        for (Index row = 0; row < lanes; ++row) parent[row] += below[row];
      }
    }
  }

  const TreeExplainer& tree_;
  std::span<const double> points_, point_weights_;
  Index count_;
  std::vector<Lanes> inputs_, results_, known_, branches_;
  std::vector<Lanes> inverses_, products_;  // of the edge's factor; of each column's latest
  std::vector<Lanes> below_;                // the sum over the leaves below of value x product
  std::vector<const Edge*> path_;
};

void TreeExplainer::add_values(std::span<const Column> columns, Index rows, std::span<const double> points,
                               std::span<const double> point_weights, int threads, Index table_columns,
                               double* sums) const {
  const auto& features = predictor_.features();
  require(columns.size() == features.size() && (features.empty() || features.back() < table_columns),
          "the tree needs exactly the columns that it tests");
  require(points.size() == point_weights.size() && 2 * std::ssize(points) >= longest_path_, "too few points");
  if (edges_.empty()) return;
  const Index task_rows = lanes * blocks_per_task;
  const int thread_count = threads_for(rows * std::ssize(edges_) * 4, threads);
  parallel_for((rows + task_rows - 1) / task_rows, thread_count, [&](Index task, int) {
    RowBlock block(*this, points, point_weights);
    for (Index begin = task * task_rows; begin < std::min(rows, (task + 1) * task_rows); begin += lanes)
      block.explain(columns, begin, std::min(lanes, rows - begin), table_columns, sums);
  });
}

}  // namespace splitwood
