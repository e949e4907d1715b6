#pragma once

#include <cstddef>

namespace rectool {

// Asks for all the cache lines of a range. GCC sees no effect in a prefetch, and would delete a loop or a function
// that does nothing else: hence the empty statement that it must keep.
inline void prefetch(const void* start, size_t bytes = 1) {
  constexpr size_t kLineBytes = 64;
  const char* const first = static_cast<const char*>(start);
  for (size_t offset = 0; offset + 1 < bytes; offset += kLineBytes) {
    __builtin_prefetch(first + offset);
    asm volatile("");
  }
  __builtin_prefetch(first + bytes - 1);
  asm volatile("");
}

// Asks for one cache line, and takes it from any other core that has it, so that a store to it need not wait. GCC's
// builtin becomes a plain prefetch unless the whole program is compiled for a newer processor.
inline void prefetch_for_writing(const void* address) {
#if defined(__x86_64__)
  asm volatile("prefetchw %a0" : : "p"(address));
#else
  __builtin_prefetch(address, 1);
  asm volatile("");
#endif
}

}  // namespace rectool
