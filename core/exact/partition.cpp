#include "exact/partition.hpp"

#include "common/packing.hpp"

namespace splitwood {
namespace {

struct PartitionCursor {
  const Entry* input;
  Entry *left, *right;
  // Whether a run has started since each side last received an entry.
  Entry left_mark = 1, right_mark = 1;
};

// Sides can't be predicted, so each entry is written to both, and only one of them moves on.
void partition_plainly(PartitionCursor& at, const Entry* end, const Entry* destination,
                       Entry first_on_right) {
  auto [input, left, right, left_mark, right_mark] = at;
  for (; input != end; ++input) {
    const Entry entry = *input, moved = destination[slot_of(entry)];
    const Entry goes_right = moved >= first_on_right, goes_left = 1 - goes_right;
    left_mark |= entry & 1;
    right_mark |= entry & 1;
    *left = moved | left_mark;
    *right = moved | right_mark;
    left += goes_left;
    right += goes_right;
    left_mark &= goes_right;
    right_mark &= goes_left;
  }
  at = {input, left, right, left_mark, right_mark};
}

#ifdef SPLITWOOD_X86

// Moves each mark to the first of this side's lanes at or after it. An addition does that: the other
// side's lanes are runs of ones, through which a mark carries. What carries out waits in `pending`.
unsigned carry_marks(unsigned marks, unsigned lanes, unsigned other_lanes, Entry& pending) {
  const unsigned carried = other_lanes + ((marks | pending) & other_lanes);
  const unsigned result = (carried | marks | pending) & lanes;
  pending = carried >> 8;
  return result;
}

[[gnu::target("avx2,popcnt")]] void partition_by_eights(PartitionCursor& at, const Entry* end,
                                                        const Entry* destination, Entry first_on_right) {
  auto [input, left, right, left_mark, right_mark] = at;
  const __m256i boundary = _mm256_set1_epi32(static_cast<int>(first_on_right));
  const __m256i lane_numbers = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), ones = _mm256_set1_epi32(1);
  for (; end - input >= 8; input += 8) {
    // Plain loads, because the gather instruction is slow on many processors.
    const Entry* const next = input;
    const auto to = [&](int lane) { return static_cast<int>(destination[slot_of(next[lane])]); };
    __m256i moved = _mm256_setr_epi32(to(0), to(1), to(2), to(3), to(4), to(5), to(6), to(7));
    const __m256i entries = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(input));
    const __m256i goes_right = _mm256_cmpeq_epi32(_mm256_max_epu32(moved, boundary), moved);
    const unsigned rights = _mm256_movemask_ps(_mm256_castsi256_ps(goes_right)), lefts = rights ^ 0xff;
    const unsigned old_marks = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32(entries, 31)));
    const unsigned marks =
        carry_marks(old_marks, lefts, rights, left_mark) | carry_marks(old_marks, rights, lefts, right_mark);
    const __m256i spread = _mm256_srlv_epi32(_mm256_set1_epi32(static_cast<int>(marks)), lane_numbers);
    moved = _mm256_or_si256(moved, _mm256_and_si256(spread, ones));
    left = store_packed(moved, lefts, left);
    right = store_packed(moved, rights, right);
  }
  at = {input, left, right, left_mark, right_mark};
}

#endif

}  // namespace

void partition(std::span<Entry> entries, const Entry* destination, Index middle, Entry* spare) {
  PartitionCursor at{entries.data(), entries.data(), spare};
  const Entry* const end = entries.data() + entries.size();
  const Entry first_on_right = make_entry(middle, false);
#ifdef SPLITWOOD_X86
  if (entries.size() >= 8 && vector_bits() >= 256) {
    partition_by_eights(at, end, destination, first_on_right);
  }
#endif
  partition_plainly(at, end, destination, first_on_right);
  std::copy(spare, at.right, at.left);
}

void select(std::span<const Entry> entries, const Entry* destination, Entry* output) {
  Entry mark = 1;
  for (const Entry entry : entries) {
    const Entry moved = destination[slot_of(entry)];
    const Entry is_dropped = moved == dropped;
    mark |= entry & 1;
    *output = moved | mark;
    output += 1 - is_dropped;
    mark &= is_dropped;
  }
}

}  // namespace splitwood
