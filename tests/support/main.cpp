#define CATCH_CONFIG_RUNNER
#include <cstdio>

#include "tests/support/backends.h"
#include "tests/support/catch.h"

// NOLINTNEXTLINE(bugprone-exception-escape): a failure here should end the program
int main(int argc, char** argv) {
  constexpr int kSkipped = 77;  // to CTest, and to the bundle's script
  if (const std::optional<std::string> reason = rectool::test::reason_to_skip()) {
    std::printf("skipped, not passed: %s\n", reason->c_str());
    return kSkipped;
  }
  return Catch::Session().run(argc, argv);
}
