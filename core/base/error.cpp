#include "core/base/error.h"

#include <filesystem>

#include "core/base/text.h"
#include "kernels/nvidia/check.h"

namespace rectool {

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const GpuError& error) {
    return {ErrorKind::kGpu, error.what()};
  } catch (const std::filesystem::filesystem_error& error) {
    return IoError("{}: {}", printable(error.path1().string()), error.code().message());
  } catch (const std::bad_alloc&) {
    return IoError("out of memory\n  lower train.batch_size, or bound the largest slots with `hash`");
  } catch (const std::exception& error) {
    return IoError("internal error: {}", printable(error.what()));
  }
}

}  // namespace rectool
