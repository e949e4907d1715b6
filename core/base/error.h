#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace rectool {

// The values are the process's exit codes. A signal's is beyond these.
enum class ErrorKind { kIo = 1, kConfig = 2, kData = 3, kDiverged = 4, kCluster = 5, kGpu = 6 };

// A failure that the user can act on. The first line names the cause; further lines, indented, give the next step.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

template <ErrorKind Kind>
class ErrorOf : public Error {
 public:
  template <class... Args>
  explicit ErrorOf(fmt::format_string<Args...> format, Args&&... args)
      : Error(Kind, fmt::format(format, std::forward<Args>(args)...)) {}
};

using IoError = ErrorOf<ErrorKind::kIo>;
using ConfigError = ErrorOf<ErrorKind::kConfig>;
using DataError = ErrorOf<ErrorKind::kData>;
using DivergenceError = ErrorOf<ErrorKind::kDiverged>;
using ClusterError = ErrorOf<ErrorKind::kCluster>;

// The exception being handled, whatever its type, as a message and an exit code.
Error current_error();

}  // namespace rectool
