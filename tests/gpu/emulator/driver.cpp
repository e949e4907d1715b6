// The emulator's settings and faults, and libcuda.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>

#include "tests/gpu/emulator/emulator.h"

namespace emulator {
namespace {

const char* variable(const std::string& name) { return std::getenv(name.c_str()); }  // NOLINT(concurrency-mt-unsafe)

}  // namespace

int setting(const char* name, int fallback) {
  const char* text = variable(std::string("STAND_IN_") + name);
  return text == nullptr ? fallback : std::stoi(text);
}

int fault(const char* function) {
  static std::map<std::string, int> calls;
  const std::string name = function;
  const char* text = variable("STAND_IN_" + name);
  if (text == nullptr || calls[name]++ < setting((name + "_AFTER").c_str(), 0)) return 0;
  while (text == std::string("hang")) pause();
  if (text == std::string("crash")) {
    std::fputs("the stand-in's last words\n", stderr);
    std::abort();
  }
  return std::stoi(text);
}

// As in the real driver, the list ends at its first entry that is not a GPU.
int gpu_count() {
  const int present = setting("GPUS", 1);
  const char* visible = variable("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return present;
  int count = 0;
  std::istringstream list(visible);
  for (int index = 0; list >> index && index >= 0 && index < present; list.ignore()) ++count;
  return count;
}

}  // namespace emulator

extern "C" {

int cuInit(unsigned /*flags*/) {
  const int status = emulator::fault("cuInit");
  return status == 0 && emulator::gpu_count() == 0 ? 100 : status;
}

int cuDriverGetVersion(int* version) {
  *version = emulator::setting("DRIVER", CUDART_VERSION);
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = emulator::gpu_count();
  return emulator::fault("cuDeviceGetCount");
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDeviceGetName(char* name, int length, int /*device*/) {
  std::snprintf(name, length, "stand-in");
  return 0;
}

int cuDeviceTotalMem_v2(size_t* bytes, int /*device*/) {
  size_t free = 0;
  return cudaMemGetInfo(&free, bytes);
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  const int capability = emulator::setting("CAPABILITY", 90);
  *value = attribute == 75 ? capability / 10 : capability % 10;
  return 0;
}
}
