#include "cli/launch/gpu_probes.h"

#include <sys/wait.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/json.h"
#include "core/base/subprocess.h"
#include "kernels/nvidia/shared_library.h"

namespace rectool {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuFacts, name, memory_bytes, capability)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DriverFacts, path, version, status, gpus)

namespace {

struct LibraryProbe {
  std::string_view name;
  Library library;
  std::string_view needed_by;  // empty if by every run
};

constexpr std::array<LibraryProbe, 5> kProbes{{{"kernel", Library::kRuntime, ""},
                                               {"cublas", Library::kCublas, ""},
                                               {"cudnn", Library::kCudnn, "rectool does not need it"},
                                               {"curand", Library::kCurand, "rectool's training does not need it"},
                                               {"nccl", Library::kNccl, "only training on several GPUs needs it"}}};

// Either what the probe found, or why it found nothing.
struct ProbeOutcome {
  Json result;
  std::optional<Diagnosis::Fault> fault;
};

Diagnosis::Fault fault_of(std::string cause, const std::string& message) {
  const size_t end = message.find('\n');
  std::string advice;
  for_each_piece(
      end == std::string::npos ? "" : std::string_view(message).substr(end + 1), "\n", [&](std::string_view line) {
        constexpr std::string_view kLabel = "what to do: ";
        line = trim(line);
        advice.append(advice.empty() ? "" : "; ").append(line.substr(line.starts_with(kLabel) ? kLabel.size() : 0));
      });
  return {std::move(cause), message.substr(0, end), advice};
}

std::string cause_of(const GpuError& error) {
  if (dynamic_cast<const MissingLibrary*>(&error) != nullptr) return "library_missing";
  const std::map<std::string_view, const char*> causes{{"cudaErrorNoKernelImageForDevice", "no_kernel_image"},
                                                       {"cudaErrorUnsupportedPtxVersion", "no_kernel_image"},
                                                       {"cudaErrorInsufficientDriver", "driver_too_old"},
                                                       {"cudaErrorDevicesUnavailable", "device_busy"},
                                                       {"cudaErrorMemoryAllocation", "device_busy"}};
  return error.status() && causes.contains(error.status()->name) ? causes.at(error.status()->name) : "probe_failed";
}

ProbeOutcome probe_in_subprocess(std::string_view name, size_t device, double seconds) {
  constexpr uint64_t kMaxBytesKept = 1 << 20;
  const File output = File::in_memory();
  const File error_output = File::in_memory();
  const Names arguments{"diagnose-cuda", "--probe", std::string(name), "--device", std::to_string(device)};
  const std::optional<int> status = Subprocess(Subprocess::for_self(arguments, output, error_output)).wait(seconds);

  Json heard{{"doing", "starting"}};
  for_each_piece(output.read_end(kMaxBytesKept), "\n", [&](std::string_view line) {
    // A library may print lines of its own.
    if (const Json said = Json::parse(line, nullptr, false); said.is_object()) heard.update(said);
  });
  if (heard.contains("cause")) return {{}, fault_of(heard["cause"], heard["error"])};
  if (heard.contains("result")) return {heard["result"]};

  const std::string doing = printable(heard["doing"].get<std::string>());
  if (!status) {
    return {
        {},
        {{"probe_hung", fmt::format("the {} probe hung for {} {}", name, format_duration(seconds), doing),
          "if nvidia-smi hangs too, the driver is stuck: look for Xid lines in dmesg, and reboot; if the machine is "
          "only slow, raise diagnose-cuda's --timeout"}}};
  }
  std::string errors = error_output.read_end(kMaxBytesKept);
  errors.erase(errors.find_last_not_of('\n') + 1);
  const std::string end = WIFSIGNALED(*status) ? fmt::format("signal {}", WTERMSIG(*status))
                                               : fmt::format("exit code {}", WEXITSTATUS(*status));
  return {{},
          {{"probe_crashed",
            fmt::format("the {} probe crashed with {} {}{}", name, end, doing,
                        errors.empty() ? "" : ", saying " + quote(errors.substr(errors.rfind('\n') + 1))),
            "that library is damaged or mixed with another version: reinstall it, and check LD_LIBRARY_PATH"}}};
}

}  // namespace

void run_probe(const std::string& name, size_t device) {
  const auto say = [](const Json& line) { File::standard_output().write("\n" + to_text(line, -1)); };
  const auto doing = [&](const std::string& step) { say({{"doing", step}}); };
  try {
    if (name == "driver") return say({{"result", nlohmann::json(ask_driver(doing))}});
    const std::optional<size_t> probe = find_named(kProbes, name);
    if (!probe) throw ConfigError("--probe: expected driver, {}", list_names(names_of(kProbes)));
    say({{"result", try_library(kProbes.at(*probe).library, device, doing)}});
  } catch (const GpuError& error) {
    say({{"cause", cause_of(error)}, {"error", error.what()}});
  }
}

Diagnosis examine_driver(size_t device, double seconds) {
  Diagnosis diagnosis(cuda_build(), read_machine_facts(), device);
  const ProbeOutcome outcome = probe_in_subprocess("driver", device, seconds);
  if (!outcome.fault) {
    diagnosis.take_driver(nlohmann::json(outcome.result).get<DriverFacts>());
  } else if (outcome.fault->cause == "library_missing") {
    diagnosis.take_missing_driver(outcome.fault->finding);
  } else {
    diagnosis.fail("driver_library", *outcome.fault);
  }
  return diagnosis;
}

void try_libraries(Diagnosis& diagnosis, size_t device, double seconds) {
  // Without a working kernel, each library would fail in words of its own that hide the cause.
  bool possible = !diagnosis.verdict();
  for (const LibraryProbe& probe : kProbes) {
    const std::string name(probe.name);
    if (!possible) {
      diagnosis.note({name, Diagnosis::Outcome::kSkipped, "needs the checks above"});
      continue;
    }
    const auto [result, fault] = probe_in_subprocess(name, device, seconds);
    if (!fault) {
      diagnosis.note({name, Diagnosis::Outcome::kOk, printable(result.get<std::string>())});
    } else if (probe.needed_by.empty()) {
      diagnosis.fail(name, *fault);
      possible = probe.library != Library::kRuntime;
    } else {
      diagnosis.note({name, Diagnosis::Outcome::kWarning,
                      fmt::format("{}; {}; {}", fault->finding, probe.needed_by, fault->advice)});
    }
  }
}

size_t require_gpu(size_t device) {
  const Diagnosis diagnosis = examine_driver(device, kProbeSeconds);
  const std::optional<Diagnosis::Fault>& verdict = diagnosis.verdict();
  if (!verdict) return diagnosis.gpu_count();
  throw GpuError(fmt::format("cannot use the GPU ({}): {}\n  {}\n  `rectool diagnose-cuda` shows every check",
                             verdict->cause, verdict->finding, verdict->advice));
}

}  // namespace rectool
