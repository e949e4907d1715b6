#include "kernels/random.h"
#include "tests/fuzz/targets.h"
#include "tests/support/catch.h"

namespace rectool::test {
namespace {

std::string mutated(std::string text, Random& random) {
  constexpr std::string_view kTelling("0129:;,.|\"#-e \t\r\n\0\xff&*[{", 23);
  for (size_t left = 1 + random.below(3); left > 0 && !text.empty(); --left) {
    const size_t at = random.below(text.size());
    switch (random.below(3)) {
      case 0: text.insert(at, 1, kTelling[random.below(kTelling.size())]); break;
      case 1: text.erase(at, 1 + random.below(3)); break;
      default: text.insert(at, text.substr(random.below(text.size()), random.below(12)));
    }
  }
  return text;
}

TEST_CASE("every parser gives valid rows or a printable refusal, whatever is done to its input") {
  constexpr size_t kMutants = 200;
  for (const FuzzTarget& target : fuzz_targets()) {
    CAPTURE(target.name);
    CHECK(target.check(target.sample));
    Random random(1);
    size_t accepted = 0;
    for (size_t i = 0; i < kMutants; ++i) {
      const std::string input = mutated(std::string(target.sample), random);
      CAPTURE(input);
      accepted += target.check(input) ? 1 : 0;
    }
    CHECK(accepted > kMutants / 20);
  }
}

}  // namespace
}  // namespace rectool::test
