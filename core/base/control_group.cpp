#include "core/base/control_group.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>

#include "core/base/text.h"

namespace rectool {
namespace {

bool lists(std::string_view commas, std::string_view wanted) {
  bool found = false;
  for_each_piece(commas, ",", [&](std::string_view each) { found = found || each == wanted; });
  return found;
}

// Its lines are "ID:CONTROLLERS:PATH". Version 2 has one hierarchy, which lists no controller.
std::optional<Path> own_group(const Path& process, std::string_view controller) {
  std::ifstream file(process / "cgroup");
  std::string id;
  std::string controllers;
  for (std::string path; getline(file, id, ':') && getline(file, controllers, ':') && getline(file, path);) {
    if (lists(controllers, controller)) return path;
  }
  return std::nullopt;
}

// The directories of the process's group and of its parents, as far up as they are mounted. A line of mountinfo is
// "ID PARENT DEVICE ROOT MOUNT-POINT ... - TYPE SOURCE OPTIONS" (proc(5)).
std::vector<Path> group_directories(const Path& process, std::string_view type, std::string_view controller) {
  std::vector<Path> directories;
  const std::optional<Path> group = own_group(process, controller);
  std::ifstream mounts(process / "mountinfo");
  for (std::string line; group && getline(mounts, line);) {
    std::istringstream words(line);
    const Names fields(std::istream_iterator<std::string>(words), {});
    if (fields.size() < 8 || fields.end()[-3] != type || (!controller.empty() && !lists(fields.back(), controller)))
      continue;
    directories.emplace_back(fields[4]);
    for (const Path& name : group->lexically_relative(fields[3])) {
      if (name == "..") break;
      directories.push_back(directories.back() / name);
    }
  }
  return directories;
}

}  // namespace

std::optional<double> read_figure(const Path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    double figure = 0;
    if (line.starts_with(key) && std::istringstream(line.substr(key.size())) >> figure) return figure;
  }
  return std::nullopt;
}

ControlGroupLimits read_control_groups(const Path& process) {
  ControlGroupLimits limits;
  // No limit is "max" in version 2, and -1 or a huge number in version 1.
  const auto limit_cores = [&](double quota, double period) {
    if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, quota / period);
  };
  const auto limit_memory = [&](const Path& group, const char* limit_file, std::string_view used_key) {
    if (const std::optional<double> limit = read_figure(group / limit_file)) {
      const double used = read_figure(group / "memory.stat", used_key).value_or(0);
      limits.free_memory = std::min(limits.free_memory, *limit - used);
    }
  };
  for (const Path& group : group_directories(process, "cgroup2", "")) {
    double quota = 0;
    double period = 0;
    std::ifstream(group / "cpu.max") >> quota >> period;
    limit_cores(quota, period);
    limit_memory(group, "memory.max", "anon ");
  }
  for (const Path& group : group_directories(process, "cgroup", "cpu")) {
    limit_cores(read_figure(group / "cpu.cfs_quota_us").value_or(0),
                read_figure(group / "cpu.cfs_period_us").value_or(0));
  }
  for (const Path& group : group_directories(process, "cgroup", "memory"))
    limit_memory(group, "memory.limit_in_bytes", "total_rss ");
  return limits;
}

}  // namespace rectool
