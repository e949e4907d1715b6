#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace rectool {

// What each worker tells the others before they decide whether to sum through NCCL.
struct GpuWorker {
  uint64_t card = 0;  // these two are hashes, of the GPU's identity and the host's name
  uint64_t host = 0;
  uint64_t visible_gpus = 0;
  uint64_t has_key = 0;
};

// Gives the reason why the workers should not use NCCL, if any. A user who has `insisted` is overruled only where it
// cannot work at all.
std::optional<std::string> reason_against_nccl(std::span<const GpuWorker> workers, bool insisted);

}  // namespace rectool
