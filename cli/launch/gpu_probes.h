#pragma once

#include "core/diagnosis/diagnosis.h"

// Whatever touches the driver may crash or hang, so each probe runs in a process of its own.
namespace rectool {

inline constexpr double kProbeSeconds = 60;

// Checks the machine, the driver, and the GPUs that the driver lists.
Diagnosis examine_driver(size_t device, double seconds);
// Goes on with real work: a kernel, and a call to each library.
void try_libraries(Diagnosis& diagnosis, size_t device, double seconds);

// The child's side. It writes lines of JSON to standard output.
void run_probe(const std::string& name, size_t device);

// Throws the verdict, with exit code 6, unless the driver has that GPU and this build has code for it. Returns how many
// GPUs there are.
size_t require_gpu(size_t device);

}  // namespace rectool
