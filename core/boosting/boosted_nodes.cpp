// The half of BoostedRows that works node by node: routing, histograms and the leaves' sums.
#include "boosting/boosted_rows.hpp"
#include "common/parallel.hpp"
#include "common/simd.hpp"

namespace splitwood {
namespace {

// Dividing a node by rows must save more than it costs to clear and merge the further histograms.
constexpr Index updates_per_bin = 60;
constexpr Index most_rows_joined = 8192;

}  // namespace

void BoostedRows::route(std::span<const Route> routes) {
  parallel_for(partitions(), threads_, [&](Index partition, int thread) {
    for (const Route& route : routes)
      partitions_[partition].route(table_.binned(), route, buffers_[thread].routing);
  });
}

// Overwrites the group's bins with the sums of the node's rows in every `step`th partition from `first`.
void BoostedRows::build_group(const HistogramLayout::Group& group, Index node, Index first, Index step,
                              Fixed* histogram, BlockBuffers& buffers) const {
  std::fill(histogram + group.first_bin * words(), histogram + group.last_bin * words(), 0);
  const auto add = [&](std::span<const std::int32_t> rows) {
    if (!rows.empty()) table_.add_rows(group, rows, pairs_.data(), words(), buffers.tile, histogram);
  };
  // Short lists are joined, so that their rows can be fetched ahead.
  buffers.joined.clear();
  for (Index partition = first; partition < partitions(); partition += step) {
    const auto rows = partitions_[partition].sampled(node);
    if (std::ssize(rows) > most_rows_joined) {
      add(rows);
    } else {
      buffers.joined.insert(buffers.joined.end(), rows.begin(), rows.end());
    }
  }
  add(buffers.joined);
}

// Threads divide a small node by columns, so that its bins stay in their own caches. They divide a large one
// by rows, so that each row is fetched once: every share but the first gets a spare histogram, to be
// added in.
void BoostedRows::build_histograms(std::span<const HistogramRequest> requests, const UseGroup& use) {
  using Group = HistogramLayout::Group;
  const Index size = table_.bins() * words(), count = std::ssize(requests), others = shares() - 1;
  std::vector<Index> large, first_spare(count, -1);
  for (Index place = 0; others > 0 && place < count; ++place) {
    Index rows = 0;
    for (const RowPartition& partition : partitions_)
      rows += std::ssize(partition.sampled(requests[place].node));
    if (rows * table_.bins_per_row() < updates_per_bin * table_.bins() * others) continue;
    first_spare[place] = std::ssize(large) * others;
    large.push_back(place);
  }
  const Index spares = std::ssize(large) * others, parts = std::ssize(share_groups_);
  for (RowVector<Fixed>& spare : std::span(ensure_size(spare_histograms_, spares), spares))
    spare.resize(size);
  parallel_for(std::ssize(large) * parts * shares(), threads_, [&](Index task, int thread) {
    const Index share = task % shares(), place = large[task / shares() / parts];
    Fixed* const histogram =
        share == 0 ? requests[place].histogram : spare_histograms_[first_spare[place] + share - 1].data();
    build_group(share_groups_[task / shares() % parts], requests[place].node, share, shares(), histogram,
                buffers_[thread]);
  });

  const auto for_each_group = [&](auto visit) {
    parallel_for(count * std::ssize(groups_), threads_, [&](Index task, int thread) {
      visit(task / std::ssize(groups_), groups_[task % std::ssize(groups_)], thread);
    });
  };
  for_each_group([&](Index place, const Group& group, int thread) {
    Fixed* const histogram = requests[place].histogram;
    if (first_spare[place] < 0) build_group(group, requests[place].node, 0, 1, histogram, buffers_[thread]);
    const Index begin = group.first_bin * words(), end = group.last_bin * words();
    for (Index other = 0; first_spare[place] >= 0 && other < others; ++other) {
      vectorised([=, spare = spare_histograms_[first_spare[place] + other].data()] {
        std::transform(histogram + begin, histogram + end, spare + begin, histogram + begin, std::plus());
      });
    }
    if (comm_.is_single()) use(place, group, thread);
  });
  if (comm_.is_single()) return;
  std::vector<std::span<Fixed>> histograms;
  for (const HistogramRequest& request : requests) histograms.emplace_back(request.histogram, size);
  comm_.allreduce_each(histograms);
  for_each_group(use);
}

void BoostedRows::finish_tree(std::span<const Index> leaves) {
  parallel_for(partitions(), threads_, [&](Index partition, int) {
    for (const Index leaf : leaves) partitions_[partition].mark(leaf, leaves_.data());
  });
}

std::vector<std::int32_t> BoostedRows::sampled_leaves(std::span<const Index> leaves) const {
  std::vector<std::int32_t> by_row(rows_, -1);
  for (const RowPartition& partition : partitions_) {
    for (std::int32_t place = 0; place < std::ssize(leaves); ++place) {
      for (const Index row : partition.sampled(leaves[place])) by_row[row] = place;
    }
  }
  return by_row;
}

std::vector<double> BoostedRows::fit_residuals(std::span<const Index> leaves) const {
  std::vector<std::vector<Residual>> lists(leaves.size());
  std::vector<double> values(leaves.size() * loss_.scores);
  for (Index output = 0; output < loss_.scores; ++output) {
    parallel_for(std::ssize(leaves), threads_, [&](Index place, int) {
      std::size_t size = 0;
      for (const RowPartition& partition : partitions_) size += partition.sampled(leaves[place]).size();
      lists[place].clear();
      lists[place].reserve(size);
      for (const RowPartition& partition : partitions_) {
        for (const Index row : partition.sampled(leaves[place]))
          lists[place].push_back(residual(row, output));
      }
    });
    const std::vector<double> found =
        loss_.kind == LossKind::huber ? huber_centres(lists, loss_.deltas[output], comm_, threads_)
                                      : weighted_quantiles(lists, loss_.parameters[output], comm_, threads_);
    for (Index place = 0; place < std::ssize(leaves); ++place)
      values[place * loss_.scores + output] = found[place];
  }
  return values;
}

std::vector<double> BoostedRows::sum_scores(std::span<const Index> leaves) const {
  const Index classes = loss_.scores;
  const Index size = std::ssize(leaves) * 2 * classes;
  std::vector<RowVector<Fixed>> by_share(shares());
  parallel_for(shares(), threads_, [&](Index share, int) {
    by_share[share].assign(size, 0);
    const auto add = [&, classes, per_gradient = 1 / format_.gradient](
                         std::span<const std::int32_t> rows, Fixed* __restrict sums, auto hessian_of) {
      for (Index place = 0; place < std::ssize(rows); ++place) {
        const Index first = rows[place] * classes,
                    coming = rows[std::min(place + 4, std::ssize(rows) - 1)] * classes;
        const double *const own = &score_gradients_[first], scale = weight(rows[place]) * per_gradient;
        for (Index label = 0; label < classes; label += 8) prefetch(&score_gradients_[coming + label]);
        for (Index label = 0; label < classes; ++label) {
          sums[label] += static_cast<Fixed>(own[label] * scale);
          sums[classes + label] += static_cast<Fixed>(hessian_of(first + label, own[label]) * scale);
        }
      }
    };
    const auto given = [hessians = score_hessians()](Index item, double) { return hessians[item]; };
    // Under the softmax a gradient's size is the class's probability p or 1 - p, so this is p(1 - p).
    const auto softmax = [](Index, double gradient) { return std::abs(gradient) * (1 - std::abs(gradient)); };
    vectorised([&] {
      for (Index partition = share; partition < partitions(); partition += shares()) {
        for (Index place = 0; place < std::ssize(leaves); ++place) {
          const auto rows = partitions_[partition].sampled(leaves[place]);
          Fixed* const sums = by_share[share].data() + place * 2 * classes;
          score_hessians() ? add(rows, sums, given) : add(rows, sums, softmax);
        }
      }
    });
  });
  RowVector<Fixed>& all = by_share[0];
  for (const RowVector<Fixed>& own : std::span(by_share).subspan(1))
    std::ranges::transform(all, own, all.begin(), std::plus());
  comm_.allreduce(all);
  std::vector<double> sums(all.size());
  std::ranges::transform(all, sums.begin(),
                         [&](Fixed sum) { return static_cast<double>(sum) * format_.gradient; });
  return sums;
}

}  // namespace splitwood
