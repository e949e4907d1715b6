// NCCL between processes that share a working directory: each rank's part of each sum is a file.
#include <nccl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <vector>

#include "tests/gpu/emulator/emulator.h"

struct ncclComm {
  std::string id;
  int size = 0;
  int rank = 0;
  int sums = 0;
  int polls_until_ready = 0;  // as a non-blocking communicator may, it takes its time over each call
  std::shared_ptr<bool> aborted = std::make_shared<bool>(false);

  std::string file_of(int sender) const { return id + "-" + std::to_string(sums) + "-" + std::to_string(sender); }

  bool try_sum(const float* from, float* to, size_t count) const {
    const auto bytes = static_cast<std::streamsize>(count * sizeof(float));
    if (!std::filesystem::exists(file_of(rank))) {
      std::ofstream(file_of(rank) + ".partial").write(reinterpret_cast<const char*>(from), bytes);
      std::filesystem::rename(file_of(rank) + ".partial", file_of(rank));
    }
    std::vector<float> sum(count);
    std::vector<float> part(count);
    for (int sender = 0; sender < size; ++sender) {
      if (!std::ifstream(file_of(sender)).read(reinterpret_cast<char*>(part.data()), bytes)) return false;
      for (size_t i = 0; i < count; ++i) sum[i] += part[i];
    }
    std::copy(sum.begin(), sum.end(), to);
    return true;
  }
};

ncclResult_t ncclGetVersion(int* version) {
  *version = 506;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::snprintf(id->internal, sizeof id->internal, ".nccl-%d", getpid());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* communicator, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  if (const int status = emulator::fault("ncclCommInitRankConfig")) return static_cast<ncclResult_t>(status);
  *communicator = new ncclComm{id.internal, size, rank, 0, 2};
  return config->blocking == 0 ? ncclInProgress : ncclInvalidUsage;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* result) {
  *result = communicator->polls_until_ready-- > 0 ? ncclInProgress : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  *communicator->aborted = true;
  delete communicator;
  return ncclSuccess;
}

const char* ncclGetLastError(ncclComm_t /*communicator*/) { return "the stand-in's account"; }

// With STAND_IN_lost_sum, it never ends, as when the network between GPUs has failed.
ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t /*type*/, ncclRedOp_t /*operation*/,
                           ncclComm_t communicator, cudaStream_t stream) {
  if (communicator->polls_until_ready >= 0) return ncclInvalidUsage;
  emulator::require_device(to);
  ++communicator->sums;
  communicator->polls_until_ready = 1;
  emulator::enqueue(stream, [=, call = *communicator, lost = emulator::fault("lost_sum") != 0] {
    return *call.aborted || call.size == 1 ||
           (!lost && call.try_sum(static_cast<const float*>(from), static_cast<float*>(to), count));
  });
  return ncclInProgress;
}
