#pragma once

#include "kernels/nvidia/check.h"

// Declares a member that is the function of that name in the member `library_`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name, not an expression
#define RECTOOL_IMPORT(name) decltype(&::name) name = library_.function<decltype(&::name)>(#name)

namespace rectool {

class MissingLibrary : public GpuError {
 public:
  using GpuError::GpuError;
};

// A library that is opened only by the runs that need it. It is never closed, as NVIDIA's leave threads behind.
class SharedLibrary {
 public:
  // Throws MissingLibrary, with the loader's reason and the `remedy`.
  SharedLibrary(const std::string& name, std::string remedy);

  // The file that the loader chose.
  std::string path() const;

  template <class Function>
  Function function(const char* name) const {
    return reinterpret_cast<Function>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_;
  std::string remedy_;
};

}  // namespace rectool
