#include "core/diagnosis/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "kernels/nvidia/status.h"

namespace rectool {
namespace {

using Outcome = Diagnosis::Outcome;

constexpr int kStubStatus = 34;
constexpr int kNoDeviceStatus = 100;
constexpr int kInvalidDeviceStatus = 101;
constexpr int kMismatchStatus = 803;
constexpr int kCompatibilityStatus = 804;

int major_of(int version) { return version / 1000; }

// Any driver of a major version of CUDA runs all of its minor ones.
std::string least_driver(int runtime) {
  const std::map<int, int> releases{{11, 450}, {12, 525}, {13, 580}};
  const auto release = releases.find(major_of(runtime));
  return release == releases.end() ? fmt::format("a driver for CUDA {}", major_of(runtime))
                                   : fmt::format("driver {} or newer", release->second);
}

int oldest_capability(int runtime) { return major_of(runtime) >= 13 ? 75 : 50; }

std::string dotted(int capability) { return fmt::format("{}.{}", capability / 10, capability % 10); }

}  // namespace

std::string cuda_version(int number) { return fmt::format("{}.{}", major_of(number), number % 1000 / 10); }

// Machine code runs on its own major version, from its minor one on, and PTX is compiled for anything later. But a
// target with the suffix `a` has code for that very capability, and one with `f` for its major version.
bool runs_on(std::string_view architectures, int capability) {
  bool runs = false;
  for_each_piece(architectures, ",", [&](std::string_view entry) {
    int built = 0;
    const auto [number_end, error] = std::from_chars(entry.data(), entry.data() + entry.size(), built);
    const std::string_view suffix = entry.substr(number_end - entry.data());
    const bool bound_to_major = suffix.starts_with('f') || suffix.ends_with("-real");
    if (error != std::errc()) {
      runs = true;
    } else if (suffix.starts_with('a')) {
      runs = runs || built == capability;
    } else {
      runs = runs || (built <= capability && (!bound_to_major || built / 10 == capability / 10));
    }
  });
  return runs;
}

Diagnosis::Diagnosis(std::optional<CudaBuild> build, MachineFacts machine, size_t device)
    : build_(std::move(build)), around_(std::move(machine)), device_(device) {
  if (build_) {
    note({"build", Outcome::kOk,
          fmt::format("CUDA {}, for architectures {}", cuda_version(build_->runtime), build_->architectures)});
  } else {
    fail("build", {"built_without_cuda", "this rectool was built without CUDA",
                   "build it again where the CUDA toolkit's nvcc is on the PATH, in a new build directory"});
  }
  note_surroundings();
}

void Diagnosis::fail(const std::string& check, Fault fault) {
  note({check, Outcome::kFailed, fault.finding});
  if (!verdict_) verdict_ = std::move(fault);
}

void Diagnosis::note_surroundings() {
  const auto note_if = [&](const char* name, bool seen, const std::string& yes, const char* no) {
    if (!seen && around_.wsl) return note({name, Outcome::kSkipped, "under WSL, Windows has the GPU"});
    note({name, seen ? Outcome::kOk : Outcome::kWarning, seen ? yes : no});
  };
  Names cards;
  for (const MachineFacts::Card& card : around_.cards) {
    cards.push_back(fmt::format("{} ({})", card.address, card.bound_to.empty() ? "no kernel driver" : card.bound_to));
  }
  note_if("pci_device", !cards.empty(), list_names(cards), "no NVIDIA GPU is visible on the PCI bus");
  note_if("kernel_module", around_.module.has_value(), "nvidia " + around_.module.value_or(""),
          "the nvidia module is not loaded");
  if (around_.forbidden_files.empty()) {
    note_if("device_files", !around_.device_files.empty(), list_names(around_.device_files),
            "there is no /dev/nvidia*");
  } else {
    note({"device_files", Outcome::kWarning, "this user cannot open " + list_names(around_.forbidden_files)});
  }
  std::string settings = around_.container ? "in a container" : "not in a container";
  for (const char* name : {"NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES"}) {
    if (const std::optional<std::string> setting = around_.setting(name)) settings += "; " + *setting;
  }
  note({"environment", Outcome::kOk,
        settings + "; " + around_.setting("CUDA_VISIBLE_DEVICES").value_or("CUDA_VISIBLE_DEVICES is not set")});
}

std::string Diagnosis::how_to_get_a_driver() const {
  const std::string driver = build_ ? least_driver(build_->runtime) : "driver";
  if (around_.wsl)
    return "install NVIDIA's driver in Windows and none in Linux, and keep /usr/lib/wsl/lib on the library path";
  if (around_.container && !around_.device_files.empty()) {
    return "the container has the GPU and not its libraries: set NVIDIA_DRIVER_CAPABILITIES=compute,utility, or add "
           "the directory where they are mounted to LD_LIBRARY_PATH";
  }
  if (around_.container && (around_.module || !around_.cards.empty())) return how_to_get_a_device();
  if (around_.module)
    return fmt::format("install the driver's libraries (libcuda1 or libnvidia-compute) for kernel module {}",
                       *around_.module);
  if (around_.cards.empty())
    return "this machine shows no NVIDIA GPU: use one that has, or train with train.device: cpu";
  return fmt::format("install NVIDIA's {}, and reboot; the CUDA toolkit does not include it", driver);
}

std::string Diagnosis::how_to_get_a_device() const {
  if (!around_.forbidden_files.empty()) return "let this user read and write " + list_names(around_.forbidden_files);
  for (const MachineFacts::Card& card : around_.cards) {
    if (card.bound_to.empty() || card.bound_to == "nvidia") continue;
    return fmt::format("the {} driver has the GPU: keep it from loading, and reboot", printable(card.bound_to));
  }
  if (around_.container) {
    return "give the container a GPU: `docker run --gpus all` with NVIDIA's container toolkit, `apptainer --nv`, or a "
           "limit of nvidia.com/gpu in Kubernetes";
  }
  if (around_.variables.contains("SLURM_JOB_ID")) return "ask Slurm for a GPU, with --gpus";
  if (around_.cards.empty()) return "use a machine that has an NVIDIA GPU, or train with train.device: cpu";
  if (!around_.module)
    return "load the kernel module with `modprobe nvidia`; if that fails, rebuild it for this kernel, or sign it for "
           "Secure Boot";
  return "run nvidia-smi as root, which makes the device files, and look for NVRM lines in dmesg";
}

void Diagnosis::take_missing_driver(const std::string& reason) {
  fail("driver_library",
       {"no_driver", "there is no NVIDIA driver: " + printable_message(reason), how_to_get_a_driver()});
}

void Diagnosis::take_driver(const DriverFacts& facts) {
  const std::string path = printable(facts.path);
  if (facts.status == kStubStatus) {
    return fail("driver_library",
                {"stub_driver", path + " is the CUDA toolkit's stub, which is only for linking, and not a driver",
                 "take its directory off LD_LIBRARY_PATH and out of /etc/ld.so.conf.d, or remove that link to it"});
  }
  note({"driver_library", Outcome::kOk, path});
  if (check_version(facts)) check_devices(facts);
}

bool Diagnosis::check_version(const DriverFacts& facts) {
  std::string versions = fmt::format("{} runs CUDA up to {}", printable(facts.path), cuda_version(facts.version));
  if (facts.status == kMismatchStatus || facts.status == kCompatibilityStatus) {
    const Status status = status_of(Library::kDriver, facts.status);
    fail("driver_version", {"driver_mismatch",
                            fmt::format("{}: {}; {}, and the kernel module is {}", title_of(status), status.meaning,
                                        versions, around_.module.value_or("not visible")),
                            std::string(status.advice)});
    return false;
  }
  if (build_)
    versions +=
        fmt::format("; this build's CUDA {} needs {}", cuda_version(build_->runtime), least_driver(build_->runtime));
  if (build_ && major_of(facts.version) < major_of(build_->runtime)) {
    fail("driver_version", {"driver_too_old", "the driver is too old: " + versions,
                            fmt::format("update to {}, or build rectool with CUDA {}", least_driver(build_->runtime),
                                        major_of(facts.version))});
  } else {
    note({"driver_version", Outcome::kOk, versions});
  }
  return true;
}

void Diagnosis::check_devices(const DriverFacts& facts) {
  if (facts.status != 0 && facts.status != kNoDeviceStatus && facts.status != kInvalidDeviceStatus) {
    const Status status = status_of(Library::kDriver, facts.status);
    const bool shut_out = !around_.forbidden_files.empty() || (around_.module && around_.device_files.empty());
    return fail("devices", {"driver_failed", fmt::format("cuInit gave {}: {}", title_of(status), status.meaning),
                            shut_out ? how_to_get_a_device() : std::string(status.advice)});
  }
  gpu_count_ = facts.gpus.size();
  const std::string seen = fmt::format("the driver sees {}", count_of(facts.gpus.size(), "GPU"));
  const std::optional<std::string> filter = around_.setting("CUDA_VISIBLE_DEVICES");
  if (device_ < facts.gpus.size()) {
    note({"devices", Outcome::kOk, seen});
  } else if (filter) {
    fail("devices",
         {"device_hidden", fmt::format("there is no GPU {}: {}, and the likely cause is {}", device_, seen, *filter),
          "unset CUDA_VISIBLE_DEVICES or correct it: empty, it hides every GPU, a wrong entry hides those after "
          "it, and the rest are numbered from 0"});
  } else {
    fail("devices",
         {"no_device", fmt::format("there is no GPU {}: {}", device_, seen),
          facts.gpus.empty()
              ? how_to_get_a_device()
              : "choose a lower one with train.device: cuda:N, and start no more workers on a host than it has GPUs"});
  }
  for (size_t index = 0; index < facts.gpus.size(); ++index) check_architecture(index, facts.gpus[index]);
}

void Diagnosis::check_architecture(size_t index, const GpuFacts& gpu) {
  const std::string check = fmt::format("gpu_{}", index);
  const std::string card = fmt::format("{}, {}, compute capability {}", printable(gpu.name),
                                       format_bytes(static_cast<double>(gpu.memory_bytes)), dotted(gpu.capability));
  if (!build_ || runs_on(build_->architectures, gpu.capability)) return note({check, Outcome::kOk, card});
  const std::string finding =
      fmt::format("{}: this build has code only for architectures {}", card, build_->architectures);
  if (index != device_) return note({check, Outcome::kWarning, finding});
  std::string advice = fmt::format("rebuild with -DCMAKE_CUDA_ARCHITECTURES={}", gpu.capability);
  if (gpu.capability < oldest_capability(12'000)) {
    advice = "this GPU is too old for any CUDA that rectool builds with; train with train.device: cpu";
  } else if (gpu.capability < oldest_capability(build_->runtime)) {
    advice = fmt::format(
        "this GPU needs CUDA 12, as {} starts at capability {}: build with that toolkit and "
        "-DCMAKE_CUDA_ARCHITECTURES={}",
        cuda_version(build_->runtime), dotted(oldest_capability(build_->runtime)), gpu.capability);
  }
  fail(check, {"no_kernel_image", finding, advice});
}

}  // namespace rectool
