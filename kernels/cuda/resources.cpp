#include "kernels/cuda/resources.h"

#include <algorithm>
#include <utility>

namespace rectool::cuda {
namespace {

constexpr size_t kFirstChunk = size_t{1} << 20;
constexpr size_t kLargestSpareChunk = size_t{256} << 20;

}  // namespace

Stream make_stream(Checker& checker) {
  cudaStream_t stream = nullptr;
  RECTOOL_CHECK(checker, cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

Event make_event(Checker& checker, unsigned flags) {
  cudaEvent_t event = nullptr;
  RECTOOL_CHECK(checker, cudaEventCreateWithFlags(&event, flags));
  return {event, cudaEventDestroy};
}

Memory allocate(Checker& checker, Place place, size_t bytes) {
  void* memory = nullptr;
  if (place == Place::kPinned) {
    RECTOOL_CHECK(checker, cudaHostAlloc(&memory, bytes, cudaHostAllocMapped));
    return {memory, [](void* pinned) { cudaFreeHost(pinned); }};
  }
  RECTOOL_CHECK(checker, cudaMalloc(&memory, bytes));
  // Queued work may still be using it.
  return {memory, [](void* device) {
            cudaDeviceSynchronize();
            cudaFree(device);
          }};
}

std::byte* Arena::take(size_t bytes) {
  bytes = round_up(bytes, kAlignment);
  for (; current_ < chunks_.size() && used_ + bytes > chunks_[current_].bytes; used_ = 0) ++current_;
  if (current_ == chunks_.size()) {
    const size_t doubled = chunks_.empty() ? kFirstChunk : std::min(2 * chunks_.back().bytes, kLargestSpareChunk);
    const size_t size = std::max(bytes + bytes / 4, doubled);
    chunks_.push_back({allocate(checker_, place_, size), size});
  }
  return static_cast<std::byte*>(chunks_[current_].memory.get()) + std::exchange(used_, used_ + bytes);
}

bool Arena::holds(const void* address) const {
  return std::ranges::any_of(chunks_, [&](const Chunk& chunk) {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(chunk.memory.get()) < chunk.bytes;
  });
}

}  // namespace rectool::cuda
