#pragma once

#include "kernels/backend.h"
#include "kernels/thread_pool.h"
#include "net/transport/listener.h"

namespace rectool {

// Serves one job, with the table and optimizer code of a local run, until all its workers have left. A bad request is
// refused and serving goes on; a job that fails is thrown. It touches no file outside `checkpoint_roots`.
void serve(Listener& listener, std::span<const Path> checkpoint_roots, Backend& backend, ThreadPool& pool);

}  // namespace rectool
