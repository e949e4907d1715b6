#include "core/gpu/nccl_conditions.h"

#include <algorithm>
#include <map>
#include <set>

namespace rectool {

std::optional<std::string> reason_against_nccl(std::span<const GpuWorker> workers, bool insisted) {
  std::set<uint64_t> cards;
  std::map<uint64_t, size_t> workers_by_host;
  for (const GpuWorker& worker : workers) {
    cards.insert(worker.card);
    ++workers_by_host[worker.host];
  }
  if (cards.size() < workers.size()) return "some workers share a GPU, which NCCL does not allow";
  if (insisted) return std::nullopt;
  if (workers_by_host.size() > 1 && workers.front().has_key != 0)
    return "the job has a key, and NCCL does not encrypt what it sends between hosts (set cluster.nccl to true to "
           "allow it)";
  // NCCL then tries to map the memory of a card that the process may not open, and fails with "invalid device ordinal".
  if (std::ranges::any_of(
          workers, [&](const GpuWorker& worker) { return worker.visible_gpus < workers_by_host[worker.host]; })) {
    return "the workers on a host cannot see each other's GPUs, which can break NCCL (under Slurm, use --gpus-per-node "
           "in place of --gpus-per-task)";
  }
  return std::nullopt;
}

}  // namespace rectool
