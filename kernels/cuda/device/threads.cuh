#pragma once

#include <cuda_runtime.h>

#include <cstdint>

// All that the kernels use of a GPU's execution model. The tests put a file of their own in this one's place, and so
// run the same kernels on a CPU.
namespace rectool::cuda {

inline constexpr unsigned kWarpLanes = 32;
inline constexpr unsigned kBlockWarps = 4;
inline constexpr unsigned kBlockThreads = kBlockWarps * kWarpLanes;

// A variable of which each lane has its own.
template <class T>
struct PerLane {
  T value;
  __device__ T& operator[](unsigned /*lane*/) { return value; }
};

// Code that is given a Warp is the same for all its lanes, and stores nothing, except within `each`.
class Warp {
 public:
  __device__ Warp(unsigned lane, float* shared) : lane_(lane), shared_(shared) {}

  // The floats that the launch asked for, which start on 16 bytes.
  __device__ float* shared() const { return shared_; }

  template <class Body>
  __device__ void each(const Body& body) const {
    body(lane_);
    __syncwarp();
  }

  // Sums term(lane) over the lanes, in a fixed order.
  template <class Term>
  __device__ auto sum(const Term& term) const {
    auto total = term(lane_);
    for (unsigned distance = kWarpLanes / 2; distance > 0; distance /= 2)
      total += __shfl_xor_sync(~0U, total, distance);
    __syncwarp();
    return total;
  }

  // Gives the largest term(lane). It passes over NaN.
  template <class Term>
  __device__ float largest(const Term& term) const {
    float top = term(lane_);
    for (unsigned distance = kWarpLanes / 2; distance > 0; distance /= 2)
      top = fmaxf(top, __shfl_xor_sync(~0U, top, distance));
    __syncwarp();
    return top;
  }

 private:
  unsigned lane_;
  float* shared_;
};

// Past this multiprocessor's own cache, for memory that others write meanwhile.
__device__ inline float load_fresh(const float* address) { return __ldcg(address); }

// These two are atomic. The first gives the count before.
__device__ inline uint64_t fetch_add(uint64_t* count, uint64_t more) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(count), more);
}
__device__ inline bool set_if_null(float** pointer, float* value) {
  return atomicCAS(reinterpret_cast<unsigned long long*>(pointer), 0, reinterpret_cast<unsigned long long>(value)) == 0;
}

// The cache does the addition, so the thread does not wait for what was there. `to` must be aligned to the values'
// size.
template <unsigned kCount>
__device__ void add_without_waiting(float* to, const float (&values)[kCount]) {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  if constexpr (kCount == 4) {
    atomicAdd(reinterpret_cast<float4*>(to), float4{values[0], values[1], values[2], values[3]});
  } else
#endif
  {
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) atomicAdd(to + i, values[i]);
  }
}

// From compute capability 9.0 on, a kernel can be set up while the one before it still runs. That saves much of the
// time of a small one. So each kernel must begin with this, which waits until the one before has finished.
__device__ inline void await_turn() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

template <auto kKernel, class Body>
void start_blocks(cudaStream_t stream, size_t blocks, size_t count, const Body& body) {
  // It is the kernel's code that must be new enough, and not only the card.
  static const bool awaits_turn = [] {
    cudaFuncAttributes code{};
    return cudaFuncGetAttributes(&code, kKernel) == cudaSuccess && code.ptxVersion >= 90;
  }();
  cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = static_cast<unsigned>(blocks),
                                  .blockDim = kBlockThreads,
                                  .stream = stream,
                                  .attrs = &early,
                                  .numAttrs = awaits_turn ? 1U : 0U};
  cudaLaunchKernelEx(&config, kKernel, count, body);  // The caller checks the last error.
}

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, 1) run_threads(size_t count, Body body) {
  await_turn();
  const size_t index = size_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (index < count) body(index);
}

// The 1 leaves a warp all the registers that it can use.
template <unsigned kSharedFloats, class Body>
__global__ void __launch_bounds__(kBlockThreads, 1) run_warps(size_t count, Body body) {
  static_assert(kSharedFloats % 4 == 0);
  __shared__ __align__(16) float shared[kBlockWarps][kSharedFloats];
  await_turn();
  const unsigned warp = threadIdx.x / kWarpLanes;
  const size_t index = size_t{blockIdx.x} * kBlockWarps + warp;
  if (index < count) body(index, Warp(threadIdx.x % kWarpLanes, shared[warp]));
}

template <class Body>
void start_threads(cudaStream_t stream, size_t count, const Body& body) {
  start_blocks<run_threads<Body>>(stream, (count + kBlockThreads - 1) / kBlockThreads, count, body);
}

template <unsigned kSharedFloats, class Body>
void start_warps(cudaStream_t stream, size_t count, const Body& body) {
  start_blocks<run_warps<kSharedFloats, Body>>(stream, (count + kBlockWarps - 1) / kBlockWarps, count, body);
}

}  // namespace rectool::cuda
