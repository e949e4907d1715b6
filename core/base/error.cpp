#include "core/base/error.h"

#include <filesystem>

#include "core/base/signals.h"
#include "core/base/text.h"
#include "kernels/nvidia/check.h"

namespace rectool {
namespace {

Error internal_error(const std::exception& error) { return IoError("internal error: {}", printable(error.what())); }

}  // namespace

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const GpuError& error) {
    return {ErrorKind::kGpu, error.what()};
  } catch (const std::filesystem::filesystem_error& error) {
    return IoError("{}: {}", printable(error.path1().string()), error.code().message());
  } catch (const std::system_error& error) {
    // This is how std::thread says that the system has refused one.
    if (error.code() != std::errc::resource_unavailable_try_again) return internal_error(error);
    return ConfigError(
        "the system does not allow so many threads\n  lower train.threads, or raise `ulimit -u`, `ulimit -v` or the "
        "container's limit on processes");
  } catch (const Interrupted& interrupted) {
    return {static_cast<ErrorKind>(interrupted.exit_code()), fmt::format("stopped by signal {}", interrupted.signal)};
  } catch (const std::bad_alloc&) {
    return IoError("out of memory\n  lower train.batch_size, or bound the largest slots with `hash`");
  } catch (const std::exception& error) {
    return internal_error(error);
  }
}

}  // namespace rectool
