#pragma once

#include "core/diagnosis/machine_facts.h"
#include "kernels/gpu.h"
#include "kernels/nvidia/driver.h"

namespace rectool {

// The checklist of `diagnose-cuda`. It only judges facts, and makes no call that could hang.
class Diagnosis {
 public:
  enum class Outcome { kOk, kWarning, kFailed, kSkipped };

  struct Check {
    std::string name;
    Outcome outcome = Outcome::kOk;
    std::string detail;
  };

  struct Fault {
    std::string cause;  // stable, for scripts
    std::string finding;
    std::string advice;
  };

  Diagnosis(std::optional<CudaBuild> build, MachineFacts machine, size_t device);

  void take_missing_driver(const std::string& reason);
  void take_driver(const DriverFacts& facts);

  void note(Check check) { checks_.push_back(std::move(check)); }
  // The first failure is the verdict.
  void fail(const std::string& check, Fault fault);

  const std::vector<Check>& checks() const { return checks_; }
  size_t gpu_count() const { return gpu_count_; }
  // None if training on the GPU will work, as far as has been checked.
  const std::optional<Fault>& verdict() const { return verdict_; }

 private:
  void note_surroundings();
  std::string how_to_get_a_driver() const;
  std::string how_to_get_a_device() const;
  bool check_version(const DriverFacts& facts);
  void check_devices(const DriverFacts& facts);
  void check_architecture(size_t index, const GpuFacts& gpu);

  std::optional<CudaBuild> build_;
  MachineFacts around_;
  size_t device_;
  size_t gpu_count_ = 0;
  std::vector<Check> checks_;
  std::optional<Fault> verdict_;
};

// Turns a number such as 13000 into "13.0".
std::string cuda_version(int number);

// Says whether code built for a list such as "80-real,90" runs on a GPU. If the list is not numbers, it says yes.
bool runs_on(std::string_view architectures, int capability);

}  // namespace rectool
