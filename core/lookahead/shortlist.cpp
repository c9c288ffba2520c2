#include "lookahead/shortlist.hpp"

namespace splitwood {
namespace {

using Cut = CoarseSample::Cut;
using Cuts = std::vector<Cut>;

// Shares of a node's work: for pairs of splits on its coarse sample, for triples, and for exact tests of two
// depths.
constexpr double for_two_depths = 0.15, for_three_depths = 0.4, for_last_tests = 0.2;
constexpr Index fewest_columns_ahead = 4, fewest_triples = 6, most_last_tests = 6;
// For triples: the rows and the step between cuts, and the same where the columns are too many for those.
constexpr std::pair<Index, Index> close_look{2000, 2}, quick_look{600, 4};
// A subtree of two depths takes about so many scans, and should afford so many columns' pairs.
constexpr double scans_per_subtree = 8, columns_per_subtree = 80;
constexpr double work_per_pair = 6000, fewest_coarse_columns = 200, most_coarse_columns = 2000;

Index count_within(double work, double cost, Index fewest, Index most) {
  return static_cast<Index>(
      std::min(std::max(work / cost, static_cast<double>(fewest)), static_cast<double>(most)));
}

// Sorts best first, but puts each column's second best only after some other columns' best, and so on.
Cuts with_variety(std::vector<std::pair<double, Cut>> scored) {
  std::ranges::stable_sort(scored, std::greater(), &std::pair<double, Cut>::first);
  std::vector<double> seen;
  for (std::size_t rank = 0; rank < scored.size(); ++rank)
    scored[rank].first =
        static_cast<double>(rank + 1) *
        std::pow(2.0, ensure_size(seen, scored[rank].second.column + 1)[scored[rank].second.column]++);
  std::ranges::stable_sort(scored, {}, &std::pair<double, Cut>::first);
  Cuts cuts;
  for (const auto& [rank, cut] : scored) cuts.push_back(cut);
  return cuts;
}

Cuts rank_by(double Cut::* gain, const std::vector<Cuts>& by_column) {
  std::vector<std::pair<double, Cut>> scored;
  for (const Cuts& cuts : by_column) {
    for (const Cut& cut : cuts) scored.emplace_back(cut.*gain, cut);
  }
  return with_variety(std::move(scored));
}

double cost_of_triple(const CoarseSample& coarse, std::pair<Index, Index> look) {
  return 2 * static_cast<double>(coarse.columns()) *
         coarse.cost(std::min(look.first, coarse.rows()) / 2, look.second);
}

// A split may show its worth only two depths further down, as in three-way XOR. So after the promising cuts
// it tries every column's most even one, and then as many others as the work allows.
Cuts rank_by_three_depths(const CoarseSample& coarse, const std::vector<Cuts>& by_column,
                          const Limits& limits, const TaskRunner& run) {
  const auto best_of = [](const std::vector<Cut>& cuts) {
    return std::ranges::max_element(cuts, {}, &Cut::with_four_leaves);
  };
  std::vector<const std::vector<Cut>*> columns;
  for (const auto& cuts : by_column) columns.push_back(&cuts);
  std::ranges::stable_sort(columns, std::greater(),
                           [&](const auto* cuts) { return best_of(*cuts)->with_four_leaves; });
  std::vector<std::pair<double, Cut>> scored;
  for (std::size_t rank = 0; rank < columns.size(); ++rank) {
    const std::vector<Cut>& cuts = *columns[rank];
    const double relative_rank = static_cast<double>(rank) / static_cast<double>(columns.size());
    const auto even =
        std::ranges::min_element(cuts, {}, [](const Cut& cut) { return std::abs(cut.share - 0.5); });
    for (auto cut = cuts.begin(); cut != cuts.end(); ++cut) {
      const double any = 1 + 3 * relative_rank + 3 * unit_draw(mix(limits.seed, scored.size()));
      scored.emplace_back(std::min({any, cut == best_of(cuts) ? 4 * relative_rank : any,
                                    cut == even ? 0.5 + relative_rank / 2 : any}),
                          *cut);
    }
  }
  std::ranges::stable_sort(scored, {}, &std::pair<double, Cut>::first);

  const double work = for_three_depths * limits.work;
  const bool is_wide = 2 * static_cast<double>(coarse.columns()) * cost_of_triple(coarse, close_look) > work;
  const auto look = is_wide ? quick_look : close_look;
  scored.resize(count_within(work, cost_of_triple(coarse, look), 0, std::ssize(scored)));
  run(std::ssize(scored), 0.05, 0.45, [&](Index task, CoarseSample::Buffers& scratch) {
    scored[task].first = coarse.look_further(scored[task].second, look.first, look.second, scratch);
  });
  return with_variety(std::move(scored));
}

Cuts take_in_turns(const std::vector<Cuts>& lists, Index size) {
  Cuts chosen;
  std::vector<std::size_t> next(lists.size());
  const auto is_chosen = [&](const Cut& cut) {
    return std::ranges::any_of(
        chosen, [&](const Cut& one) { return one.column == cut.column && one.groups == cut.groups; });
  };
  for (std::size_t turn = 0, idle = 0; std::ssize(chosen) < size && idle < lists.size();
       turn = (turn + 1) % lists.size()) {
    while (next[turn] < lists[turn].size() && is_chosen(lists[turn][next[turn]])) ++next[turn];
    idle = next[turn] < lists[turn].size() ? 0 : idle + 1;
    if (idle == 0) chosen.push_back(lists[turn][next[turn]]);
  }
  return chosen;
}

}  // namespace

Index columns_to_coarsen(const Limits& limits) {
  return static_cast<Index>(
      std::clamp(std::sqrt(limits.work / work_per_pair), fewest_coarse_columns, most_coarse_columns));
}

Cuts shortlist(const CoarseSample& coarse, const Limits& limits, double scan, bool is_root,
               const TaskRunner& run) {
  const auto further = static_cast<double>(limits.depths() - 2);
  const bool has_triples =
      further > 0 && limits.leaves > 3 &&
      fewest_triples * cost_of_triple(coarse, quick_look) <= for_three_depths * limits.work;
  const double share = for_two_depths + (has_triples ? 0 : for_three_depths) +
                       (further > 0 ? 0 : for_subtrees - for_last_tests);
  const double ahead = coarse.cost(coarse.rows(), 1);
  std::vector<Cuts> by_column(
      count_within(share * limits.work, ahead, fewest_columns_ahead, coarse.columns()));
  RowList all(coarse.rows());
  std::iota(all.begin(), all.end(), 0);
  run(std::ssize(by_column), 0, 0.05, [&](Index column, CoarseSample::Buffers& scratch) {
    by_column[column] = coarse.look_ahead(column, all, 1, scratch);
  });

  std::vector<Cuts> lists;
  if (has_triples) lists.assign(2, rank_by_three_depths(coarse, by_column, limits, run));  // for two turns
  if (limits.leaves > 3) lists.push_back(rank_by(&Cut::with_four_leaves, by_column));
  lists.push_back(rank_by(&Cut::with_three_leaves, by_column));
  if (further <= 0)
    return take_in_turns(
        lists, count_within(for_last_tests * limits.work, scan, 1, is_root ? most_rows : most_last_tests));
  // Each depth above the last two multiplies the subtrees by its list's length.
  const double subtree = scans_per_subtree * scan +
                         2 * ahead * std::min(static_cast<double>(coarse.columns()), columns_per_subtree);
  return take_in_turns(
      lists,
      count_within(std::pow(for_subtrees * limits.work / (subtree * further), 1 / further), 1, 1, most_rows));
}

}  // namespace splitwood
