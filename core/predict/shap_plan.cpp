#include "predict/shap_plan.hpp"

#include "common/parallel.hpp"
#include "predict/shap_table.hpp"

namespace splitwood::shap {
namespace {

// Stands in for 0, so that every factor can be divided by.
constexpr double least_share = 1e-100;
constexpr Index usual_part_edges = 256, usual_section_slots = 256;
constexpr double largest_table = 1 << 19, cached_numbers = 30'000;

// In depth-first order, after one that stands for the root.
struct TreeEdge {
  std::int32_t node = 0, input = 0, branch = 0;
  std::int32_t parent = 0, previous = 0;  // the edge above, and the last one above with the same input
  std::int32_t depth = 0, distinct = 0;   // the edges on its path, and their inputs
  std::int32_t size = 1;                  // itself and the edges below it
  bool ends = false;
  double share = 1, unknown = 1;  // of its parent's weight, and the product of those for its input so far
};

// A part in the making, in terms of the tree's edges.
struct Piece {
  std::int32_t top = 0;                    // the edge to its top node
  std::vector<std::int32_t> chain, edges;  // the last edge on each input down to there, and those below
  double cost = 0;
  bool has_table = false;
};

// Long paths share a few rules, since each takes a while to find.
Index points_for(Index distinct) {
  const Index points = (distinct + 1) / 2;
  return points <= 16 ? points : (points + 15) / 16 * 16;
}

// The costs are about the processor's cycles.
double cost_of_integrating(const Part& part, Index edges) {
  return static_cast<double>(edges * part.points) * (1.3 + 0.6 * static_cast<double>(part.outputs.size()));
}

double cost_with_table(const Part& part, const Patterns& patterns, double rows) {
  const double size = patterns.size() * static_cast<double>(Table::stride(part));
  if (patterns.size() > Patterns::most || size > largest_table) return infinity;
  const double edges = static_cast<double>(part.edges.size()), cells = static_cast<double>(part.cells());
  const double points = static_cast<double>(part.points);
  const double inner = 3 * (cost_of_integrating(part, std::ssize(part.edges) - part.outer) + cells * points);
  const double filling = 8000 + (patterns.inner_size() + lanes) * inner + size * (1.5 + 0.45 * points);
  const double per_cell = 0.45 + 0.5 * size / (size + cached_numbers);  // a large table misses the cache
  return filling + rows * (1.5 + 0.06 * edges + cells * per_cell);
}

class Planner {
 public:
  Planner(const ValuedTree& tree, Index width, Index rows)
      : tree_(tree),
        predictor_(*tree.predictor),
        width_(width),
        rows_(static_cast<double>(rows)),
        last_(predictor_.features().size()),
        columns_(last_.size(), -1),
        is_used_(width) {
    plan_.expected.resize(width);
    list_edges();
    places_.resize(edges_.size());
    first_slots_.resize(edges_.size());
  }

  Plan plan() && {
    if (edges_.size() == 1) return std::move(plan_);
    std::vector<Piece> pieces = cut(false);
    if (rows_ >= fewest_rows_for_tables) {
      std::vector<Piece> with_tables = cut(true);
      if (total_cost(with_tables) < total_cost(pieces)) pieces = std::move(with_tables);
    }
    for (const Piece& piece : pieces) add_to_section(piece);
    return std::move(plan_);
  }

 private:
  void list_edges() {
    const auto& weights = tree_.weights;
    std::vector<std::pair<TreeEdge, double>> waiting{{{.ends = predictor_.children(0) == 0}, 1}};
    edges_.reserve(predictor_.nodes());
    for (std::int32_t open = 0; !waiting.empty();) {
      const auto [edge, reach] = waiting.back();
      waiting.pop_back();
      for (; open != edge.parent; open = edges_[open].parent)
        last_[edges_[open].input] = edges_[open].previous;
      const auto place = static_cast<std::int32_t>(edges_.size());
      edges_.push_back(edge);
      for (Index k = 0; edge.ends && k < width_; ++k) plan_.expected[k] += reach * values_at(place)[k];
      if (edge.ends) continue;

      if (place > 0) last_[edge.input] = open = place;
      const Index first = predictor_.first_child(edge.node), count = predictor_.children(edge.node);
      const double total = std::accumulate(&weights[first], &weights[first] + count, 0.0);
      TreeEdge next{.input = static_cast<std::int32_t>(predictor_.input(edge.node)), .parent = place};
      next.previous = last_[next.input];
      next.depth = edge.depth + 1;
      next.distinct = edge.distinct + (next.previous == 0);
      for (next.branch = branches_at(edge.node); next.branch-- > 0;) {
        const bool stops = next.branch == count;
        next.node = stops ? edge.node : static_cast<std::int32_t>(first + next.branch);
        next.ends = stops || predictor_.children(next.node) == 0;
        next.share = stops ? 0 : weights[next.node] / total;
        next.unknown = std::max(edges_[next.previous].unknown * next.share, least_share);
        waiting.emplace_back(next, reach * next.share);
      }
    }
    for (Index place = std::ssize(edges_) - 1; place > 0; --place)
      edges_[edges_[place].parent].size += edges_[place].size;
  }

  std::int32_t branches_at(Index node) const {
    return static_cast<std::int32_t>(predictor_.children(node) + predictor_.stops());
  }
  const double* values_at(Index edge) const { return &tree_.values[edges_[edge].node * width_]; }
  // A part pays for its chain, so it may be as large as several.
  Index most_edges(Index top) const { return usual_part_edges + 4 * Index{edges_[top].distinct}; }

  // Works up from the leaves. Each node on the path has one piece that may yet be joined to its neighbours.
  std::vector<Piece> cut(bool with_tables) {
    std::vector<Piece> finished, open(1);
    std::vector<std::int32_t> chain;
    const auto offer = [&](std::int32_t top, Piece piece) {
      checkpoint();
      Piece& own = open.back();
      if (own.edges.empty()) return void(own = std::move(piece));
      Piece both{top, chain, {}};
      const Index between = edges_[own.top].depth + edges_[piece.top].depth - 2 * edges_[top].depth;
      if (between + std::ssize(own.edges) + std::ssize(piece.edges) <= most_edges(top)) {
        append(own, both);
        append(piece, both);
        if (with_tables) price(both, true);
        if (both.cost <= own.cost + piece.cost) return void(own = std::move(both));
      }
      if (is_fuller(own, piece)) std::swap(own, piece);
      finished.push_back(std::move(piece));
    };
    const auto replace = [&](std::int32_t from, std::int32_t to) { *std::ranges::find(chain, from) = to; };
    for (std::int32_t place = 1, top = 0;;) {
      while (top != 0 && place == top + edges_[top].size) {
        edges_[top].previous ? replace(top, edges_[top].previous) : chain.pop_back();
        Piece piece = std::move(open.back());
        open.pop_back();
        top = edges_[top].parent;
        offer(top, std::move(piece));
      }
      if (place == std::ssize(edges_)) break;
      const TreeEdge& edge = edges_[place];
      if (edge.size <= (with_tables ? 1 : most_edges(top))) {
        Piece piece{top, chain, std::vector<std::int32_t>(edge.size)};
        std::iota(piece.edges.begin(), piece.edges.end(), place);
        if (with_tables) price(piece, true);
        offer(top, std::move(piece));
        place += edge.size;
      } else {
        edge.previous ? replace(edge.previous, place) : chain.push_back(place);
        open.emplace_back();
        top = place++;
      }
    }
    finished.push_back(std::move(open.back()));
    return finished;
  }

  // Without a table, a piece loses nothing by growing.
  static bool is_fuller(const Piece& one, const Piece& other) {
    if (one.has_table != other.has_table) return one.has_table;
    return one.has_table ? one.cost > other.cost : one.edges.size() > other.edges.size();
  }

  void append(const Piece& piece, Piece& whole) const {
    const Index begin = std::ssize(whole.edges);
    for (std::int32_t edge = piece.top; edge != whole.top; edge = edges_[edge].parent)
      whole.edges.push_back(edge);
    std::reverse(whole.edges.begin() + begin, whole.edges.end());
    whole.edges.insert(whole.edges.end(), piece.edges.begin(), piece.edges.end());
  }

  void price(Piece& piece, bool with_table) {
    lay_out(piece, trial_);
    piece.cost = rows_ * cost_of_integrating(trial_, std::ssize(trial_.edges));
    if (!with_table) return;
    patterns_.count(trial_);
    const double cost = cost_with_table(trial_, patterns_, rows_);
    piece.has_table = cost < piece.cost;
    piece.cost = std::min(cost, piece.cost);
  }

  double total_cost(std::vector<Piece>& pieces) {
    double total = 0;
    for (Piece& piece : pieces) {
      if (piece.cost == 0) price(piece, false);
      total += piece.cost;
    }
    return total;
  }

  // Describes all of the part but its values. For now, its sources are the tree's edges.
  void lay_out(const Piece& piece, Part& part) {
    constexpr std::int32_t tested_again = -2;
    part.edges.assign(1, {});
    part.edges.reserve(1 + piece.chain.size() + piece.edges.size());
    part.columns.clear();
    const auto add = [&](std::int32_t source, std::int32_t parent, std::int32_t previous,
                         std::int32_t branches) {
      const TreeEdge& edge = edges_[source];
      if (columns_[edge.input] < 0) {
        columns_[edge.input] = static_cast<std::int32_t>(part.columns.size());
        part.columns.push_back(edge.input);
      }
      places_[source] = static_cast<std::int32_t>(part.edges.size());
      part.edges.push_back({source, columns_[edge.input], parent, previous, part.edges[parent].depth + 1,
                            branches, -1, edge.unknown});
    };
    for (const std::int32_t source : piece.edges) columns_[edges_[source].input] = tested_again;
    std::int32_t chained = 0;
    for (const bool is_outer : {true, false}) {
      for (const std::int32_t source : piece.chain) {
        if (columns_[edges_[source].input] == (is_outer ? -1 : tested_again)) add(source, chained++, 0, 2);
      }
      if (is_outer) part.outer = chained;
    }
    std::int32_t leaves = 0, distinct = 0;
    for (const std::int32_t source : piece.edges) {
      const TreeEdge& edge = edges_[source];
      add(source, edge.parent == piece.top ? chained : places_[edge.parent], places_[edge.previous],
          branches_at(edges_[edge.parent].node));
      if (!edge.ends) continue;
      part.edges.back().leaf = leaves++;
      distinct = std::max(distinct, edge.distinct);
      for (Index k = 0; k < width_; ++k) is_used_[k] |= values_at(source)[k] != 0;
    }
    for (const std::int32_t input : part.columns) columns_[input] = -1;
    part.outputs.clear();
    for (std::int32_t k = 0; k < width_; ++k) {
      if (std::exchange(is_used_[k], 0)) part.outputs.push_back(k);
    }
    part.depth = std::ranges::max(part.edges, {}, &Part::Edge::depth).depth;
    part.points = points_for(distinct);
  }

  void add_to_section(const Piece& piece) {
    Part part;
    lay_out(piece, part);
    if (part.outputs.empty()) return;
    auto& sections = plan_.sections;
    const bool starts = sections.empty() || std::ssize(sections.back().shares) > most_slots_ ||
                        sections.back().table_size > static_cast<Index>(largest_table);
    if (starts) {
      for (const std::int32_t edge : std::exchange(slotted_, {})) first_slots_[edge] = 0;
      sections.push_back({{}, {1}, {}});
    }
    for (Part::Edge& edge : part.edges) {
      for (Index k = 0; edge.leaf >= 0 && k < std::ssize(part.outputs); ++k)
        part.values.push_back(values_at(edge.source)[part.outputs[k]]);
      edge.source = slot_of(edge.source);
    }
    // Each section repeats the splits above it, which mustn't be most of its work.
    if (starts) most_slots_ = 2 * std::ssize(sections.back().shares) + usual_section_slots;
    if ((part.has_table = piece.has_table)) {
      patterns_.count(part);
      sections.back().table_size += static_cast<Index>(patterns_.size()) * Table::stride(part);
    }
    sections.back().parts.push_back(std::move(part));
  }

  // Adds the edge's split to the last section if need be, after the earlier ones on its input.
  std::int32_t slot_of(std::int32_t place) {
    const auto slot = [&](Index edge) {
      return edge ? first_slots_[edges_[edge].parent] + edges_[edge].branch : 0;
    };
    Section& section = plan_.sections.back();
    for (std::int32_t edge = place; edge && !first_slots_[edges_[edge].parent]; edge = edges_[edge].previous)
      unslotted_.push_back(edge);
    for (; !unslotted_.empty(); unslotted_.pop_back()) {
      const TreeEdge& edge = edges_[unslotted_.back()];
      const TreeEdge& above = edges_[edge.parent];
      first_slots_[edge.parent] = static_cast<std::int32_t>(section.shares.size());
      slotted_.push_back(edge.parent);
      section.splits.push_back(
          {above.node, slot(edge.previous), first_slots_[edge.parent], branches_at(above.node)});
      for (Index child = edge.parent + 1; child < edge.parent + above.size; child += edges_[child].size)
        section.shares.push_back(edges_[child].share);
    }
    return slot(place);
  }

  const ValuedTree& tree_;
  const TreePredictor& predictor_;
  const Index width_;
  const double rows_;
  std::vector<TreeEdge> edges_;
  Plan plan_;
  Index most_slots_ = 0;
  // Scratch space: by input, by output and by edge.
  std::vector<std::int32_t> last_, columns_;
  std::vector<std::uint8_t> is_used_;
  std::vector<std::int32_t> places_, first_slots_;
  std::vector<std::int32_t> slotted_, unslotted_;
  Part trial_;
  Patterns patterns_;
};

}  // namespace

Plan plan_tree(const ValuedTree& tree, Index width, Index rows) { return Planner(tree, width, rows).plan(); }

}  // namespace splitwood::shap
