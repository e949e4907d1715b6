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

}  // namespace rectool
