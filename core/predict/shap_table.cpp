#include "predict/shap_table.hpp"

#include "common/simd.hpp"

#ifdef SPLITWOOD_X86
#include <immintrin.h>
#endif

namespace splitwood::shap {
namespace {

#ifdef SPLITWOOD_X86
// Entries are by row and sums by cell, so this transposes two cells of four rows at a time.
[[gnu::target("avx2")]] void add_entries_avx2(const double* entries, Index stride, const ByRow<Mask>& numbers,
                                              Index cells, const std::int32_t* places, ByRow<double>* sums) {
  constexpr Index together = 8;
  for (Index row = 0; row < block_rows; row += together) {
    const double* own[together];
    for (Index next = 0; next < together; ++next) own[next] = entries + numbers[row + next] * stride;
    for (Index cell = 0; cell < cells; cell += 2) {
      double *const first = &sums[places[cell]][row], *const second = &sums[places[cell + 1]][row];
      for (Index four = 0; four < together; four += 4) {
        const __m256d even = _mm256_loadu2_m128d(own[four + 2] + cell, own[four] + cell);
        const __m256d odd = _mm256_loadu2_m128d(own[four + 3] + cell, own[four + 1] + cell);
        _mm256_store_pd(first + four, _mm256_load_pd(first + four) + _mm256_unpacklo_pd(even, odd));
        _mm256_store_pd(second + four, _mm256_load_pd(second + four) + _mm256_unpackhi_pd(even, odd));
      }
    }
  }
}
#endif

void add_entries(const double* entries, Index stride, const ByRow<Mask>& numbers, Index cells,
                 const std::int32_t* places, ByRow<double>* sums) {
#ifdef SPLITWOOD_X86
  if (vector_bits() >= 256) return add_entries_avx2(entries, stride, numbers, cells, places, sums);
#endif
  for (Index cell = 0; cell < cells; ++cell) {
    ByRow<double>& own = sums[places[cell]];
    for (Index row = 0; row < block_rows; ++row) own[row] += entries[numbers[row] * stride + cell];
  }
}

// Returns what each outer edge multiplies the cells by: by edge, whether it is taken, point and cell.
std::vector<double> outer_factors(const Part& part, std::span<const Point> points) {
  const Index stride = Table::stride(part), width = std::ssize(part.outputs);
  std::vector<double> factors;
  for (Index column = 0; column < part.outer; ++column) {
    const double unknown = part.edges[column + 1].unknown;
    for (const double known : {0.0, 1.0}) {
      for (const Point point : points) {
        const auto own = factors.insert(factors.end(), stride, factor(known, unknown, point.t));
        std::fill_n(own + column * width, width, (known - unknown) * point.weight);
      }
    }
  }
  return factors;
}

}  // namespace

void Patterns::count(const Part& part) {
  edges_.assign(part.edges.size(), {});
  // Backwards, so that all that is nested in an edge is counted before it.
  for (Index place = std::ssize(edges_) - 1; place > 0; --place) {
    const Part::Edge& edge = part.edges[place];
    Edge &own = edges_[place], &split = edges_[edge.parent];
    own.first = split.radix;
    split.radix += own.patterns;
    ++split.branches;
    if (place > edge.parent + 1) continue;
    split.lacks_branch = split.branches < edge.branches;
    split.radix += split.lacks_branch;
    split.unit = edges_[edge.previous].patterns;
    edges_[edge.previous].patterns *= split.radix;
    if (place == part.outer + 1) inner_size_ = size();
  }
}

std::vector<Mask> Patterns::addends(const Part& part) const {
  std::vector<Mask> found(edges_.size());
  std::vector<double> units(edges_.size(), 1);
  for (Index place = 1; place < std::ssize(edges_); ++place) {
    const Part::Edge& edge = part.edges[place];
    const Edge& split = edges_[edge.parent];
    units[place] = units[edge.previous] * split.unit;
    found[place] = static_cast<Mask>(units[place] * (edges_[place].first + split.lacks_branch));
  }
  return found;
}

void Patterns::spell(const Part& part, Index first, Lanes* known) const {
  // At first each edge has the number of the pattern nested in it, or -1 if it isn't taken.
  for (Index lane = 0; lane < lanes; ++lane) known[0][lane] = static_cast<double>(first + lane);
  const auto quotient = [](double number, double by) -> double {
    return static_cast<std::int32_t>(number / by);
  };
  for (Index place = part.outer + 1; place < std::ssize(edges_); ++place) {
    const Edge own = edges_[place], split = edges_[part.edges[place].parent];
    const Lanes around = known[part.edges[place].previous];
    for (Index lane = 0; lane < lanes; ++lane) {
      const double digits = quotient(around[lane], split.unit);
      const double nested =
          digits - quotient(digits, split.radix) * split.radix - (own.first + split.lacks_branch);
      known[place][lane] = (around[lane] >= 0) & (nested >= 0) & (nested < own.patterns) ? nested : -1;
    }
  }
  for (Index place = 0; place < std::ssize(edges_); ++place) {
    for (double& number : known[place]) number = number >= 0 ? 1 : 0;
  }
}

Table::Table(const Part& part) : part_(&part) {
  patterns_.count(part);
  addends_ = patterns_.addends(part);
}

// At each point, a cell is an inner pattern's number times a factor for each outer edge. So only the inner
// patterns are passed through the tree.
void Table::fill(std::span<const Point> points, double* space) {
  entries_ = space;
  const Part& part = *part_;
  const Index count = std::ssize(points), step = stride(part), width = std::ssize(part.outputs);
  const Index inner_size = static_cast<Index>(patterns_.inner_size());
  const std::vector<double> factors = outer_factors(part, points);
  std::vector<double> inner(lanes * count * step), products((part.outer + 1) * count * step, 1);
  std::vector<Lanes> known(part.edges.size());
  Integrator integrator;
  for (Index first = 0; first < inner_size; first += lanes) {
    const Index size = std::min(lanes, inner_size - first);
    vectorised([&] { patterns_.spell(part, first, known.data()); });
    for (Index point = 0; point < count; ++point) {
      integrator.integrate(part, part.outer, known.data(), points.subspan(point, 1));
      for (Index column = 0, cell = 0; column < std::ssize(part.columns); ++column) {
        for (Index k = 0; k < width; ++k, ++cell) {
          const Lanes& found = column < part.outer ? integrator.totals()[k] : integrator.values()[cell];
          for (Index lane = 0; lane < size; ++lane) inner[(lane * count + point) * step + cell] = found[lane];
        }
      }
    }
    vectorised([&] { fill_entries(first, size, inner.data(), factors.data(), count, products.data()); });
  }
}

// Fills `count` inner patterns under every outer one. `products` holds the factors of the first 0, 1...
// edges.
void Table::fill_entries(Index first, Index count, const double* inner, const double* factors, Index points,
                         double* products) {
  const Index outer = part_->outer, step = stride(*part_), length = points * step;
  const Index inner_size = static_cast<Index>(patterns_.inner_size());
  const double* const product = products + outer * length;
  for (std::uint32_t bits = 0; bits < 1U << outer; ++bits) {
    for (Index edge = bits ? outer - 1 - std::countr_zero(bits) : 0; edge < outer; ++edge) {
      const double* const own = factors + (2 * edge + (bits >> (outer - 1 - edge) & 1)) * length;
      double* const above = products + edge * length;
      for (Index place = 0; place < length; ++place) above[length + place] = above[place] * own[place];
    }
    for (Index lane = 0; lane < count; ++lane) {
      double* const entry = entries_ + (bits * inner_size + first + lane) * step;
      for (Index cell = 0; cell < step; cell += 4) {
        std::array<double, 4> sum{};
        for (Index place = cell; place < length; place += step) {
          for (Index next = 0; next < 4; ++next)
            sum[next] += product[place + next] * inner[lane * length + place + next];
        }
        for (Index next = 0; next < 4; ++next) entry[cell + next] = sum[next];
      }
    }
  }
}

void Table::add_values(const ByRow<Mask>* masks, const std::int32_t* places, ByRow<double>* sums) const {
  const ByRow<Mask> numbers = vectorised([&] {
    ByRow<Mask> found{};
    for (Index edge = 1; edge < std::ssize(addends_); ++edge) {
      const Mask addend = addends_[edge];
      if (addend == 0) continue;
      const Mask* const taken = masks[part_->edges[edge].source].data();
      for (Index row = 0; row < block_rows; ++row) found[row] += taken[row] & addend;
    }
    return found;
  });
  add_entries(entries_, stride(*part_), numbers, part_->cells(), places, sums);
}

}  // namespace splitwood::shap
