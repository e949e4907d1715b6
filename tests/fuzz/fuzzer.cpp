// libFuzzer's entry. FUZZ_TARGET names the target; without it, the program writes each one's sample to a corpus.
#include <cstdlib>

#include "core/base/atomic_file.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "tests/fuzz/targets.h"

namespace {

rectool::test::FuzzTarget chosen_target() {
  const auto targets = rectool::test::fuzz_targets();
  const char* name = std::getenv("FUZZ_TARGET");  // NOLINT(concurrency-mt-unsafe)
  if (name != nullptr) return targets.at(rectool::find_named(targets, name).value());
  for (const auto& target : targets) {
    const rectool::Path corpus = rectool::Path("corpus") / target.name;
    std::filesystem::create_directories(corpus);
    rectool::write_file(corpus / "sample", target.sample);
  }
  std::_Exit(0);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const rectool::test::FuzzTarget target = chosen_target();
  target.check({data, size});
  return 0;
}
