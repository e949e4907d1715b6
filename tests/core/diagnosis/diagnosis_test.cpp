// Machines that a test cannot be run on, as the system would show them.
#include "core/diagnosis/diagnosis.h"

#include "core/gpu/nccl_conditions.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

class Machine {
 public:
  Machine& with(const std::string& file, std::string_view text = "") {
    std::filesystem::create_directories((root_.path() / file).parent_path());
    root_.write(file, text);
    return *this;
  }
  Machine& with_card(const char* bound_to = nullptr) {
    const std::string card = "sys/bus/pci/devices/0000:17:00.0/";
    with(card + "vendor", "0x10de\n").with(card + "class", "0x030200\n");
    with("sys/bus/pci/devices/0000:17:00.1/vendor", "0x10de\n")
        .with("sys/bus/pci/devices/0000:17:00.1/class", "0x040300\n");  // its sound
    if (bound_to != nullptr)
      std::filesystem::create_symlink(Path("../drivers") / bound_to, root_.path() / card / "driver");
    return *this;
  }
  Machine& with_module() {
    return with("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun\n");
  }

  MachineFacts machine() const {
    MachineFacts found = read_machine_facts(root_.path());
    found.container = std::filesystem::exists(root_.path() / ".dockerenv");  // and not by the test's own variables
    found.variables.clear();
    return found;
  }
  // Without `facts`, it has no libcuda.
  std::string verdict(const std::optional<DriverFacts>& facts = {}) const {
    Diagnosis diagnosis(CudaBuild{13'000, "80-real,90"}, machine(), 0);
    facts ? diagnosis.take_driver(*facts) : diagnosis.take_missing_driver("not found");
    return diagnosis.verdict() ? diagnosis.verdict()->cause + ": " + diagnosis.verdict()->advice : "usable";
  }

 private:
  Scratch root_;
};

TEST_CASE("the surroundings are read from the system's files") {
  const MachineFacts found = Machine()
                                 .with_card("nvidia")
                                 .with_module()
                                 .with("dev/nvidia0")
                                 .with("dev/nvidiactl")
                                 .with("dev/nvidia-modeset")
                                 .machine();
  REQUIRE(found.cards.size() == 1);
  CHECK(found.cards[0].bound_to == "nvidia");
  CHECK(found.module == "580.65.06");
  CHECK(found.device_files == Names{"/dev/nvidia0", "/dev/nvidiactl"});
}

TEST_CASE("the advice for a missing driver fits the machine") {
  CHECK_THAT(Machine().verdict(), Says("no_driver: this machine shows no NVIDIA GPU"));
  CHECK_THAT(Machine().with_card().verdict(), Says("no_driver: install NVIDIA's driver 580 or newer"));
  CHECK_THAT(Machine().with_card().with_module().verdict(),
             Says("libraries (libcuda1 or libnvidia-compute) for kernel module 580.65.06"));
  CHECK_THAT(Machine().with_card().with_module().with(".dockerenv").verdict(), Says("--gpus all"));
  CHECK_THAT(Machine().with(".dockerenv").with("dev/nvidia0").verdict(), Says("NVIDIA_DRIVER_CAPABILITIES"));
  CHECK_THAT(Machine().with("dev/dxg").verdict(), Says("in Windows"));
}

TEST_CASE("the advice for a driver without a GPU fits the machine") {
  const DriverFacts blind{"libcuda.so.1", 13'000, 100};
  CHECK_THAT(Machine().with_card("nouveau").verdict(blind), Says("no_device: the nouveau driver has the GPU"));
  CHECK_THAT(Machine().with_card().verdict(blind), Says("modprobe nvidia"));
  CHECK_THAT(Machine().with_card("nvidia").with_module().verdict(blind), Says("nvidia-smi as root"));
}

TEST_CASE("a sandbox that hides the hardware is no fault if the driver works") {
  CHECK(Machine().verdict(DriverFacts{"libcuda.so.1", 13'000, 0, {{"H100", 1, 90}}}) == "usable");
}

TEST_CASE("machine code runs within its major version, and PTX on all that is later") {
  for (const int capability : {80, 86, 89, 90, 100, 120}) CHECK(runs_on("80-real,90", capability));
  CHECK_FALSE(runs_on("80-real,90", 75));
  CHECK_FALSE(runs_on("86-real", 80));
  CHECK_FALSE(runs_on("80-real", 90));
  CHECK(runs_on("80-virtual", 90));
  CHECK(runs_on("native", 75));
}

TEST_CASE("code for one chip's or one family's own instructions runs on no later one") {
  CHECK(runs_on("90a", 90));
  CHECK_FALSE(runs_on("90a", 100));
  CHECK_FALSE(runs_on("100a-virtual", 103));
  CHECK(runs_on("100f", 103));
  CHECK_FALSE(runs_on("100f", 120));
}

TEST_CASE("NCCL is not used where it would fail, or send in the clear what a key is meant to hide") {
  const auto reason = [](const std::vector<GpuWorker>& workers, bool insisted = false) {
    return reason_against_nccl(workers, insisted).value_or("none");
  };
  const std::vector<GpuWorker> one_host{{1, 7, 2, 1}, {2, 7, 2, 1}};
  const std::vector<GpuWorker> two_hosts{{1, 7, 1, 0}, {2, 8, 1, 0}};
  const std::vector<GpuWorker> two_hosts_with_key{{1, 7, 1, 1}, {2, 8, 1, 1}};
  const std::vector<GpuWorker> confined{{1, 7, 1, 0}, {2, 7, 1, 0}};
  CHECK(reason(one_host) == "none");
  CHECK(reason(two_hosts) == "none");
  CHECK_THAT(reason(two_hosts_with_key), Says("does not encrypt"));
  CHECK_THAT(reason(confined), Says("--gpus-per-node"));
  CHECK(reason(two_hosts_with_key, true) == "none");
  CHECK(reason(confined, true) == "none");
  CHECK_THAT(reason({{1, 7, 2, 0}, {1, 7, 2, 0}}, true), Says("share a GPU"));
}

}  // namespace
}  // namespace rectool::test
