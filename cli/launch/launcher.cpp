#include "cli/launch/launcher.h"

#include <array>

#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/base/text.h"

namespace rectool {
namespace {

struct Variables {
  const char* rank;
  const char* size;
  const char* on_this_host;
  const char* local_rank;
  std::array<const char*, 2> job_id;
};

// mpirun comes first, as it may itself run under Slurm. A batch script without srun has no SLURM_STEP_NUM_TASKS.
constexpr std::array<Variables, 3> kLaunchers{{
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK",
     {"PMIX_NAMESPACE", "SLURM_JOB_ID"}},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", "MPI_LOCALRANKID", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     "SLURM_STEP_TASKS_PER_NODE",
     "SLURM_LOCALID",
     {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
}};

}  // namespace

std::optional<LaunchedRank> detect_launcher() {
  for (const Variables& names : kLaunchers) {
    if (!environment(names.rank) || !environment(names.size)) continue;
    const std::optional<uint64_t> rank = parse_canonical(*environment(names.rank));
    const std::optional<uint64_t> size = parse_canonical(*environment(names.size));
    if (!rank || !size || *rank >= *size) {
      throw ConfigError("{}={} and {}={} are not a rank and a size", names.rank, quote(*environment(names.rank)),
                        names.size, quote(*environment(names.size)));
    }
    // Slurm writes "4(x2),3"; the first host's count is near enough for sharing out cores.
    const std::string local = environment(names.on_this_host).value_or("1");
    const uint64_t here = parse_canonical(local.substr(0, local.find_first_of("(,"))).value_or(1);
    return LaunchedRank{*rank, *size, std::max<uint64_t>(here, 1),
                        parse_canonical(environment(names.local_rank).value_or("")).value_or(*rank),
                        environment(names.job_id[0]).value_or("") + "." + environment(names.job_id[1]).value_or("")};
  }
  return std::nullopt;
}

}  // namespace rectool
