#pragma once

#include <functional>
#include <optional>

#include "kernels/backend.h"
#include "kernels/nvidia/check.h"
#include "kernels/row_index.h"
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

// skip_gram holds six vectors in a warp's registers, which limits their width.
inline constexpr size_t kWidestGpuVector = 512;

// This is the precision of the operands of matrix products. Sums, weights and their gradients are always floats.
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

// Operations are queued, and return at once. A span is in the host's memory, and a pointer in the GPU's. Unlike other
// backends, it copies what is staged before `stage` or `stage_together` returns.
class GpuBackend : public Backend {
 public:
  // The result is the same for all processes that use one card.
  virtual std::string identity() const = 0;

  virtual void finish() = 0;

  // From now on each batch waits for the one before, and `kernel_times` has the time of all but the first.
  virtual void time_kernels() = 0;

  virtual void look_up(const RowLookup& op) = 0;
  // Adds the slots that are not empty to an index which has none of their keys.
  virtual void insert_slots(const IndexSlot* slots, size_t count, RowIndex index) = 0;
  // Sets each slot's step: to its own among `steps` if they are given. This and the next pass over null slots.
  virtual void stamp_slots(IndexSlot* const* slots, size_t count, uint64_t step, const uint64_t* steps) = 0;
  // What momentum has done to each slot's row between its step and `step`.
  virtual void find_catch_ups(IndexSlot* const* slots, size_t count, uint64_t step, double momentum,
                              MomentumCatchUp* catch_ups) = 0;
  // For each slot of the index: its row if `step` has not touched it, and else null.
  virtual void find_idle_rows(RowIndex index, uint64_t step, float** rows) = 0;

  // The first out.cols values of each row: zeros for a null one, and with `catch_ups`, weights that have moved on.
  virtual void read_rows(float* const* rows, const MomentumCatchUp* catch_ups, Matrix out) = 0;
  // The same for a checkpoint, whose time is kept apart from the steps'.
  virtual void export_rows(float* const* rows, Matrix out) = 0;
  virtual void write_rows(float* const* rows, ConstMatrix values) = 0;
  // It works as update_rows does, but passes over null rows. With `catch_ups`, the rows first catch up with their idle
  // steps.
  virtual void update_listed_rows(const UpdateRule& rule, float* const* rows, const MomentumCatchUp* catch_ups,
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
