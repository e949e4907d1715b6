#include "cli/launch/launcher.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/base/text.h"

namespace rectool {
namespace {

struct Variables {
  const char* launcher;
  const char* marker;  // Only this launcher sets it.
  const char* rank;
  const char* size;
  const char* on_this_host;
  const char* local_rank;
  std::array<const char*, 2> job_id;
};

// A launcher comes before those that may have started it. A batch script without srun has no SLURM_STEP_NUM_TASKS. srun
// may set the variables of PMI too, and so may launchers that are not known here.
constexpr std::array<Variables, 5> kLaunchers{{
    {"torchrun",
     "TORCHELASTIC_RUN_ID",
     "RANK",
     "WORLD_SIZE",
     "LOCAL_WORLD_SIZE",
     "LOCAL_RANK",
     {"TORCHELASTIC_RUN_ID", "MASTER_PORT"}},
    {"mpirun",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK",
     {"PMIX_NAMESPACE", "SLURM_JOB_ID"}},
    {"mpiexec",
     "MPI_LOCALNRANKS",
     "PMI_RANK",
     "PMI_SIZE",
     "MPI_LOCALNRANKS",
     "MPI_LOCALRANKID",
     {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"srun",
     "SLURM_STEP_NUM_TASKS",
     "SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     "SLURM_STEP_TASKS_PER_NODE",
     "SLURM_LOCALID",
     {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"the launcher",
     "PMI_SIZE",
     "PMI_RANK",
     "PMI_SIZE",
     "MPI_LOCALNRANKS",
     "MPI_LOCALRANKID",
     {"PMI_JOBID", "SLURM_JOB_ID"}},
}};

// In the shell of `srun --pty bash`, a command has the variables of task 0, but no other task runs it. The tasks of an
// srun that is typed there inherit SLURM_PTY_PORT, and have no terminal.
bool is_typed_in_slurm_shell() {
  return environment("SLURM_PTY_PORT") && environment("SLURM_TASK_PID") != std::to_string(getpid()) &&
         std::ifstream("/dev/tty").is_open();
}

// MPICH puts no job id in the environment. But PMI_FD leads to its proxy on this host, whose arguments have the address
// of the job's mpiexec.
std::string address_of_mpiexec() {
  const std::optional<uint64_t> descriptor = parse_canonical(environment("PMI_FD").value_or(""));
  ucred proxy{};
  socklen_t length = sizeof proxy;
  if (!descriptor || getsockopt(static_cast<int>(*descriptor), SOL_SOCKET, SO_PEERCRED, &proxy, &length) != 0)
    return "";
  std::ifstream arguments(fmt::format("/proc/{}/cmdline", proxy.pid));
  for (std::string argument; std::getline(arguments, argument, '\0');) {
    if (argument == "--control-port" && std::getline(arguments, argument, '\0')) return argument;
  }
  return "";
}

}  // namespace

std::optional<LaunchedRank> detect_launcher() {
  for (const Variables& names : kLaunchers) {
    if (!environment(names.marker) || !environment(names.rank) || !environment(names.size)) continue;
    const std::string_view launcher = names.launcher;
    if (launcher == "srun" && is_typed_in_slurm_shell()) return std::nullopt;
    const std::optional<uint64_t> rank = parse_canonical(*environment(names.rank));
    const std::optional<uint64_t> size = parse_canonical(*environment(names.size));
    if (!rank || !size || *rank >= *size) {
      throw ConfigError("{}={} and {}={} are not a rank and a size", names.rank, quote(*environment(names.rank)),
                        names.size, quote(*environment(names.size)));
    }
    // Slurm writes "4(x2),3"; the first host's count is near enough for sharing out cores.
    const std::string local = environment(names.on_this_host).value_or("1");
    const uint64_t here = parse_canonical(local.substr(0, local.find_first_of("(,"))).value_or(1);
    return LaunchedRank{.launcher = launcher,
                        .rank = *rank,
                        .size = *size,
                        .on_this_host = std::max<uint64_t>(here, 1),
                        .local_rank = parse_canonical(environment(names.local_rank).value_or("")).value_or(*rank),
                        .job_id = fmt::format("{}.{}{}", environment(names.job_id[0]).value_or(""),
                                              environment(names.job_id[1]).value_or(""),
                                              launcher == "mpiexec" ? address_of_mpiexec() : "")};
  }
  return std::nullopt;
}

}  // namespace rectool
