#pragma once

#include <cuda_runtime.h>

#include <functional>

// A GPU made of the CPU, for running rectool's CUDA sources without one. It is as unforgiving as a real one may be:
//
// - The host cannot touch its memory, which is protected except while work runs, and starts full of NaN.
// - A kernel that is given a pointer to the host's memory aborts.
// - Work runs as late as it can, only when something waits for it. So a missing wait gives a wrong result.
// - A kernel's threads and a warp's lanes run backwards.
//
// Variables describe it: STAND_IN_GPUS, STAND_IN_CAPABILITY and STAND_IN_DRIVER. STAND_IN_name makes the function of
// that name `hang`, `crash`, or return a status; STAND_IN_name_AFTER spares it so many calls. The name `kernel` stands
// for launches. STAND_IN_TRACE is a file to which allocations, launches and waits are added.
//
// With STAND_IN_IDLE=1 it is a large card that takes all work and does none, and whose results are zeros. What is left
// to time is the host's side of a run.
namespace emulator {

int setting(const char* name, int fallback);
int fault(const char* function);
int gpu_count();
// Whether a kernel has failed, after which everything does.
bool has_crashed();

// `work` returns false if it cannot finish yet, and is then run again.
void enqueue(cudaStream_t stream, std::function<bool()> work);
void launch(cudaStream_t stream, const void* arguments, size_t bytes, std::function<void()> kernel);
// Aborts unless it is in the GPU's memory.
void require_device(const void* pointer);

// A library's work on some of the GPU's arrays.
inline void compute(cudaStream_t stream, std::initializer_list<const void*> arrays, std::function<void()> work) {
  for (const void* array : arrays) require_device(array);
  enqueue(stream, [work = std::move(work)] {
    work();
    return true;
  });
}

// A library's handle, unless `function` is to fail.
template <class Status, class Object>
Status create(Object** object, const char* function) {
  const int status = fault(function);
  if (status == 0) *object = new Object;
  return static_cast<Status>(status);
}

template <class Status, class Object>
Status destroy(Object* object) {
  delete object;
  return {};
}

}  // namespace emulator
