#include "net/params/geo_merge.h"

#include "tests/support/catch.h"

namespace rectool::test {
namespace {

TEST_CASE("a geo server forgets the velocity of a key that has expired") {
  const Layout layout{.tables = {{"user", {{.dim = 1}}}}};
  GeoMerge geo(layout, {});
  const auto merge = [&](Key key, uint64_t step) {
    ChangeSum sum{.keys = {{key}}, .counts = {2}};
    sum.rows.reshape(layout, sum.keys);
    sum.rows.gradients(0)(0, 0) = 1;
    geo.merge(sum, 2, step);
    return sum.rows.gradients(0)(0, 0);
  };
  const float without_velocity = merge(7, 10);
  merge(8, 20);
  CHECK(geo.drop_idle(0, 20, 10) == 1);
  CHECK(merge(7, 30) == without_velocity);
  CHECK(merge(8, 30) > without_velocity);
}

}  // namespace
}  // namespace rectool::test
