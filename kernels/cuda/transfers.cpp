#include "kernels/cuda/transfers.h"

#include <cstring>
#include <utility>

namespace rectool::cuda {
namespace {

constexpr size_t kBatchesInFlight = 3;

}  // namespace

Uploads::Uploads(Checker& checker, cudaStream_t compute)
    : checker_(checker), compute_(compute), stream_(make_stream(checker)), arrived_(make_event(checker)) {
  for (size_t i = 0; i < kBatchesInFlight; ++i) {
    rooms_.push_back({{checker, Place::kPinned}, {checker, Place::kDevice}, make_event(checker)});
  }
}

Uploads::Reservation Uploads::reserve(size_t bytes) {
  std::byte* from = rooms_[current_].pinned.take(bytes);
  std::byte* to = rooms_[current_].device.take(bytes);
  // Neighbours go as one copy. A chunk's first array is nobody's neighbour, even if the chunks happen to touch.
  const bool follows = !waiting_.empty() && !rooms_[current_].pinned.starts_chunk(from);
  if (!follows) waiting_.push_back({from, to, 0});
  waiting_.back().bytes = from + bytes - waiting_.back().from;
  return {from, to};
}

void Uploads::flush() {
  if (waiting_.empty()) return;
  for (const Copy& copy : waiting_) {
    RECTOOL_CHECK(checker_, cudaMemcpyAsync(copy.to, copy.from, copy.bytes, cudaMemcpyHostToDevice, stream_.get()));
  }
  waiting_.clear();
  RECTOOL_CHECK(checker_, cudaEventRecord(arrived_.get(), stream_.get()));
  RECTOOL_CHECK(checker_, cudaStreamWaitEvent(compute_, arrived_.get(), 0));
}

void Uploads::next_batch() {
  waiting_.clear();
  RECTOOL_CHECK(checker_, cudaEventRecord(rooms_[current_].vacated.get(), compute_));
  current_ = (current_ + 1) % rooms_.size();
  RECTOOL_CHECK(checker_, cudaEventSynchronize(rooms_[current_].vacated.get()));
  rooms_[current_].pinned.reset();
  rooms_[current_].device.reset();
}

Downloads::Downloads(Checker& checker, cudaStream_t compute)
    : checker_(checker), compute_(compute), pinned_(checker, Place::kPinned), arrived_(make_event(checker)) {}

void Downloads::start(ConstMatrix device, float* packed_host) {
  const size_t row_bytes = device.cols * sizeof(float);
  const size_t bytes = device.rows * row_bytes;
  if (bytes == 0) return;
  std::byte* pinned = pinned_.take(bytes);
  if (device.is_packed()) {
    RECTOOL_CHECK(checker_, cudaMemcpyAsync(pinned, device.data, bytes, cudaMemcpyDeviceToHost, compute_));
  } else {
    RECTOOL_CHECK(checker_, cudaMemcpy2DAsync(pinned, row_bytes, device.data, device.stride * sizeof(float), row_bytes,
                                              device.rows, cudaMemcpyDeviceToHost, compute_));
  }
  RECTOOL_CHECK(checker_, cudaEventRecord(arrived_.get(), compute_));
  started_.push_back({pinned, packed_host, bytes});
}

void Downloads::finish() {
  const std::vector<Copy> copies = std::exchange(started_, {});
  RECTOOL_CHECK(checker_, cudaEventSynchronize(arrived_.get()));
  for (const Copy& copy : copies) std::memcpy(copy.to, copy.pinned, copy.bytes);
  pinned_.reset();
}

}  // namespace rectool::cuda
