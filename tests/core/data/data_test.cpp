#include <numeric>
#include <set>

#include "core/data/order/shuffled_copy.h"
#include "core/data/split/holdout_choice.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

std::vector<Key> keys_of(const Batch& batch, size_t row, size_t slot = 0) {
  const SlotEntries& entries = batch->sparse[slot];
  std::vector<Key> keys;
  for (size_t i = entries.start(row); i < entries.start(row + 1); ++i)
    keys.push_back(batch->keys[slot][entries.indices[i]]);
  return keys;
}

TEST_CASE("only a canonical decimal is its own key") {
  CHECK(key_of("0") == 0);
  CHECK(key_of("18446744073709551615") == UINT64_MAX);
  CHECK(key_of("abc") == 0x78af5f94892f3950);  // XXH3-64, which checkpoints depend on
  for (const char* text : {"07", "7.0", "+7", "-7", "18446744073709551616"}) CHECK(key_of(text) == hash_text(text));
}

TEST_CASE("slot text: any order, bags, vectors, unknown names and absent slots") {
  const Data data("label: y, sparse: [a, b], dense: {v: {dim: 2}, x: {transform: log1p}}",
                  "\xef\xbb\xbfv:1 a:5 uid:x:y a:0\tv:2.5 y:1 x:-3\r\n\r\n y:0  b:5 a:5 x:NA");
  const Batch batch = data.all();
  REQUIRE(batch->rows == 2);
  CHECK(keys_of(batch, 0) == std::vector<Key>{5, 0});
  CHECK(keys_of(batch, 0, 1).empty());
  CHECK(batch->keys[0] == std::vector<Key>{5, 0});
  CHECK(batch->dense == std::vector<float>{1, 2.5F, -std::log1p(3.0F), 0, 0, 0});
  CHECK(batch->dense_missing == std::vector<uint64_t>{1, 1});
  CHECK(batch->labels[0] == std::vector<float>{1, 0});
  CHECK(batch->record_of(1).line == 3);
}

TEST_CASE("a rejected row leaves nothing behind, and the others keep their places") {
  const Data data("label: y, sparse: {a: {size: 9, weighted: true}}, dense: [x]",
                  "y:1 a:1:2 x:1\ny:0 a:2:3 x:5 a:9:1\ny:0 a:3:4");
  const Batch batch = data.all();
  CHECK(batch->positions == std::vector<uint32_t>{0, 2});
  CHECK(batch->keys[0] == std::vector<Key>{1, 3});
  CHECK(batch->sparse[0].values == std::vector<float>{2, 4});
  CHECK(batch->dense == std::vector<float>{1, 0});
  CHECK(batch->sparse[0].largest_id == 9U);
}

TEST_CASE("hashed slots stay within their buckets") {
  const Batch batch = Data("label: y, sparse: {a: {hash: 10}}", "y:1 a:abc\ny:0 a:123456").all();
  CHECK(keys_of(batch, 0) == std::vector<Key>{hash_text("abc") % 10});
  CHECK(keys_of(batch, 1) == std::vector<Key>{hash_text("123456") % 10});
}

TEST_CASE("any text survives CSV quoting, across the blocks in which a file is read") {
  Random random(4);
  std::string text = "note , y,\"a\"\r\n";
  std::vector<std::string> cells;
  std::vector<uint64_t> lines;
  for (uint64_t line = 2; text.size() < 600'000; ++line) {
    std::string& cell = cells.emplace_back("<");
    std::string quoted;
    lines.push_back(line);
    for (size_t left = random.below(60); left > 0; --left) {
      const char c = ",\"\n\r ab\xc3"[random.below(8)];
      cell += c;
      quoted.append(c == '"' ? 2 : 1, c);
      line += c == '\n' ? 1 : 0;
    }
    cell += '>';
    text += fmt::format("5\" disk,{}, \"<{}>\"{}", random.below(2), quoted, random.below(2) == 0 ? "\n" : " \r\n");
  }
  const Batch batch = Data("label: y, sparse: [a], keys: verbatim", text, "rows.csv").all();
  REQUIRE(batch->rows == cells.size());
  for (size_t row = 0; row < batch->rows; ++row) {
    if (keys_of(batch, row) != std::vector{key_of(cells[row])} || batch->record_of(row).line != lines[row])
      FAIL("row " << row);
  }
}

TEST_CASE("whatever the bytes, a batch holds only valid rows") {
  const bool csv = GENERATE(true, false);
  const std::string good = csv ? "1,2,0.5\n" : "y:1 a:2 x:0.5\n";
  Random random(6);
  std::string text = csv ? "y,a,x\n0,1,1\n" : "y:0 a:1 x:1\n";
  for (int row = 0; row < 5000; ++row) {
    std::string line = good;
    for (size_t left = random.below(3); left > 0; --left) {
      line.insert(random.below(line.size()), 1, std::string_view("019:,. e-na\t\0\xff", 14)[random.below(14)]);
    }
    text += line;
  }
  const Batch batch = Data("label: y, sparse: {a: {size: 25}}, dense: [x]", text, csv ? "rows.csv" : "rows.txt").all();
  CHECK(batch->rows > 1000);
  CHECK(batch->skipped() > 1000);
  CHECK(std::ranges::max(batch->keys[0]) < 25);
  CHECK(std::ranges::all_of(batch->dense, [](float x) { return std::isfinite(x); }));
  CHECK(std::ranges::all_of(batch->labels[0], [](float y) { return y == 0 || y == 1; }));
}

// The lines of a pass, in the order of use.
std::vector<uint64_t> order_of(const DatasetPtr& data, const StreamOptions& options, size_t threads = 1) {
  ThreadPool pool(threads);
  std::vector<uint64_t> lines;
  for (BatchStream batches(data, options, pool); !batches.done();) {
    const Batch batch = batches.next();
    for (const Record& record : batch->records) lines.push_back(record.line);
    if (!batches.done() && batch->rows != options.batch_size) FAIL("a short batch before the last");
  }
  return lines;
}

TEST_CASE("a pass over several windows") {
  constexpr size_t kRows = Window::kRecords + 20'001;
  std::string text;
  for (size_t row = 0; row < kRows; ++row)
    text += row % 2 == 0 ? "y:0 a:1 padding:abcdefghij\n" : "y:1 a:2 padding:abcdefghij\n";
  const Data data("label: y, sparse: [a]", text);
  std::vector<uint64_t> source(kRows);
  std::iota(source.begin(), source.end(), 1);
  const std::vector<uint64_t> shuffled = order_of(data.dataset, {1000, 1});

  CHECK((order_of(data.dataset, {1000}) == source));
  CHECK((shuffled != source));
  CHECK((std::set(shuffled.begin(), shuffled.end()).size() == kRows));
  CHECK((order_of(data.dataset, {777, 1}, 3) == shuffled));
  CHECK((order_of(data.dataset, {1000, 2}) != shuffled));
  CHECK(std::ranges::equal(order_of(data.dataset, {1000, 1, 80'000}), std::span(shuffled).subspan(80'000)));

  ThreadPool pool(2);
  Log log;
  const auto holdout = std::make_shared<const Holdout>(choose_holdout(*data.dataset, 0.1, {}, {}, pool, log));
  std::vector<uint64_t> both = order_of(split_of(*data.dataset, Split::kHoldout, holdout), {1000});
  CHECK(static_cast<double>(both.size()) == Approx(0.1 * kRows).epsilon(0.05));
  for (const uint64_t line : order_of(split_of(*data.dataset, Split::kTrain, holdout), {1000, 3})) both.push_back(line);
  std::ranges::sort(both);
  CHECK((both == source));

  auto copied = std::make_shared<Dataset>(*data.dataset);
  copied->shuffled = std::make_shared<const ShuffledCopy>(data.dataset, pool);
  std::vector<uint64_t> mixed = order_of(copied, {1000, 1});
  CHECK((order_of(copied, {777, 1}, 3) == mixed));
  CHECK(std::ranges::equal(order_of(copied, {1000, 1, 80'000}), std::span(mixed).subspan(80'000)));
  for (const std::span<const uint64_t> part : {std::span(mixed).first(5000), std::span(mixed).last(5000)}) {
    const auto early = std::ranges::count_if(part, [](uint64_t line) { return line <= kRows / 2; });
    CHECK(early == Approx(2500).epsilon(0.1));
  }
  std::ranges::sort(mixed);
  CHECK((mixed == source));
}

}  // namespace
}  // namespace rectool::test
