// Each quick way of reading, against the plain one.
#include <hwy/targets.h>

#include <charconv>
#include <map>

#include "core/data/batch_builder.h"
#include "core/data/cache/cache_file.h"
#include "core/data/key_numbering.h"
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

// With raw values kept, no shortcut is taken.
void check_against_general_way(const Data& data) {
  const Batch quick = data.all();
  Dataset with_text = *data.dataset;
  with_text.keep_raw_values = true;
  const Batch plain = build_batch(with_text, quick->records);
  CHECK(quick->rows > 1000);
  CHECK(quick->positions == plain->positions);
  CHECK(quick->keys == plain->keys);
  CHECK(quick->labels == plain->labels);
  CHECK(quick->dense == plain->dense);
  CHECK(std::ranges::equal(quick->sparse, plain->sparse, {}, &SlotEntries::offsets, &SlotEntries::offsets));
  CHECK(std::ranges::equal(quick->sparse, plain->sparse, {}, &SlotEntries::indices, &SlotEntries::indices));
  CHECK(quick->dense_missing == plain->dense_missing);
  CHECK(std::ranges::equal(quick->problems, plain->problems, {}, &Problem::message, &Problem::message));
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
  check_against_general_way(data);
}

TEST_CASE("scanning a row's first tokens changes no row and no problem") {
  Random random(5);
  const std::array names{"a", "a", "b", "ab", "x", "x", "x", "fifteen_letters", "sixteen__letters", "other", "y", ""};
  const std::array gaps{" ", " ", " ", " ", " ", " ", " ", " ", " ", " ", " ", " ", "  ", "\t", ":", "\x01 "};
  std::string text = "y:0 a:1 b:1 ab:1 fifteen_letters:1 sixteen__letters:1 x:1 x:2\n";
  for (int row = 0; row < 8000; ++row) {
    text += fmt::format("y:{}{}", random.below(20) / 9, row % 2 == 0 ? " x:0.5 x:12345678" : "");
    for (size_t left = random.below(5); left > 0; --left) {
      text += fmt::format("{}{}:{}", gaps.at(random.below(gaps.size())), names.at(random.below(names.size())),
                          random_text(random, kNearlyDigits, 10));
    }
    text += "\n";
  }
  const Data data("label: y, sparse: [a, b, ab, fifteen_letters, sixteen__letters], dense: {x: {dim: 2}}", text);
  check_against_general_way(data);
}

// The block as the cache would give it.
Block packed_block(const Data& data, const Batch& source) {
  Block block{.text = pack_frame(*data.dataset, {.records = source->records}),
              .source = source->windows.front()->blocks.front()->source};
  unpack_frame(block);
  return block;
}

TEST_CASE("packed rows give the batch that their text gives") {
  // The slots turn irregular at different rows, so both ways of decoding a column meet at every kind of boundary.
  const size_t regular_rows = GENERATE(0, 31, 32, 100, 400);
  Random random(regular_rows);
  std::string text;
  for (size_t row = 0; row < 400; ++row) {
    text += fmt::format("y:{} w:{} x:{}", row % 2, random.below(3), row % 7 == 0 ? "NA" : std::to_string(row));
    const auto add = [&](size_t regular, const auto& token) {
      for (size_t left = row < regular ? 1 : random.below(4); left > 0; --left) text += token();
    };
    add(regular_rows, [&] { return fmt::format(" a:{}", random.below(row % 90 == 89 ? 1000 : 50)); });
    add(2 * regular_rows, [&] { return fmt::format(" b:{}", random.next() >> random.below(64)); });
    add(3 * regular_rows, [&] { return fmt::format(" c:{}:0.{}", random.below(9), row); });
    text += "\n";
  }
  const Data data("label: y, weight: w, sparse: {a: {size: 50}, b: {}, c: {weighted: true, hash: 5}}, dense: [x]",
                  text);
  const Batch plain = data.all();
  const Block block = packed_block(data, plain);
  const Batch quick = build_batch(*data.dataset, block.records);
  CHECK(std::ranges::count_if(block.records, &Record::is_packed) > 300);
  CHECK(quick->positions == plain->positions);
  CHECK(quick->keys == plain->keys);
  CHECK(quick->labels == plain->labels);
  CHECK(quick->weights == plain->weights);
  CHECK(quick->dense == plain->dense);
  CHECK(quick->dense_missing == plain->dense_missing);
  for (size_t slot = 0; slot < 3; ++slot) {
    CHECK(quick->sparse[slot].offsets == plain->sparse[slot].offsets);
    CHECK(quick->sparse[slot].indices == plain->sparse[slot].indices);
    CHECK(quick->sparse[slot].values == plain->sparse[slot].values);
  }
  CHECK(quick->sparse[1].offsets.empty() == (regular_rows == 400));
}

TEST_CASE("no packed row, however it is changed, becomes a bad one") {
  const Data data(
      "label: {y: {classes: 3}}, weight: w, sparse: {a: {size: 9, weighted: true}, b: {size: 9}}, dense: [x]",
      "y:2 w:1 a:8:1 a:3:2 b:4 x:5");
  const Block block = packed_block(data, data.all());
  const std::string_view packed = block.records.front().packed;
  REQUIRE_FALSE(packed.empty());

  size_t refused = 0;
  for (size_t change = 0; change < 256 * packed.size(); ++change) {
    std::string bytes(packed);
    bytes[change / 256] = static_cast<char>(change % 256);
    try {
      const Batch batch =
          build_batch(*data.dataset, std::vector{Record{.source = block.source.get(), .packed = bytes}});
      const float label = batch->labels[0][0];
      const auto in_range = [](Key key) { return key < 9; };
      const bool sound = std::ranges::all_of(batch->keys[0], in_range) &&
                         std::ranges::all_of(batch->keys[1], in_range) && (label == 0 || label == 1 || label == 2) &&
                         std::isfinite(batch->dense[0]) && batch->weights[0] >= 0 &&
                         batch->sparse[0].values.size() == batch->sparse[0].indices.size();
      if (!sound) FAIL("byte " << change / 256 << " as " << change % 256);
    } catch (const IoError&) {
      ++refused;
    }
  }
  CHECK(refused > 2000);
  for (size_t length = 1; length < packed.size(); ++length) {
    const Record cut{.source = block.source.get(), .packed = packed.substr(0, length)};
    CHECK_THROWS_AS(build_batch(*data.dataset, std::vector{cut}), IoError);
  }
}

TEST_CASE("keys are numbered in order of first use, however the table grows") {
  Random random(4);
  KeyNumbering numbering;
  for (const size_t different : {1, 700, 30'000, 5}) {
    numbering.restart();
    std::map<Key, uint32_t> expected;
    for (const size_t count : {0, 1, 1500, 40'000}) {
      std::vector<Key> keys(count);
      for (Key& key : keys) key = random.below(different) << 31;
      std::vector<uint32_t> numbers(count);
      numbering.number(keys, numbers);
      for (size_t i = 0; i < count; ++i) {
        const uint32_t number = expected.emplace(keys[i], expected.size()).first->second;
        if (numbers[i] != number || numbering.keys()[number] != keys[i]) FAIL("key " << i << " of " << count);
      }
      CHECK(numbering.keys().size() == expected.size());
    }
  }
}

}  // namespace
}  // namespace rectool::test
