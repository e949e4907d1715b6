#pragma once

#include "kernels/gpu.h"

namespace rectool::test {

std::unique_ptr<GpuBackend> open_test_gpu(Precision precision = Precision::kFloat32);

}  // namespace rectool::test
