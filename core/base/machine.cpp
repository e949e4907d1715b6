#include "core/base/machine.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <limits>

#include "core/base/control_group.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace rectool {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

double available_memory() {
  const double machine = 1024 * read_figure("/proc/meminfo", "MemAvailable:").value_or(kUnlimited);
  const double container = read_control_groups().free_memory;
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  const double process =
      static_cast<double>(limit.rlim_cur) - 1024 * read_figure("/proc/self/status", "VmSize:").value_or(0);
  return std::max(0.0, std::min({machine, container, process}));
}

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets the environment
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

size_t machine_cores() {
  const auto cores = static_cast<double>(sysconf(_SC_NPROCESSORS_CONF));
  return static_cast<size_t>(std::min(cores, std::ceil(read_control_groups().cores)));
}

size_t usable_cores() {
  cpu_set_t mask;
  return std::min<size_t>(machine_cores(), sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : 1);
}

uint64_t raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

Pages allocate_pages(size_t bytes) {
  constexpr size_t kCacheLineBytes = 64;
  void* memory = nullptr;
  if (posix_memalign(&memory, bytes < kHugePageBytes ? kCacheLineBytes : kHugePageBytes, bytes) != 0)
    throw std::bad_alloc();
  if (bytes >= kHugePageBytes) madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, std::free};
}

void require_memory(double bytes, std::string_view purpose, std::string_view advice,
                    std::optional<double> free_on_gpu) {
  const double available = free_on_gpu ? *free_on_gpu : available_memory();
  if (bytes > available) {
    throw ConfigError("{} needs {} of {}memory, and {} is available\n  {}", purpose, format_bytes(bytes),
                      free_on_gpu ? "GPU " : "", format_bytes(available), advice);
  }
}

}  // namespace rectool
