#include "predict/shap_integral.hpp"

#include "common/simd.hpp"

namespace splitwood::shap {
namespace {

// All are found before any is stored, so that the compiler needn't fear that a store changes an input.
void set(Lanes& target, auto value_of) {
  Lanes found;
  for (Index row = 0; row < lanes; ++row) found[row] = value_of(row);
  for (Index row = 0; row < lanes; ++row) target[row] = found[row];
}

void fill(Lanes* first, Index count, double value) {
  for (Index place = 0; place < count; ++place) set(first[place], [=](Index) { return value; });
}

}  // namespace

class Integrator::Pass {
 public:
  Pass(Integrator& space, const Part& part, const Lanes* known, std::span<const Point> points)
      : edges_(part.edges.data()),
        leaf_values_(part.values.data()),
        known_(known),
        points_(points.data()),
        count_(std::ssize(points)),
        width_(std::ssize(part.outputs)),
        values_(space.values_.data()),
        inverses_(space.inverses_.data()),
        products_(space.products_.data()),
        below_(space.below_.data()) {}

  void run(Index top, Index end) {
    fill(inverses_, count_, 1);
    fill(products_ + top * count_, count_, 1);
    fill(below_ + top * count_ * width_, count_ * width_, 0);
    Index open = top;
    for (Index place = top + 1; place < end; ++place) {
      for (; open != edges_[place].parent; open = edges_[open].parent) leave(open);
      if (edges_[place].leaf >= 0) {
        visit_leaf(place);
      } else {
        enter(open = place);
      }
    }
    for (; open != top; open = edges_[open].parent) leave(open);
  }

 private:
  void enter(Index place) {
    const Part::Edge edge = edges_[place];
    const Lanes& known = known_[place];
    const Index own = edge.depth * count_, earlier = edges_[edge.previous].depth * count_;
    for (Index point = 0; point < count_; ++point) {
      const Lanes &above = products_[own - count_ + point], &undo = inverses_[earlier + point];
      const double t = points_[point].t;
      Lanes factors;
      set(factors, [&](Index row) { return factor(known[row], edge.unknown, t); });
      set(products_[own + point], [&](Index row) { return above[row] * undo[row] * factors[row]; });
      set(inverses_[own + point], [&](Index row) { return 1 / factors[row]; });
    }
    fill(below_ + own * width_, count_ * width_, 0);
  }

  // Credits the edge's column for the leaves below, in place of what the last edge on that column gave it.
  void leave(Index place) {
    const Part::Edge edge = edges_[place];
    const Index own = edge.depth * count_, earlier = edges_[edge.previous].depth * count_;
    const Lanes gain = gain_at(place), earlier_gain = gain_at(edge.previous);
    for (Index point = 0; point < count_; ++point) {
      const Lanes &inverse = inverses_[own + point], &undo = inverses_[earlier + point];
      const double weight = points_[point].weight;
      Lanes credit;
      set(credit,
          [&](Index row) { return weight * (gain[row] * inverse[row] - earlier_gain[row] * undo[row]); });
      for (Index k = 0; k < width_; ++k) {
        const Lanes& below = below_[(own + point) * width_ + k];
        Lanes &value = values_[edge.column * width_ + k],
              &parent = below_[(own - count_ + point) * width_ + k];
        set(value, [&](Index row) { return value[row] + credit[row] * below[row]; });
        set(parent, [&](Index row) { return parent[row] + below[row]; });
      }
    }
  }

  // Does the work of `enter` and `leave`. With nothing below, it needs no division, and one credit will do.
  void visit_leaf(Index place) {
    const Part::Edge edge = edges_[place];
    const Lanes& known = known_[place];
    const Index own = edge.depth * count_, earlier = edges_[edge.previous].depth * count_;
    const double* const leaf = leaf_values_ + edge.leaf * width_;
    Lanes credit{}, earlier_credit{};
    for (Index point = 0; point < count_; ++point) {
      const Lanes &above = products_[own - count_ + point], &undo = inverses_[earlier + point];
      const double t = points_[point].t, weight = points_[point].weight;
      Lanes others, product;
      set(others, [&](Index row) { return above[row] * undo[row]; });
      set(product, [&](Index row) { return others[row] * factor(known[row], edge.unknown, t); });
      set(credit, [&](Index row) { return credit[row] + weight * others[row]; });
      set(earlier_credit, [&](Index row) { return earlier_credit[row] + weight * product[row] * undo[row]; });
      add_times(leaf, product, below_ + (own - count_ + point) * width_);
    }
    const Lanes gain = gain_at(place), earlier_gain = gain_at(edge.previous);
    set(credit, [&](Index row) { return gain[row] * credit[row] - earlier_gain[row] * earlier_credit[row]; });
    add_times(leaf, credit, values_ + edge.column * width_);
  }

  void add_times(const double* leaf, const Lanes& amounts, Lanes* sums) const {
    for (Index k = 0; k < width_; ++k) {
      if (const double value = leaf[k]; value != 0)
        set(sums[k], [&](Index row) { return sums[k][row] + value * amounts[row]; });
    }
  }

  Lanes gain_at(Index place) const {
    Lanes gain;
    set(gain, [&](Index row) { return known_[place][row] - edges_[place].unknown; });
    return gain;
  }

  const Part::Edge* const edges_;
  const double* const leaf_values_;
  const Lanes* const known_;
  const Point* const points_;
  const Index count_, width_;
  Lanes *const values_, *const inverses_, *const products_, *const below_;
};

void Integrator::integrate(const Part& part, Index skipped, const Lanes* known,
                           std::span<const Point> points) {
  const Index count = std::ssize(points), width = std::ssize(part.outputs);
  const Index depths = part.depth + 1;
  ensure_size(values_, part.cells());
  ensure_size(inverses_, depths * count);
  ensure_size(products_, depths * count);
  ensure_size(below_, depths * count * width);
  top_ = skipped * count * width;
  vectorised([&] {
    fill(values_.data(), part.cells(), 0);
    Pass(*this, part, known, points).run(skipped, std::ssize(part.edges));
  });
}

}  // namespace splitwood::shap
