#pragma once

#include <cuda_runtime.h>

#define CURAND_VER_MAJOR 0

enum curandStatus_t : int { CURAND_STATUS_SUCCESS = 0 };
enum curandRngType_t { CURAND_RNG_PSEUDO_PHILOX4_32_10 };
using curandGenerator_t = struct curandGenerator_st*;

extern "C" {
curandStatus_t curandGetVersion(int* version);
curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t type);
curandStatus_t curandDestroyGenerator(curandGenerator_t generator);
curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream);
curandStatus_t curandGenerateUniform(curandGenerator_t generator, float* values, size_t count);
}
