#pragma once

#include "core/base/text.h"
#include "kernels/backend.h"
#include "kernels/thread_pool.h"

namespace rectool {

// Lists the instruction sets that this machine can run, the fastest first.
Names supported_instruction_sets();

// Makes the CPU's backend, for the fastest instruction set or the one that RECTOOL_ISA names. The pool must outlive it.
std::unique_ptr<Backend> make_backend(ThreadPool& pool);

}  // namespace rectool
