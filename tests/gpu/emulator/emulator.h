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

}  // namespace emulator
