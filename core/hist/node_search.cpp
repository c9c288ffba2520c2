// The part of TreeBuilder that searches one node's columns for its split.
#include "common/parallel.hpp"
#include "data/threshold.hpp"
#include "hist/tree_builder.hpp"

namespace splitwood {
namespace {

constexpr Index columns_per_task = 64;  // in a table that has many times more
// Looking at a sparse column takes as long as this many of its stored codes do.
constexpr Index codes_per_column = 30;
constexpr Index rows_between_checkpoints = 1 << 16;
// A smaller node's rows stay in the cache from one column to the next.
constexpr Index fewest_rows_gathered = 128;
constexpr std::size_t most_columns_fetched = 512;

}  // namespace

void TreeBuilder::try_column(const GrowingNode& node, ThreadState& owner, Index feature, ThreadState& state,
                             Candidate& best) const {
  if (counts_classes_) {
    CountedCut cut{best.choice.score, 0, 0, not_seen};
    const auto outcome = state.count_search.try_column(reader(node, state), owner.counts, feature,
                                                       tie_tolerance * node.loss, cut);
    if (outcome == CountSearch::Outcome::better) {
      best.choice.score = best.choice.gain = cut.gain;
      best.choice.missing_branch = cut.missing_branch;
      best.feature = feature;
      best.between = Candidate::Between::bins;
      best.low = cut.low;
      best.high = cut.high;
    }
    if (outcome != CountSearch::Outcome::needs_histogram) return;
  }
  lay_out(node, owner);
  try_histogram(node, owner.targets, feature, state, best);
}

void TreeBuilder::try_histogram(const GrowingNode& node, const NodeTargets& targets, Index feature,
                                ThreadState& state, Candidate& best) const {
  const BinnedColumn& column = *table_.columns[feature];
  const Histogram& histogram = this->histogram(node, targets, feature, state);
  if (histogram.size < 2) return;
  const std::uint64_t seed = search_.random_cuts ? mix(~node.seed, feature) : 0;
  double preferred = not_a_number;
  bool improved;
  if (column.is_category()) {
    improved = search_.random_cuts
                   ? state.search.try_random_categories(histogram, targets.sums, seed, best.choice)
                   : state.search.try_categories(histogram, targets.sums, best.choice);
  } else {
    CutRange range{1, histogram.known() - 1,
                   search_.monotonic_cst.empty() ? 0 : search_.monotonic_cst[feature]};
    if (search_.random_cuts && range.last > 0) {
      const auto middle = [&](Index bin) {
        const Code code = histogram.codes[bin];
        return histogram.by_value ? histogram.values[bin]
                                  : std::midpoint(column.bins.lowest[code], column.bins.highest[code]);
      };
      preferred = point_in_range(middle, range.last + 1, unit_draw(seed));
      while (range.first < range.last) {
        const Index bin = std::midpoint(range.first, range.last);
        middle(bin) <= preferred ? range.first = bin + 1 : range.last = bin;
      }
    }
    improved = state.search.try_thresholds(histogram, targets.sums, range, best.choice);
  }
  if (!improved) return;
  best.feature = feature;
  const Index cut = best.choice.cut;
  if (!best.choice.branches.empty()) {
    best.between = Candidate::Between::neither;
    best.split = describe_choice(best.choice, histogram, column, preferred);
    return;
  }
  best.low = histogram.codes[cut - 1];
  best.high = histogram.codes[cut];
  best.preferred = preferred;
  best.between = histogram.by_value ? Candidate::Between::values : Candidate::Between::bins;
  if (!histogram.by_value) return;
  best.low_value = histogram.values[cut - 1];
  best.high_value = histogram.values[cut];
}

// Returns about how many codes a search of every column would read.
Index TreeBuilder::count_cells(const GrowingNode& node) const {
  const Index dense = std::ssize(table_.columns) - table_.sparse_columns;
  return node.size() * dense + table_.stored_codes + table_.sparse_columns * codes_per_column;
}

// A small node's own rows tell which sparse columns it has nothing in, for less than looking at the columns
// costs.
void TreeBuilder::mark_stored_columns(const GrowingNode& node, ThreadState& state) const {
  state.stored_columns.take_all();
  if (table_.sparse_columns == 0 || growth_.exact_sums) return;
  const auto stored = static_cast<double>(table_.stored_codes), rows = static_cast<double>(node.size());
  const double drawn_share =
      static_cast<double>(std::min(growth_.max_features, std::ssize(state.draws.features()))) /
      static_cast<double>(table_.columns.size());
  const double in_node = stored * rows / static_cast<double>(table_.rows),
               sparse = static_cast<double>(table_.sparse_columns);
  if (in_node < sparse && in_node < drawn_share * (stored + sparse * codes_per_column))
    state.stored_columns.take(table_, reader(node).rows);
}

// Reading the drawn columns together lets their cache misses overlap.
void TreeBuilder::fetch_columns(const GrowingNode& node, std::span<const std::int32_t> features,
                                ThreadState& state) const {
  if (node.size() >= fewest_rows_gathered && reader(node).are_scattered() && table_.row_bytes > 0) {
    state.gathered.gather(table_, reader(node).rows, features);
    state.gathered_node = &node;
  }
  if (table_.sparse_columns == 0 || features.size() > most_columns_fetched) return;
  for (const Index feature : features) {
    if (state.stored_columns.has(feature)) prefetch_bytes(table_.columns[feature], sizeof(BinnedColumn));
  }
  for (const Index feature : features) {
    if (!state.stored_columns.has(feature)) continue;
    const BinnedColumn& column = *table_.columns[feature];
    prefetch_bytes(column.stored_rows.data(), std::min<std::size_t>(4 * column.stored_rows.size(), 512));
    std::visit([](const auto& codes) { prefetch(codes.data()); }, column.codes);
  }
}

// If none of the drawn columns can split the node, draws on until one can.
void TreeBuilder::try_drawn_columns(const GrowingNode& node, ThreadState& state) const {
  const bool shuffles = growth_.in_forest || growth_.max_features < std::ssize(state.draws.features());
  const auto fetch = [&](std::span<const std::int32_t> features) { fetch_columns(node, features, state); };
  // No split can beat one that leaves no loss.
  const double unbeatable = node.loss * (1 - tie_tolerance / 2);
  std::optional<ColumnDraws> allowed = search_.interactions.draws_at(node);
  (allowed ? *allowed : state.draws)
      .draw(node.seed, growth_.max_features, shuffles, fetch, [&](Index feature) {
        if (state.best.choice.score >= unbeatable || !state.stored_columns.has(feature)) return false;
        try_column(node, state, feature, state, state.best);
        if ((state.rows_since_checkpoint += node.size()) > rows_between_checkpoints) {
          state.rows_since_checkpoint = 0;
          checkpoint();
        }
        return state.best.choice.score > -infinity;
      });
}

// The threads find each column's score, and the winner is then searched again for its split.
void TreeBuilder::try_columns_at_once(const GrowingNode& node, ThreadState& state, int threads) {
  lay_out(node, state);
  const std::vector<std::int32_t>& features = state.draws.features();
  const Index count = std::ssize(features),
              step = std::clamp<Index>(count / (16 * threads), 1, columns_per_task);
  std::vector<double> scores(count);
  parallel_for((count + step - 1) / step, threads, [&](Index task, int thread) {
    Candidate own;
    for (Index place = task * step; place < std::min(count, (task + 1) * step); ++place) {
      own.choice.score = -infinity;
      try_column(node, state, features[place], states_[thread], own);
      scores[place] = own.choice.score;
    }
  });
  Index best = 0;
  for (Index place = 1; place < count; ++place) {
    if (scores[place] > scores[best] + tie_tolerance * node.loss) best = place;
  }
  try_column(node, state, features[best], state, state.best);
}

// `state` must hold the node's targets.
void TreeBuilder::find_split(GrowingNode& node, ThreadState& state, int threads) {
  Candidate& best = state.best;
  best.choice.score = -infinity;
  const Index columns = std::ssize(state.draws.features());
  mark_stored_columns(node, state);
  threads = growth_.in_forest || growth_.max_features < columns || !state.stored_columns.has_all() ||
                    !search_.interactions.groups.empty()
                ? 1
                : threads_for(count_cells(node) / 4, threads);
  threads > 1 ? try_columns_at_once(node, state, threads) : try_drawn_columns(node, state);
  if (best.choice.score == -infinity) return;
  if (growth_.min_gain > 0 && best.choice.gain < growth_.min_gain - tie_tolerance * node.loss) return;
  node.score = best.choice.score;
  Split& split = node.split;
  const BinnedColumn& column = *table_.columns[best.feature];
  if (best.between == Candidate::Between::neither) {
    split = std::move(best.split);
  } else {
    node.by_value = best.between == Candidate::Between::values;
    node.last_code = best.low;
    split.child_count = 2;
    split.missing_branch = best.choice.missing_branch;
    split.threshold = best.high == column.missing_code ? infinity
                      : node.by_value
                          ? column.threshold_within(best.low_value, best.high_value, best.preferred)
                          : column.threshold(best.low, best.high, best.preferred);
  }
  split.feature = static_cast<std::int32_t>(best.feature);
}

}  // namespace splitwood
