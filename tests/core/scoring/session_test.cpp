#include <future>

#include <nlohmann/json.hpp>
#include "core/checkpoint/run_directory.h"
#include "core/scoring/request_decoder.h"
#include "core/scoring/session.h"
#include "tests/support/backends.h"
#include "tests/support/catch.h"

namespace rectool::test {

std::optional<std::string> reason_to_skip() { return std::nullopt; }

namespace {

using Row = std::map<std::string, std::string>;

Names split(std::string_view text, std::string_view separator) {
  Names pieces;
  for_each_piece(text, separator, [&](std::string_view piece) { pieces.emplace_back(piece); });
  return pieces;
}

// The stored samples' files have a header, and no quotes.
std::vector<Row> read_rows(const Path& file) {
  const Names lines = split(read_file(file, 1 << 20), "\n");
  const Names header = split(trim(lines.front()), ",");
  std::vector<Row> rows;
  for (const std::string& line : std::span(lines).subspan(1)) {
    if (line.empty()) continue;
    const Names cells = split(trim(line), ",");
    Row& row = rows.emplace_back();
    for (size_t i = 0; i < header.size(); ++i) row[header[i]] = cells.at(i);
  }
  return rows;
}

std::shared_ptr<const FrozenModel> sample_model() {
  return std::make_shared<const FrozenModel>(RunDirectory("format-1/run").checkpoint());
}

std::string as_json(const Row& row) {
  Json object = Json::object();
  for (const char* column : {"user", "shop", "tags", "city", "price"}) object[column] = row.at(column);
  return to_text(object, -1);
}

Batch decode(const Names& objects) {
  static const std::shared_ptr<const FrozenModel> kModel = sample_model();
  static const RequestDecoder kDecoder(*kModel, {.schema = kModel->schema()});
  return kDecoder.decode(std::vector<std::string_view>(objects.begin(), objects.end()), 0, std::nullopt);
}

std::vector<float> score_in_batches(Session& session, std::span<const Row> rows, size_t batch_size) {
  std::vector<float> scores;
  for (size_t first = 0; first < rows.size(); first += batch_size) {
    Names objects;
    for (const Row& row : rows.subspan(first, std::min(batch_size, rows.size() - first)))
      objects.push_back(as_json(row));
    const std::vector<float>& batch = session.score(decode(objects)).predictions.front();
    scores.insert(scores.end(), batch.begin(), batch.end());
  }
  return scores;
}

TEST_CASE("sessions on several threads share one model, and give the scores that predict gave") {
  const std::shared_ptr<const FrozenModel> model = sample_model();
  const std::vector<Row> rows = read_rows("format-1/rows.csv");
  std::vector<float> expected;
  for (const Row& row : read_rows("format-1/scores.csv")) expected.push_back(std::stof(row.at("click_score")));

  std::vector<std::future<std::vector<float>>> threads;
  for (const size_t batch_size : {1, 3, 16, 40}) {
    threads.push_back(std::async(std::launch::async, [&, batch_size] {
      Session session(model, {.max_rows = batch_size});
      std::vector<float> scores;
      for (int round = 0; round < 50; ++round) scores = score_in_batches(session, rows, batch_size);
      return scores;
    }));
  }
  for (auto& thread : threads) CHECK_THAT(thread.get(), Catch::Matchers::Approx(expected).margin(1e-6));
}

TEST_CASE("the values of a request are validated as those of training are") {
  Session session(sample_model(), {.max_rows = 2});
  const Batch batch = decode({R"({"shop": 10})", R"({"price": 1e39})", R"({"user": 123})", R"({"user": "123"})"});

  REQUIRE(batch->problems.size() == 2);
  CHECK(batch->problems[0].message.starts_with("slot 'shop': id 10 is outside [0, 10)"));
  CHECK(batch->problems[1].message.starts_with("slot 'price': '1e39' is not a finite 32-bit number"));
  // The slot is hashed, and an integer still gets the key of its decimal text.
  CHECK(batch->keys.front() == std::vector<Key>{hash_text("123") % 16});
  CHECK(session.score(batch).rows == 2);
}

TEST_CASE("a session refuses a batch that its workspace cannot hold") {
  Session session(sample_model(), {.max_rows = 2});
  CHECK_THROWS_AS(score_in_batches(session, read_rows("format-1/rows.csv"), 3), DataError);
}

TEST_CASE("word2vec cannot be frozen for scoring") {
  CHECK_THROWS_AS(FrozenModel(RunDirectory("word2vec-format-1/run").checkpoint()), ConfigError);
}

}  // namespace
}  // namespace rectool::test
