#pragma once

#include <cstring>

#include "kernels/cuda/kernel_timer.h"
#include "kernels/cuda/transfers.h"

namespace rectool::cuda {

// One GPU, and the stream on which all its work is queued. One thread uses it.
class Context {
 public:
  explicit Context(size_t device);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  Checker& checker() { return checker_; }
  // Work that is queued on it from now on sees all that has been staged.
  cudaStream_t stream() {
    uploads_.flush();
    return stream_.get();
  }
  // Calls start(stream), which queues a kernel of rectool's or a library's.
  template <class Start>
  void queue(const KernelLabel& label, const Start& start) {
    cudaStream_t flushed = stream();
    if (timer_) timer_->start(label);
    checker_.note_launch(label.name);
    start(flushed);
    if (timer_) timer_->stop();
  }
  void time_kernels() { timer_.emplace(checker_, stream_.get()); }
  std::vector<KernelTime> kernel_times();

  // The memory is zeroed.
  Memory allocate(size_t bytes);
  // These three last until the next batch.
  Uploads::Reservation reserve_upload(size_t bytes) { return uploads_.reserve(bytes); }
  template <class T>
  const T* stage(std::span<T> host) {
    if (host.empty()) return nullptr;
    const Uploads::Reservation place = reserve_upload(host.size_bytes());
    std::memcpy(place.pinned, host.data(), host.size_bytes());
    return reinterpret_cast<const T*>(place.device);
  }
  template <class T>
  T* temporary(size_t count) {
    return reinterpret_cast<T*>(temporaries_.take(count * sizeof(T)));
  }
  Matrix temporary_matrix(size_t rows, size_t cols) { return packed(temporary<float>(rows * cols), rows, cols); }
  // What is staged cannot change before the next batch.
  bool is_staged(const void* device) const { return uploads_.holds(device); }
  void next_batch();

  void start_download(ConstMatrix device, float* packed_host);
  void finish_downloads() { downloads_.finish(); }
  // Waits for everything.
  void finish();
  template <class T>
  std::vector<T> fetch(const T* device, size_t count) {
    std::vector<T> host(count);
    copy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost);
    return host;
  }
  // To or from ordinary memory, and so it waits.
  void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind);

 private:
  Checker checker_;
  Stream stream_;
  Uploads uploads_;
  Downloads downloads_;
  Arena temporaries_;
  std::optional<KernelTimer> timer_;
};

}  // namespace rectool::cuda
