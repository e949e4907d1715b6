#pragma once

#include <cuda_runtime.h>

#include <vector>

#include "kernels/backend.h"
#include "kernels/nvidia/check.h"

// Owners of the runtime's objects. They ignore a failure to release one, which can only follow an earlier failure.
namespace rectool {

template <>
struct LibraryOf<cudaError_t> {
  static constexpr Library kValue = Library::kRuntime;
};

namespace cuda {

template <class Handle, class Code = cudaError_t>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Code (*)(Handle)>;
using Stream = Owner<cudaStream_t>;
using Event = Owner<cudaEvent_t>;

Stream make_stream(Checker& checker);
Event make_event(Checker& checker, unsigned flags = cudaEventDisableTiming);

enum class Place { kDevice, kPinned };

// Its contents are undefined.
Memory allocate(Checker& checker, Place place, size_t bytes);

// Hands out memory until it is reset, and keeps what it has grown to, so a steady loop allocates nothing.
class Arena {
 public:
  Arena(Checker& checker, Place place) : checker_(checker), place_(place) {}

  static constexpr size_t kAlignment = 256;
  std::byte* take(size_t bytes);
  bool starts_chunk(const std::byte* last_taken) const { return last_taken == chunks_[current_].memory.get(); }
  bool holds(const void* address) const;
  void reset() { current_ = used_ = 0; }

 private:
  struct Chunk {
    Memory memory;
    size_t bytes;
  };

  Checker& checker_;
  Place place_;
  std::vector<Chunk> chunks_;
  size_t current_ = 0;
  size_t used_ = 0;
};

}  // namespace cuda
}  // namespace rectool
