#pragma once

#include <functional>
#include <optional>

#include "kernels/backend.h"
#include "kernels/nvidia/check.h"

// All that the rest of rectool knows of CUDA. cuda/ implements it, or no_cuda/ in a build without. Failures are
// GpuErrors.
namespace rectool {

struct CudaBuild {
  int runtime = 0;            // 13000 for 13.0
  std::string architectures;  // CMake's, with commas between
};

// Makes no call to CUDA.
std::optional<CudaBuild> cuda_build();

// Does a small piece of work with a library, checks the result, and says what it used. `doing` hears of each step.
std::string try_library(Library library, size_t device, const std::function<void(const std::string&)>& doing);

// For skip_gram, which holds six vectors in a warp's registers.
inline constexpr size_t kWidestGpuVector = 512;

// Of the arithmetic within matrix products. Everything is stored as floats.
enum class Precision { kFloat32, kTf32, kBf16 };

// One rank's end of an NCCL communicator.
class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  // Replaces values on the GPU with their sums over all ranks, or fails within the timeout.
  virtual void sum(float* values, size_t count) = 0;
};

// Operations are queued, and return at once. Lists of rows and the like are in the host's memory, and point to the
// GPU's.
class GpuBackend : public Backend {
 public:
  // The same for all processes that use one card.
  virtual std::string identity() const = 0;

  // Ends the life of all that has been staged. It waits only if the host is several batches ahead.
  virtual void next_batch() = 0;
  virtual void finish() = 0;

  // The first out.cols values of each row: zeros for a null one, and with `coasts`, weights that have moved on.
  virtual void read_rows(std::span<float* const> rows, std::span<const Coast> coasts, Matrix out) = 0;
  virtual void write_rows(std::span<float* const> rows, ConstMatrix values) = 0;
  virtual void coast_rows(std::span<float* const> rows, std::span<const Coast> coasts, size_t width) = 0;

  // Has the GPU itself judge a step's gradient, so that the host need not wait for it. The updates that follow are
  // clipped; and if the gradient overflows, no update is ever applied again.
  virtual void guard_updates(std::span<const ConstMatrix> gradient, std::optional<double> clip_norm, uint64_t step) = 0;
  // The step at which one did, as far as the GPU has come.
  virtual std::optional<uint64_t> overflowed_step() const = 0;

  // One rank makes an id, and all join with it.
  virtual std::string new_communicator_id() = 0;
  virtual std::unique_ptr<Communicator> join(const std::string& id, size_t rank, size_t size, double startup_timeout_s,
                                             double timeout_s) = 0;
};

std::unique_ptr<GpuBackend> open_gpu(size_t device, Precision precision);

}  // namespace rectool
