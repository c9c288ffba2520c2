// Vector instructions are chosen at run time, so that one build runs on any processor.
#pragma once

#include <algorithm>
#include <atomic>

#if defined(__x86_64__) && defined(__GNUC__)
#define SPLITWOOD_X86
#endif

// GCC from version 12 and Clang have vector types with shuffles, for any processor. CI also builds without
// them.
#if defined(__has_builtin) && defined(__BYTE_ORDER__) && !defined(SPLITWOOD_NO_SHUFFLES)
#if __has_builtin(__builtin_shufflevector) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define SPLITWOOD_SHUFFLES
#endif
#endif

namespace splitwood {

// Tests lower this, to compare each width's results with the plain code's.
inline std::atomic<int> vector_bits_allowed = 512;

// Returns the widest width that is allowed and that the processor has: 512, 256, or 0 for plain code.
inline int vector_bits() {
#ifdef SPLITWOOD_X86
  static const int present = [] {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return 0;
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") ? 512 : 256;
  }();
  return std::min(present, vector_bits_allowed.load(std::memory_order_relaxed));
#else
  return 0;
#endif
}

#ifdef SPLITWOOD_X86
template <class Loops>
[[gnu::target("avx2,bmi,bmi2"), gnu::flatten]] auto with_256_bits(Loops loops) {
  return loops();
}

template <class Loops>
[[gnu::target("avx512bw,avx512dq,avx512vl,bmi,bmi2"), gnu::flatten]] auto with_512_bits(Loops loops) {
  return loops();
}
#endif

// Runs plain loops that the compiler has built once for each width. It never reorders a sum of doubles,
// so the width changes no result.
template <class Loops>
auto vectorised(Loops loops) {
#ifdef SPLITWOOD_X86
  if (const int bits = vector_bits(); bits >= 256)
    return bits >= 512 ? with_512_bits(loops) : with_256_bits(loops);
#endif
  return loops();
}

// The same for loops that declare their own vectors. Their template argument is the bytes in one.
template <class Loops>
void vectorised_by_width(Loops loops) {
#ifdef SPLITWOOD_X86
  if (vector_bits() >= 512) return with_512_bits([=] { loops.template operator()<64>(); });
  if (vector_bits() >= 256) return with_256_bits([=] { loops.template operator()<32>(); });
#endif
  loops.template operator()<16>();
}

}  // namespace splitwood
