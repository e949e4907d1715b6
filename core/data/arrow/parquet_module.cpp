#include "core/data/arrow/parquet_module.h"

#include <dlfcn.h>
#include <link.h>

#include "core/base/error.h"
#include "core/base/file.h"

namespace rectool {
namespace {

// Gives the executable, or the Python extension, that this code is a part of.
Path own_file() {
  Dl_info symbol;
  link_map* loaded = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &symbol, reinterpret_cast<void**>(&loaded), RTLD_DL_LINKMAP);
  return loaded != nullptr && *loaded->l_name != '\0' ? Path(loaded->l_name)
                                                      : std::filesystem::read_symlink("/proc/self/exe");
}

// The module lies in lib/rectool, which is beside that file, or beside its folder.
const ParquetModule* open_parquet_module(const std::string& needed_by) {
  const Path folder = own_file().parent_path();
  for (const Path& prefix : {folder, folder.parent_path()}) {
    const Path file = prefix / "lib/rectool/librectool_parquet.so";
    if (!std::filesystem::exists(file)) continue;
    void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* const entry = library != nullptr ? dlsym(library, "rectool_parquet_module_2") : nullptr;
    if (entry != nullptr) return reinterpret_cast<decltype(&rectool_parquet_module_2)>(entry)();
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this message for each thread.
    throw IoError("{}: cannot load the Parquet module: {}\n  install rectool again", needed_by, dlerror());
  }
  throw IoError(
      "{}: this rectool was built without Apache Arrow, so it has no Parquet\n  build it with ./run.sh build, or use "
      "CSV",
      needed_by);
}

}  // namespace

const ParquetModule& parquet_module(const std::string& needed_by) {
  static const ParquetModule* const module = open_parquet_module(needed_by);
  return *module;
}

}  // namespace rectool
