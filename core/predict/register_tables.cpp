// One instruction picks 32 items from a table of 64, if they have 16 bits. So each double is cut into four
// quarters, which are looked up apart and joined again. No bit changes.
#include "predict/register_tables.hpp"

#include "common/simd.hpp"

#ifdef SPLITWOOD_X86
#include <immintrin.h>
#endif

namespace splitwood {

#ifdef SPLITWOOD_X86
namespace {

constexpr Index lanes = 32, page_size = 64, most_pages = 2;

// Returns the indices of a shuffle whose lane k takes item source(k).
constexpr auto shuffle_of(auto source) {
  std::array<std::uint16_t, lanes> indices{};
  for (int lane = 0; lane < lanes; ++lane) indices[lane] = static_cast<std::uint16_t>(source(lane));
  return indices;
}
// Of 16 doubles, every first quarter and then every second.
constexpr auto two_quarters = shuffle_of([](int lane) { return lane % 16 * 4 + lane / 16; });
// Joining the quarters works within 128 bits, so rows are first put in the order that it undoes.
constexpr auto row_order = shuffle_of([](int lane) { return lane % 8 / 2 * 8 + lane / 8 * 2 + lane % 2; });

__mmask8 first_lanes(Index count) { return static_cast<__mmask8>((1 << std::clamp<Index>(count, 0, 8)) - 1); }

// Gives zeros past the end.
[[gnu::target("avx512bw")]] __m512d load_eight(std::span<const double> items, Index first) {
  const Index size = std::ssize(items);
  return _mm512_maskz_loadu_pd(first_lanes(size - first), items.data() + std::min(first, size));
}

template <Index pages>
[[gnu::target("avx512bw")]] void add_table(std::span<const double> table, const std::uint8_t* places,
                                           Index rows, __m512d* sums) {
  __m512i quarters[4][2 * pages];  // each register has one quarter of 32 values
  for (Index part = 0; part < 2 * pages; ++part) {
    __m512i values[4];
    for (Index k = 0; k < 4; ++k) values[k] = _mm512_castpd_si512(load_eight(table, lanes * part + 8 * k));
    for (short quarter = 0; quarter < 4; quarter += 2) {
      const __m512i picks = _mm512_add_epi16(_mm512_loadu_si512(&two_quarters), _mm512_set1_epi16(quarter));
      const __m512i first = _mm512_permutex2var_epi16(values[0], picks, values[1]);
      const __m512i second = _mm512_permutex2var_epi16(values[2], picks, values[3]);
      quarters[quarter][part] = _mm512_maskz_shuffle_i64x2(0xff, first, second, 0x44);
      quarters[quarter + 1][part] = _mm512_maskz_shuffle_i64x2(0xff, first, second, 0xee);
    }
  }
  const __m512i order = _mm512_loadu_si512(&row_order);
  for (Index row = 0; row < rows; row += lanes, sums += 4) {
    const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(places + row));
    const __m512i picks = _mm512_permutexvar_epi16(order, _mm512_cvtepu8_epi16(bytes));
    __m512i found[4];
    for (Index k = 0; k < 4; ++k) {
      found[k] = _mm512_permutex2var_epi16(quarters[k][0], picks, quarters[k][1]);
      if constexpr (pages == 2) {
        found[k] =
            _mm512_mask_blend_epi16(_mm512_test_epi16_mask(picks, _mm512_set1_epi16(page_size)), found[k],
                                    _mm512_permutex2var_epi16(quarters[k][2], picks, quarters[k][3]));
      }
    }
    const __m512i low[] = {_mm512_unpacklo_epi16(found[0], found[1]),
                           _mm512_unpackhi_epi16(found[0], found[1])};
    const __m512i high[] = {_mm512_unpacklo_epi16(found[2], found[3]),
                            _mm512_unpackhi_epi16(found[2], found[3])};
    for (Index k = 0; k < 2; ++k) {
      sums[2 * k] += _mm512_castsi512_pd(_mm512_maskz_unpacklo_epi32(0xffff, low[k], high[k]));
      sums[2 * k + 1] += _mm512_castsi512_pd(_mm512_maskz_unpackhi_epi32(0xffff, low[k], high[k]));
    }
  }
}

[[gnu::target("avx512bw")]] void add_tables(std::span<const std::span<const double>> tables,
                                            const std::uint8_t* places, std::span<double> sums) {
  const Index rows = std::ssize(sums);
  __m512d aligned[tile_rows / 8];
  for (Index row = 0; row < tile_rows; row += 8) aligned[row / 8] = load_eight(sums, row);
  for (const auto table : tables) {
    const auto add = std::ssize(table) > page_size ? add_table<2> : add_table<1>;
    add(table, std::exchange(places, places + tile_rows), rows, aligned);
  }
  for (Index row = 0; row < rows; row += 8)
    _mm512_mask_storeu_pd(&sums[row], first_lanes(rows - row), aligned[row / 8]);
}

}  // namespace

bool add_from_registers(std::span<const std::span<const double>> tables, const std::uint8_t* places,
                        Index rows, double* sums) {
  const auto is_large = [](auto table) { return std::ssize(table) > most_pages * page_size; };
  if (vector_bits() < 512 || std::ranges::any_of(tables, is_large)) return false;
  add_tables(tables, places, std::span(sums, rows));
  return true;
}
#else
bool add_from_registers(std::span<const std::span<const double>>, const std::uint8_t*, Index, double*) {
  return false;
}
#endif

}  // namespace splitwood
