#pragma once

#include <string_view>
#include <vector>

namespace rectool::test {

// A parser, and what must hold whatever it is given. libFuzzer and the seeded property test both drive these.
struct FuzzTarget {
  std::string_view name;
  std::string_view sample;  // valid input, to be mutated
  // Throws std::logic_error if a property fails. Returns whether anything was accepted.
  bool (*check)(std::string_view input);
};

std::vector<FuzzTarget> fuzz_targets();

}  // namespace rectool::test
