#include "kernels/nvidia/driver.h"

#include "kernels/nvidia/shared_library.h"

// The little of cuda.h that is needed here, which NVIDIA keeps stable.
enum class DriverResult : int {};
DriverResult cuInit(unsigned flags);
DriverResult cuDriverGetVersion(int* version);
DriverResult cuDeviceGetCount(int* count);
DriverResult cuDeviceGet(int* device, int ordinal);
DriverResult cuDeviceGetName(char* name, int length, int device);
DriverResult cuDeviceTotalMem_v2(size_t* bytes, int device);
DriverResult cuDeviceGetAttribute(int* value, int attribute, int device);

namespace rectool {

template <>
struct LibraryOf<DriverResult> {
  static constexpr Library kValue = Library::kDriver;
};

namespace {

constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

class Driver {
 public:
  DriverFacts ask(const std::function<void(const std::string&)>& doing) {
    DriverFacts facts{library_.path()};
    cuDriverGetVersion(&facts.version);  // only the stub fails here, and cuInit tells of that
    doing("in cuInit of " + facts.path);
    facts.status = static_cast<int>(cuInit(0));
    if (facts.status != 0) return facts;
    doing("listing the GPUs");
    int count = 0;
    RECTOOL_CHECK(checker_, cuDeviceGetCount(&count));
    for (int ordinal = 0; ordinal < count; ++ordinal) facts.gpus.push_back(ask_gpu(ordinal));
    return facts;
  }

 private:
  GpuFacts ask_gpu(int ordinal) {
    int device = 0;
    std::array<char, 256> name{};
    size_t bytes = 0;
    int major = 0;
    int minor = 0;
    RECTOOL_CHECK(checker_, cuDeviceGet(&device, ordinal));
    RECTOOL_CHECK(checker_, cuDeviceGetName(name.data(), name.size() - 1, device));
    RECTOOL_CHECK(checker_, cuDeviceTotalMem_v2(&bytes, device));
    RECTOOL_CHECK(checker_, cuDeviceGetAttribute(&major, kCapabilityMajor, device));
    RECTOOL_CHECK(checker_, cuDeviceGetAttribute(&minor, kCapabilityMinor, device));
    return {name.data(), bytes, 10 * major + minor};
  }

  Checker checker_;
  SharedLibrary library_{"libcuda.so.1", "it comes with the NVIDIA driver, not with the CUDA toolkit"};
  RECTOOL_IMPORT(cuInit);
  RECTOOL_IMPORT(cuDriverGetVersion);
  RECTOOL_IMPORT(cuDeviceGetCount);
  RECTOOL_IMPORT(cuDeviceGet);
  RECTOOL_IMPORT(cuDeviceGetName);
  RECTOOL_IMPORT(cuDeviceTotalMem_v2);
  RECTOOL_IMPORT(cuDeviceGetAttribute);
};

}  // namespace

DriverFacts ask_driver(const std::function<void(const std::string&)>& doing) {
  doing("loading libcuda.so.1");
  return Driver().ask(doing);
}

}  // namespace rectool
