#pragma once

#include <functional>
#include <optional>

#include "kernels/backend.h"
#include "kernels/nvidia/check.h"
#include "kernels/random.h"
#include "kernels/thread_pool.h"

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

// Of the operands of matrix products. Sums, weights and their gradients are always floats.
enum class Precision { kFloat32, kTf32, kBf16 };

// A table's row that is to get its first weights, and an optimizer state of zeros. The pointers are the GPU's.
struct NewRow {
  float* values = nullptr;
  uint64_t seed = 0;
  const Initializer* columns = nullptr;  // column c takes draw number c of Random(seed)
  uint32_t width = 0;
  uint32_t floats = 0;  // of the weights and their state
};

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

// Operations are queued, and return at once. A span is in the host's memory, and a pointer in the GPU's. Unlike other
// backends, it copies what is staged before `stage` or `stage_together` returns.
class GpuBackend : public Backend {
 public:
  // The same for all processes that use one card.
  virtual std::string identity() const = 0;

  // Ends the life of all that has been staged. It waits only if the host is several batches ahead.
  virtual void next_batch() = 0;
  virtual void finish() = 0;

  // From now on each batch waits for the one before, and `kernel_times` has the time of all but the first.
  virtual void time_kernels() = 0;

  virtual void initialize_rows(std::span<const NewRow> rows) = 0;
  // A step uses its list of rows several times, so these take one that has been staged.
  // The first out.cols values of each row: zeros for a null one, and with `coasts`, weights that have moved on.
  virtual void read_rows(float* const* rows, const Coast* coasts, Matrix out) = 0;
  virtual void write_rows(float* const* rows, ConstMatrix values) = 0;
  // As update_rows. With `coasts`, the rows first catch up with their idle steps.
  virtual void update_staged_rows(const UpdateRule& rule, float* const* rows, const Coast* coasts,
                                  ConstMatrix gradients) = 0;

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

// The pool, which must outlive the backend, copies what is staged.
std::unique_ptr<GpuBackend> open_gpu(size_t device, Precision precision, ThreadPool& pool);

}  // namespace rectool
