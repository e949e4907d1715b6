#pragma once

#include "kernels/cuda/context.h"
#include "kernels/gpu.h"

// NCCL. Each of these throws MissingLibrary if it is not installed, or was not when rectool was built.
namespace rectool::cuda {

// The file and its version.
std::string describe_nccl(Context& context);
std::string new_communicator_id(Context& context);
std::unique_ptr<Communicator> join_communicator(Context& context, const std::string& id, size_t rank, size_t size,
                                                double startup_timeout_s, double timeout_s);

}  // namespace rectool::cuda
