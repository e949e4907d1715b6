// Each quick way of reading, against the plain one.
#include <hwy/targets.h>

#include <charconv>

#include "core/data/batch_builder.h"
#include "core/data/cache_directory.h"
#include "kernels/cpu/byte_marks.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

std::string random_text(Random& random, std::string_view alphabet, size_t longest) {
  std::string text(random.below(longest + 1), ' ');
  for (char& c : text) c = alphabet[random.below(random.below(8) == 0 ? alphabet.size() : 10)];
  return text;
}

constexpr std::string_view kNearlyDigits = "0123456789...-e/;\xb9\xff";

TEST_CASE("marks are found at any length, with any instruction set") {
  const int64_t supported = hwy::SupportedTargets();
  Random random(1);
  std::vector<uint32_t> found;
  for (size_t size = 0; size < 300; ++size) {
    std::string text(size, 'a');
    std::vector<uint32_t> expected;
    for (uint32_t at = 0; at < size; ++at) {
      text[at] = static_cast<char>(random.below(size % 3 == 0 ? 34 : 256));
      if (text[at] == ':' || static_cast<unsigned char>(text[at]) <= ' ') expected.push_back(at);
    }
    expected.push_back(size);
    for (int64_t targets = supported; targets != 0; targets &= targets - 1) {
      hwy::SetSupportedTargetsForTest(targets);
      find_marks(text, ':', found);
      hwy::SetSupportedTargetsForTest(0);
      REQUIRE(std::ranges::equal(expected, std::span(found).first(expected.size())));
    }
  }
}

TEST_CASE("canonical decimals are those that the library reads and writes back") {
  Random random(2);
  for (int i = 0; i < 50'000; ++i) {
    const std::string text = random_text(random, kNearlyDigits, 21);
    uint64_t value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    if (parse_canonical(text) != (std::to_string(value) == text ? std::optional(value) : std::nullopt)) FAIL(text);
  }
  SUCCEED();
}

TEST_CASE("the builder's shortcuts change no row and no problem") {
  Random random(3);
  std::string text = "y:0 a:1 b:1 x:1 v:1|2\n";
  for (int row = 0; row < 8000; ++row) {
    const auto value = [&] {
      return row % 2 == 0 ? random_text(random, kNearlyDigits, 9) : std::to_string(random.below(999));
    };
    const auto number = [&] { return random_text(random, kNearlyDigits, 9); };
    text += fmt::format("y:1 a:{} b:{} x:{} v:{}|{}{}\n", value(), value(), number(), number(), number(),
                        row % 50 == 0 ? " v:1" : "");
  }
  const Data data("label: y, sparse: {a: {}, b: {size: 5000}}, dense: {x: {transform: log1p}, v: {dim: 2}}", text);
  const Batch quick = data.all();
  Dataset spelt = *data.dataset;
  spelt.spelt = true;
  const Batch plain = BatchBuilder::build(spelt, quick->records);
  CHECK(quick->rows > 1000);
  CHECK(quick->positions == plain->positions);
  CHECK(quick->keys == plain->keys);
  CHECK(quick->dense == plain->dense);
  CHECK(quick->dense_missing == plain->dense_missing);
  CHECK(std::ranges::equal(quick->problems, plain->problems, {}, &Problem::message, &Problem::message));
}

TEST_CASE("no packed row, however it is changed, becomes a bad one") {
  const Data data("label: {y: {classes: 3}}, weight: w, sparse: {a: {size: 9, weighted: true}}, dense: [x]",
                  "y:2 w:1 a:8:1 a:3:2 x:5");
  Log log;
  Dataset cached = *data.dataset;
  cached.cache = std::make_shared<CacheDirectory>(data.scratch.path(), 1, log);
  const Batch source = data.all();
  ByteWriter writer;
  BatchBuilder::pack(cached, {.records = source->records}, writer);
  const std::string packed = writer.take().substr(sizeof(uint64_t) + sizeof(uint32_t));
  REQUIRE(packed.starts_with(Record::kPackedMark));

  size_t refused = 0;
  for (size_t change = 256; change < 256 * packed.size(); ++change) {
    std::string bytes = packed;
    bytes[change / 256] = static_cast<char>(change % 256);
    try {
      const Batch batch = BatchBuilder::build(cached, {{bytes, source->records.front().source, 1}});
      const float label = batch->labels[0][0];
      const bool sound = std::ranges::all_of(batch->keys[0], [](Key key) { return key < 9; }) &&
                         (label == 0 || label == 1 || label == 2) && std::isfinite(batch->dense[0]) &&
                         batch->weights[0] >= 0 && batch->sparse[0].values.size() == batch->sparse[0].indices.size();
      if (!sound) FAIL("byte " << change / 256 << " as " << change % 256);
    } catch (const IoError&) {
      ++refused;
    }
  }
  CHECK(refused > 2000);
}

}  // namespace
}  // namespace rectool::test
