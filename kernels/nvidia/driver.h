#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace rectool {

struct GpuFacts {
  std::string name;
  uint64_t memory_bytes = 0;
  int capability = 0;  // 86 for 8.6
};

// What libcuda says of itself. The runtime is no use for this: it gives 35 for an old driver and for none.
struct DriverFacts {
  std::string path;
  int version = 0;  // the newest CUDA that it runs: 12040 for 12.4
  int status = 0;   // of cuInit
  std::vector<GpuFacts> gpus;
};

// Needs no CUDA in the build. Throws MissingLibrary if there is no driver. It may hang, so `doing` hears of each step.
DriverFacts ask_driver(const std::function<void(const std::string&)>& doing);

}  // namespace rectool
