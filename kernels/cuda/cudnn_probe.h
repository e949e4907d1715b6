#pragma once

#include <functional>

#include "kernels/cuda/context.h"

namespace rectool::cuda {

// A softmax of packed rows by cuDNN. Training does not use that library, but `diagnose-cuda` tries it for the sake of
// other tools on the machine. `loaded` is told its file and version. Throws MissingLibrary if cuDNN is not installed,
// or was not when rectool was built.
void softmax_by_cudnn(Context& context, ConstMatrix x, Matrix y, const std::function<void(const std::string&)>& loaded);

}  // namespace rectool::cuda
