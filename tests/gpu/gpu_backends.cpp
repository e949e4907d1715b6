#include "tests/gpu/gpu_backends.h"

#include "tests/support/backends.h"

namespace rectool::test {

std::unique_ptr<GpuBackend> open_test_gpu(Precision precision) {
  static ThreadPool pool(2);
  return open_gpu(0, precision, pool);
}

// Only the lack of a driver or a card is a reason. Any other failure is the tests' to report.
std::optional<std::string> reason_to_skip() {
  try {
    open_test_gpu();
  } catch (const GpuError& error) {
    const int code = error.status() && error.status()->library == Library::kRuntime ? error.status()->code : 0;
    if (code == 34 || code == 35 || code == 100) return error.what();
  }
  return std::nullopt;
}

void for_each_backend(const std::function<void(Backend&, Backend&)>& test) {
  const std::unique_ptr<GpuBackend> gpu = open_test_gpu();
  test(*gpu, *gpu);
}

}  // namespace rectool::test
