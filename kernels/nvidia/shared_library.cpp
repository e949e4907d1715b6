#include "kernels/nvidia/shared_library.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

namespace rectool {

SharedLibrary::SharedLibrary(const std::string& name, std::string remedy)
    : handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)), remedy_(std::move(remedy)) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the text for each thread
  if (handle_ == nullptr) throw MissingLibrary(fmt::format("{} cannot be loaded: {}\n  {}", name, dlerror(), remedy_));
}

std::string SharedLibrary::path() const {
  link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, &map);
  return map->l_name;
}

void* SharedLibrary::symbol(const char* name) const {
  void* found = dlsym(handle_, name);
  if (found == nullptr)
    throw MissingLibrary(fmt::format("{} has no {}: it is too old, or another library\n  {}", path(), name, remedy_));
  return found;
}

}  // namespace rectool
