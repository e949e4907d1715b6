#pragma once

#include "kernels/cuda/context.h"
#include "kernels/thread_pool.h"

namespace rectool::cuda {

// Copies a batch's arrays to the pinned memory from which they are uploaded. One thread would take about as long for
// that as the GPU takes for the whole step, so the pool shares the work.
class Staging {
 public:
  Staging(Context& context, ThreadPool& pool) : context_(context), pool_(pool) {}

  // These work as Backend::stage_bytes and Backend::stage_together do.
  const void* stage(std::span<const std::byte> host);
  void together(const std::function<void()>& stage_all);

 private:
  struct Piece {
    std::span<const std::byte> host;
    std::byte* pinned;
  };

  void copy_pieces();

  Context& context_;
  ThreadPool& pool_;
  bool collecting_ = false;
  std::vector<Piece> pieces_;
};

}  // namespace rectool::cuda
