#pragma once

#include <optional>
#include <string>

namespace rectool {

// This process's place in a job that mpirun, srun or torchrun started.
struct LaunchedRank {
  std::string_view launcher;
  size_t rank = 0;
  size_t size = 1;
  size_t on_this_host = 1;
  size_t local_rank = 0;
  std::string job_id;  // the same for all ranks, and never empty
};

std::optional<LaunchedRank> detect_launcher();

}  // namespace rectool
