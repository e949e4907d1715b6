#include <fmt/ranges.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "core/base/json.h"
#include "core/data/split/ranked_rows.h"
#include "core/data/split/seen_rows.h"
#include "core/data/values/pieces.h"
#include "core/data/values/time.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

std::string random_word(Random& random, const Names& letters) {
  std::string word = "w";
  for (size_t count = random.below(6); count > 0; --count) word += letters[random.below(letters.size())];
  return word + "w";
}

std::vector<Key> keys_of(const Names& words) {
  std::vector<Key> keys;
  for (const std::string& word : words) keys.push_back(key_of(word));
  return keys;
}

std::vector<Key> entries_of(const Batch& batch) {
  std::vector<Key> keys;
  for (const uint32_t index : batch->sparse[0].indices) keys.push_back(batch->keys[0][index]);
  return keys;
}

TEST_CASE("dates agree with the C library") {
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    const auto seconds = static_cast<std::time_t>(random.below(8'000'000'000)) - 2'000'000'000;
    const int minutes = 15 * static_cast<int>(random.below(48));
    const std::time_t local = seconds + std::time_t{60} * minutes;
    std::tm parts{};
    std::string text(32, ' ');
    text.resize(
        std::strftime(text.data(), text.size(), round % 2 == 0 ? "%FT%T" : "%Y/%m/%d %T", gmtime_r(&local, &parts)));
    text += fmt::format(".5+{:02}:{:02}", minutes / 60, minutes % 60);
    const double time = static_cast<double>(seconds) + 0.5;
    REQUIRE(parse_date(text) == time);
    gmtime_r(&seconds, &parts);
    REQUIRE(std::cmp_equal(part_of_time(time, TimePart::kHour), parts.tm_hour));
    REQUIRE(std::cmp_equal(part_of_time(time, TimePart::kWeekday) % 7, parts.tm_wday));
  }
  for (const char* text : {"2026-02-29", "2026-13-01", "31/01/2026", "2026-01-31T25:00", "2026-01-31 x", ""})
    CHECK(!parse_date(text));
}

TEST_CASE("a printed list gives its items back") {
  Random random(2);
  for (int round = 0; round < 500; ++round) {
    Names items(random.below(5));
    for (std::string& item : items) item = random_word(random, {"a", " ", ",", "'", "\"", "]", "\\", "\u00e9"});
    Names found;
    for_each_list_item(Json(items).dump(), [&](std::string_view item) { return !found.emplace_back(item).empty(); });
    REQUIRE(found == items);
  }
}

TEST_CASE("any text survives JSON, quotes, escapes and long delimiters") {
  Random random(3);
  Names words(300);
  std::string lines;
  std::string escaped = "label::a\n";
  for (std::string& word : words) {
    word = random_word(random, {"a", " ", ",", "::", "'", "\"", "\\", "\u00e9", "\u4f60", "\t", "{"});
    lines += Json{{"label", 1}, {"a", word}}.dump(-1, ' ', true) + "\n";
    escaped += "1::'";
    for (const char c : word) escaped += (c == '\'' || c == '\\' ? "\\" : "") + std::string{c};
    escaped += "'\n";
  }
  CHECK(entries_of(Data("sparse: [a]", lines, "rows.jsonl").all()) == keys_of(words));
  CHECK(entries_of(Data(R"(sparse: [a], delimiter: '::', quote: "'", escape: '\')", escaped).all()) == keys_of(words));
}

TEST_CASE("an encoding is decoded across the ends of blocks") {
  Random random(4);
  Names words(40'000);
  std::string text = "label,a\n";
  for (std::string& word : words) {
    const size_t count = 1 + random.below(9);
    text += "1,";
    for (size_t i = 0; i < count; ++i) {
      word += "\u4f60";
      text += "\xc4\xe3";
    }
    text += "\n";
  }
  CHECK((entries_of(Data("sparse: [a], encoding: gbk", text).all()) == keys_of(words)));
}

TEST_CASE("a cut keeps equal ranks together, and comes near its share") {
  RankedRows rows;
  for (size_t row = 0; row < 300'000; ++row) rows.add(std::floor(static_cast<double>(row) / 7000), row % 3);
  const double cut = rows.find_cut(0.1).value_or(0);
  CHECK(cut == 39);
  CHECK(std::ranges::count(rows.mark_from(cut), true) == 27'000);
  CHECK(std::ranges::count(rows.mark_last_of_each_owner(), true) == 6000);
}

TEST_CASE("the rows that were seen do not depend on their order or on who saw them") {
  Random random(5);
  std::vector<uint64_t> hashes(200'000);
  for (uint64_t& hash : hashes) hash = random.next();
  RowHistory whole;
  whole.trained.add_hashes(hashes);
  whole.trained.sort();

  RowHistory merged;
  SeenRows other;
  merged.trained.add_hashes(std::span(hashes).last(120'000));
  other.add_hashes(std::span(hashes).first(100'000));
  other.sort();
  merged.trained.merge(other);
  merged.trained.sort();
  CHECK((merged.to_bytes() == whole.to_bytes()));

  const SeenRows read = RowHistory::from_bytes(whole.to_bytes()).trained;
  CHECK(std::ranges::all_of(hashes, [&](uint64_t hash) { return read.contains(hash) == read.covers(hash); }));
  CHECK(std::ranges::count_if(hashes, [&](uint64_t hash) { return read.covers(hash); }) == SeenRows::kMaxHashes);
}

}  // namespace
}  // namespace rectool::test
