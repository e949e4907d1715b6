#pragma once

#include "kernels/cuda/resources.h"

// Copies between the host and the GPU that hold up neither.
namespace rectool::cuda {

// A batch's arrays are collected in pinned memory, and go over together on a stream of their own, while the batch
// before is still being computed. Several batches have room at once.
class Uploads {
 public:
  Uploads(Checker& checker, cudaStream_t compute);

  struct Reservation {
    std::byte* pinned;        // which the caller fills before the next `flush`
    const std::byte* device;  // where work that is queued after that finds the bytes
  };
  Reservation reserve(size_t bytes);
  bool holds(const void* device) const { return rooms_[current_].device.holds(device); }
  void flush();
  void next_batch();

 private:
  struct Room {
    Arena pinned;
    Arena device;
    Event vacated;
  };

  struct Copy {
    const std::byte* from;
    std::byte* to;
    size_t bytes;
  };

  Checker& checker_;
  cudaStream_t compute_;
  Stream stream_;
  Event arrived_;
  std::vector<Room> rooms_;
  size_t current_ = 0;
  std::vector<Copy> waiting_;
};

// Results come back through pinned memory, in their turn on the compute stream.
class Downloads {
 public:
  Downloads(Checker& checker, cudaStream_t compute);

  void start(ConstMatrix device, float* packed_host);
  // Waits for those that have been started, and not for work that was queued after them.
  void finish();

 private:
  struct Copy {
    const std::byte* pinned;
    float* to;
    size_t bytes;
  };

  Checker& checker_;
  cudaStream_t compute_;
  Arena pinned_;
  Event arrived_;
  std::vector<Copy> started_;
};

}  // namespace rectool::cuda
