#include "core/base/control_group.h"

#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

// A process's view of /proc and /sys.
struct Groups {
  Scratch scratch;
  std::string mounts;

  void write(const Path& name, std::string_view text) const {
    std::filesystem::create_directories((scratch.path() / name).parent_path());
    scratch.write(name, text);
  }
  void mount(std::string_view root, const Path& place, std::string_view type, std::string_view options) {
    mounts += fmt::format("30 24 0:26 {} {} rw shared:4 - {} cgroup {}\n", root, (scratch.path() / place).string(),
                          type, options);
    write("mountinfo", mounts);
  }
};

TEST_CASE("under cgroup v2 the tightest limits of a group and its parents count") {
  Groups groups;
  groups.write("cgroup", "0::/slurm/job_7/step_0\n");
  groups.mount("/", "sys", "cgroup2", "rw");
  groups.write("sys/slurm/job_7/cpu.max", "400000 100000\n");
  groups.write("sys/slurm/job_7/memory.max", "1000\n");
  groups.write("sys/slurm/job_7/memory.stat", "anon 300\nfile 500\n");
  groups.write("sys/slurm/job_7/step_0/cpu.max", "max 100000\n");
  groups.write("sys/slurm/job_7/step_0/memory.max", "max\n");
  groups.write("sys/slurm/job_8/cpu.max", "100000 100000\n");
  const ControlGroupLimits limits = read_control_groups(groups.scratch.path());
  CHECK(limits.cores == 4);
  CHECK(limits.free_memory == 700);
}

TEST_CASE("under cgroup v1 each controller has its own path, of which a container sees only the end") {
  Groups groups;
  groups.write("cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/pods/a\n3:memory:/pods/a/main\n0::/\n");
  groups.mount("/pods/a", "cpu", "cgroup", "rw,cpu,cpuacct");
  groups.mount("/", "memory", "cgroup", "rw,memory");
  groups.write("cpu/cpu.cfs_quota_us", "250000\n");
  groups.write("cpu/cpu.cfs_period_us", "100000\n");
  groups.write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  groups.write("memory/pods/a/main/memory.limit_in_bytes", "1000\n");
  groups.write("memory/pods/a/main/memory.stat", "rss 1\ntotal_rss 100\n");
  CHECK(read_control_groups(groups.scratch.path()).cores == 2.5);
  CHECK(read_control_groups(groups.scratch.path()).free_memory == 900);
  groups.write("cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(std::isinf(read_control_groups(groups.scratch.path()).cores));
}

}  // namespace
}  // namespace rectool::test
