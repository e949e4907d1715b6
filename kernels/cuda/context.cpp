#include "kernels/cuda/context.h"

namespace rectool::cuda {
namespace {

Stream stream_on(size_t device, Checker& checker) {
  RECTOOL_CHECK(checker, cudaSetDevice(static_cast<int>(device)));
  return make_stream(checker);
}

}  // namespace

Context::Context(size_t device)
    : checker_([] { return static_cast<int>(cudaStreamQuery(nullptr)); }),
      stream_(stream_on(device, checker_)),
      uploads_(checker_, stream_.get()),
      downloads_(checker_, stream_.get()),
      temporaries_(checker_, Place::kDevice) {}

Context::~Context() { cudaDeviceSynchronize(); }

Memory Context::allocate(size_t bytes) {
  Memory memory = cuda::allocate(checker_, Place::kDevice, bytes);
  RECTOOL_CHECK(checker_, cudaMemsetAsync(memory.get(), 0, bytes, stream()));
  return memory;
}

std::vector<KernelTime> Context::kernel_times() {
  if (!timer_) return {};
  timer_->end_batch();
  return timer_->totals();
}

void Context::next_batch() {
  if (timer_) timer_->end_batch();
  uploads_.next_batch();
  temporaries_.reset();
}

void Context::start_download(ConstMatrix device, float* packed_host) {
  uploads_.flush();
  downloads_.start(device, packed_host);
}

void Context::finish() {
  RECTOOL_CHECK(checker_, cudaStreamSynchronize(stream()));
  checker_.note_idle();
}

void Context::copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  if (bytes > 0) RECTOOL_CHECK(checker_, cudaMemcpyAsync(to, from, bytes, kind, stream()));
  finish();
}

}  // namespace rectool::cuda
