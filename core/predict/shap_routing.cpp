#include "predict/shap_routing.hpp"

#include "common/simd.hpp"

namespace splitwood::shap {
namespace {

constexpr Mask all = std::numeric_limits<Mask>::max();

}  // namespace

Router::Router(const TreePredictor& predictor, std::span<const std::int32_t> places, const Section& section,
               const CodedTable& table, bool by_codes)
    : predictor_(predictor), places_(places), shares_(section.shares), table_(table) {
  tests_.reserve(section.splits.size());
  for (const Section::Split& split : section.splits) {
    tests_.push_back({split, places[predictor.input(split.node)]});
    if (by_codes && split.branches == 2) choose_method(tests_.back());
  }
}

void Router::choose_method(Test& test) const {
  const Splits& splits = predictor_.splits();
  const auto takes_second = [&](double value) {
    return predictor_.branch_at(test.node, [=](Index) { return value; }) == 1;
  };
  test.lowest = predictor_.has_surrogates() ? 0 : CodedTable::missing;
  if (splits.key_count[test.node] == 0) {
    const std::optional<Code> code = table_.code_of(test.column, splits.threshold[test.node]);
    if (!code) return;
    test.method = Method::compare;
    test.threshold = *code;
    test.kept_bits = takes_second(not_a_number) ? std::numeric_limits<Code>::max() : -1;
  } else if (has_categories(splits.kind[test.node]) && !predictor_.has_surrogates()) {
    const auto code = table_.code_of(test.column, splits.keys[splits.first_key[test.node + 1] - 1] + 1);
    if (!code || *code > table_.rows()) return;
    test.method = Method::look_up;
    test.threshold = *code;
    for (Index own = CodedTable::other; own <= *code; ++own)
      test.by_code.push_back(takes_second(own < 0 ? not_a_number : static_cast<double>(own)) ? all : 0);
  }
}

std::int32_t Router::branch_of(const Test& test, Index row) const {
  const std::int32_t branch =
      predictor_.branch_at(test.node, [&](Index input) { return table_.value(places_[input], row); });
  return branch == not_seen ? test.branches - 1 : branch;
}

ByRow<Mask> Router::second_branch(const Test& test, Index block) const {
  const ByRow<Code>& codes = table_.codes(test.column, block);
  const Code threshold = test.threshold, kept_bits = test.kept_bits;
  ByRow<Mask> second;
  if (test.method == Method::look_up) {
    const Mask* const by_code = test.by_code.data() - CodedTable::other;
    ByRow<Code> listed;
    for (Index row = 0; row < block_rows; ++row)
      listed[row] = codes[row] < threshold ? codes[row] : threshold;
#pragma GCC unroll 8
    for (Index row = 0; row < block_rows; ++row) second[row] = by_code[listed[row]];
  } else {
    for (Index row = 0; row < block_rows; ++row)
      second[row] = static_cast<Code>(codes[row] & kept_bits) > threshold ? all : 0;
  }
  if (table_.lowest_code(test.column, block) >= test.lowest) return second;
  for (Index row = 0; row < block_rows; ++row) {
    if (codes[row] < test.lowest) second[row] = branch_of(test, block * block_rows + row) == 1 ? all : 0;
  }
  return second;
}

template <class Known>
void Router::route_row_by_row(const Test& test, Index block, ByRow<Known>* known) const {
  const Index size = rows_in(block, table_.rows());
  ByRow<Known>* const own = known + test.first_slot;
  for (Index branch = 0; branch < test.branches; ++branch) own[branch].fill(0);
  for (Index row = 0; row < size; ++row) {
    const Known before = known[test.previous_slot][row];
    if (before == 0) continue;
    if (const std::int32_t taken = branch_of(test, block * block_rows + row); taken != shared) {
      own[taken][row] = before;
    } else if constexpr (std::is_same_v<Known, double>) {
      for (Index branch = 0; branch < test.branches; ++branch)
        own[branch][row] = before * shares_[test.first_slot + branch];
    }
  }
}

void Router::route(Index block, ByRow<Mask>* masks) const {
  vectorised([&] {
    masks[0].fill(all);
    for (const Test& test : tests_) {
      if (test.method == Method::row_by_row) {
        route_row_by_row(test, block, masks);
        continue;
      }
      const ByRow<Mask> second = second_branch(test, block);
      const Mask* const before = masks[test.previous_slot].data();
      ByRow<Mask>* const own = masks + test.first_slot;
      for (Index row = 0; row < block_rows; ++row) {
        const Mask through = before[row];
        own[0][row] = static_cast<Mask>(through & ~second[row]);
        own[1][row] = through & second[row];
      }
    }
  });
}

void Router::route(Index block, ByRow<double>* fractions) const {
  fractions[0].fill(1);
  for (const Test& test : tests_) route_row_by_row(test, block, fractions);
}

}  // namespace splitwood::shap
