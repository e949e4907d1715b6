#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace rectool {

// A variable's value, unless it is absent or empty.
std::optional<std::string> environment(const char* name);

// Counts the machine's cores, within the container's quota.
size_t machine_cores();
// The cores that this process may use: its affinity mask, within its container's quota.
size_t usable_cores();

// Gives the CPU time that all this process's threads have used.
double cpu_seconds();

// Lets the process open as many files and sockets as the system allows, and gives that number.
uint64_t raise_descriptor_limit();

using Pages = std::unique_ptr<void, void (*)(void*)>;
inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// Uninitialized, and aligned to a cache line. What fills a huge page lies on them, for random access misses the TLB
// less.
Pages allocate_pages(size_t bytes);

// Refuses, with both figures, when `bytes` more would not fit. A double cannot overflow, whatever the config asks.
// It is the host's memory, unless `free_on_gpu` is given.
void require_memory(double bytes, std::string_view purpose, std::string_view advice,
                    std::optional<double> free_on_gpu = {});

}  // namespace rectool
