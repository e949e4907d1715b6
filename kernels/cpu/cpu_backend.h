#pragma once

#include <memory>

#include "kernels/backend.h"
#include "kernels/cpu/simd.h"
#include "kernels/thread_pool.h"

namespace rectool {

// The tuned CPU path. No sum is split between tasks in a way that depends on their number, so the results are the
// same bytes for any number of threads; only skip_gram races. `isa` must be supported, and `pool` must outlive the
// backend.
std::unique_ptr<Backend> make_cpu_backend(ThreadPool& pool, const InstructionSet& isa);

}  // namespace rectool
