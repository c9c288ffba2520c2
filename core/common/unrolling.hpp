// Hints to the compiler about a loop. They change only its speed.
#pragma once

#ifdef __GNUC__
// Left whole, a loop over lanes becomes a few vector instructions. Unrolled first, it may not.
#define SPLITWOOD_LANES _Pragma("GCC unroll 1")
// For a long loop whose body takes no longer than its branch.
#define SPLITWOOD_UNROLLED _Pragma("GCC unroll 4")
#else
#define SPLITWOOD_LANES
#define SPLITWOOD_UNROLLED
#endif

namespace splitwood {

// In a loop, stops the compiler from vectorising it or turning it into a call.
inline void keep_loop() {
#ifdef __GNUC__
  asm volatile("");
#endif
}

}  // namespace splitwood
