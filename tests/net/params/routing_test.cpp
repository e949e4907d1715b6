#include "net/params/routing.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

const Layout& routed_layout() {
  static const Layout layout{.dense = {{.name = "w", .rows = 1, .cols = 7}},
                             .tables = {{"a", {{.dim = 2}}}, {"empty", {{.dim = 1}}}, {"b", {{.dim = 3}}}}};
  return layout;
}

TEST_CASE("the servers' sums of routed changes are the sums of the changes") {
  const size_t servers = GENERATE(1, 3, 8);
  const Layout& layout = routed_layout();
  const std::array<KeySets, 2> keys{KeySets{{1, 2, 900}, {}, {5}}, KeySets{{2, 7}, {}, {5, UINT64_MAX}}};
  Random random(servers);
  std::map<std::tuple<size_t, Key, size_t>, float> expected;
  std::vector<float> expected_dense(layout.dense_size());
  std::vector<std::vector<std::string>> messages(servers);
  for (const KeySets& own : keys) {
    const std::vector<float> dense = random_floats(layout.dense_size(), random);
    std::ranges::transform(expected_dense, dense, expected_dense.begin(), std::plus());
    BatchRows rows;
    rows.reshape(layout, own);
    for (size_t table = 0; table < own.size(); ++table) {
      const Matrix gradients = rows.gradients(table);
      for (size_t i = 0; i < gradients.rows * gradients.cols; ++i) {
        gradients.data[i] = random.symmetric(1);
        expected[{table, own[table][i / gradients.cols], i % gradients.cols}] += gradients.data[i];
      }
    }
    for (size_t server = 0; server < servers; ++server) {
      ByteWriter writer;
      Routing(own, servers).put_change(writer, server, layout, dense.data(), rows);
      messages[server].push_back(writer.take());
    }
  }

  decltype(expected) found;
  std::vector<float> found_dense;
  for (size_t server = 0; server < servers; ++server) {
    std::array readers{ByteReader(messages[server][0]), ByteReader(messages[server][1])};
    ChangeSum sum;
    sum.set(readers, layout, dense_range_of(layout, server, servers));
    found_dense.insert(found_dense.end(), sum.dense.begin(), sum.dense.end());
    for (size_t table = 0; table < sum.keys.size(); ++table) {
      const Matrix sums = sum.rows.gradients(table);
      for (size_t i = 0; i < sums.rows * sums.cols; ++i)
        found[{table, sum.keys[table][i / sums.cols], i % sums.cols}] += sums.data[i];
    }
  }
  CHECK(found == expected);
  CHECK(found_dense == expected_dense);
}

TEST_CASE("consecutive ids spread evenly over the servers") {
  std::array<size_t, 7> counts{};
  for (Key key = 0; key < 7000; ++key) ++counts.at(range_of(key, counts.size()));
  for (const size_t count : counts) CHECK((count > 900 && count < 1100));
}

TEST_CASE("a model's setup survives the wire, and any shorter message is refused") {
  const std::string bytes = encode(ShardSetup{.layout = routed_layout(), .seed = 5, .server = 1, .servers = 2});
  CHECK(encode(decode_setup(bytes)) == bytes);
  for (size_t length = 0; length < bytes.size(); ++length)
    CHECK_THROWS_AS(decode_setup(bytes.substr(0, length)), ClusterError);
}

}  // namespace
}  // namespace rectool::test
