#include "core/diagnosis/machine_facts.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace rectool {
namespace {

namespace fs = std::filesystem;

std::string first_line(const Path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// Sorted; none if the directory cannot be read.
std::vector<Path> entries_of(const Path& directory) {
  std::error_code unreadable;
  std::vector<Path> entries(fs::directory_iterator(directory, unreadable), {});
  std::ranges::sort(entries);
  return entries;
}

bool is_there(const Path& path) { return access(path.c_str(), F_OK) == 0; }

// The line is such as "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27 ...".
std::string module_version(const std::string& line) {
  std::string version;
  for_each_piece(line, " ", [&](std::string_view word) {
    const bool dotted =
        word.find('.') != std::string_view::npos && word.find_first_not_of("0123456789.") == std::string_view::npos;
    if (dotted && version.empty()) version = word;
  });
  return version.empty() ? "of unknown version" : version;
}

}  // namespace

std::optional<std::string> MachineFacts::setting(const std::string& name) const {
  return variables.contains(name) ? std::optional(name + "=" + quote(variables.at(name))) : std::nullopt;
}

MachineFacts read_machine_facts(const Path& root) {
  MachineFacts found;
  for (const Path& device : entries_of(root / "sys/bus/pci/devices")) {
    if (first_line(device / "vendor") != "0x10de" || !first_line(device / "class").starts_with("0x03")) continue;
    std::error_code unbound;
    found.cards.push_back({device.filename(), fs::read_symlink(device / "driver", unbound).filename()});
  }
  if (const Path version = root / "proc/driver/nvidia/version"; is_there(version))
    found.module = module_version(first_line(version));
  for (const Path& file : entries_of(root / "dev")) {
    const std::string name = file.filename();
    const bool numbered = name.starts_with("nvidia") && parse_canonical(name.substr(6));
    if (!numbered && name != "nvidiactl" && name != "nvidia-uvm") continue;
    found.device_files.push_back("/dev/" + name);
    if (access(file.c_str(), R_OK | W_OK) != 0) found.forbidden_files.push_back("/dev/" + name);
  }
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES",
                           "SLURM_JOB_ID", "KUBERNETES_SERVICE_HOST"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets them
    if (const char* value = std::getenv(name)) found.variables[name] = value;
  }
  found.wsl = is_there(root / "dev/dxg");
  found.container = is_there(root / ".dockerenv") || is_there(root / "run/.containerenv") ||
                    is_there(root / ".singularity.d") || found.variables.contains("KUBERNETES_SERVICE_HOST");
  return found;
}

}  // namespace rectool
