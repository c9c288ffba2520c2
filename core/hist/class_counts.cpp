#include "hist/class_counts.hpp"

namespace splitwood {
namespace {

// Every node takes a pass over the classes, and a large one a histogram of them.
constexpr Index most_classes = 4000;
constexpr std::int32_t most_weight = 1 << 30;

}  // namespace

bool ClassCounts::tally(const Targets& targets, std::span<const std::int32_t> rows,
                        RowVector<Tally>& tallies) {
  if (targets.classes < 2 || targets.classes > most_classes || targets.outputs > 1) return false;
  tallies.resize(rows.size());
  std::int64_t total = 0;
  for (std::size_t place = 0; place < rows.size(); ++place) {
    const double given = targets.weight(rows[place]), target = *targets.of_row(rows[place]);
    if (given > most_weight) return false;
    const auto own = static_cast<std::int32_t>(given), label = static_cast<std::int32_t>(target);
    if (own != given) return false;
    tallies[place] = make_tally(own, targets.classes == 2 ? own * label : label);
    total += own;
  }
  return total <= most_weight;
}

void ClassCounts::count(std::span<const Tally> given) {
  const Index classes = std::ssize(by_class);
  std::int32_t* const totals = by_class.data();
  tallies = given.data();
  if (classes == 2) {
    const Tally total = std::accumulate(given.begin(), given.end(), Tally{0});
    totals[1] = upper_half(total);
    totals[0] = weight_of(total) - totals[1];
  } else {
    for (const Index label : present()) totals[label] = 0;
    for (const Tally one : given) totals[upper_half(one)] += weight_of(one);
  }
  std::size_t listed = 0;
  std::int32_t total = 0;
  for (std::int32_t label = 0; label < classes; ++label) {
    present_[listed] = label;
    listed += totals[label] > 0;
    total += totals[label];
  }
  present_count_ = listed;
  weight = total;
  if (classes == 2 || !has_two_classes()) return;
  tallies = ensure_size(paired_, std::ssize(given));
  std::ranges::transform(given, paired_.begin(), [second = present_[1]](Tally one) {
    return make_tally(weight_of(one), (upper_half(one) == second) * weight_of(one));
  });
}

}  // namespace splitwood
