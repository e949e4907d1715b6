#include "core/base/json.h"

#include <nlohmann/json.hpp>

#include "kernels/random.h"
#include "tests/support/catch.h"

namespace rectool::test {
namespace {

TEST_CASE("an object of any size behaves as the library's ordered one does") {
  Random random(GENERATE(1, 2, 3));
  Json object = Json::object();
  nlohmann::ordered_json expected = nlohmann::ordered_json::object();
  for (int i = 0; i < 400; ++i) {
    const std::string key = std::to_string(random.below(40));
    REQUIRE(object.contains(key) == expected.contains(key));
    if (random.below(2) == 0) {
      REQUIRE(object.erase(key) == expected.erase(key));
    } else {
      object[key] = i;
      expected[key] = i;
    }
    object = i % 2 == 0 ? Json(object) : parse_json(object.dump());
    REQUIRE(object.dump() == expected.dump());
  }
}

TEST_CASE("brackets within strings are not nesting") {
  const Json text = "\\\"" + std::string(100, '[');
  CHECK(parse_json(text.dump()) == text);
  CHECK_THROWS(parse_json(std::string(100, '[') + std::string(100, ']')));
}

}  // namespace
}  // namespace rectool::test
