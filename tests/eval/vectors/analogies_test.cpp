#include "eval/vectors/analogies.h"

#include "kernels/reference/reference_backend.h"
#include "tests/support/catch.h"

namespace rectool::test {
namespace {

AnalogyScore score_one(const NamedVectors& vectors, const std::array<std::string, 4>& question, Scoring scoring,
                       std::optional<size_t> commonest = {}) {
  ReferenceBackend backend;
  return score_analogies(vectors, {{"section", {question}}}, scoring, commonest, backend).total;
}

TEST_CASE("gensim asks with unit vectors, and Paddle with the vectors as they are") {
  // b - a + c is (-1, 1, 1) of unit vectors, and (-1, 10, 1) otherwise.
  const NamedVectors vectors{{"a", "b", "c", "even", "long"}, 3, {1, 0, 0, 0, 10, 0, 0, 0, 1, -1, 1, 1, -1, 9, 1}};
  CHECK(score_one(vectors, {"a", "b", "c", "even"}, Scoring::kGensim).correct == 1);
  CHECK(score_one(vectors, {"a", "b", "c", "even"}, Scoring::kPaddle).correct == 0);
  CHECK(score_one(vectors, {"a", "b", "c", "long"}, Scoring::kPaddle).correct == 1);
}

TEST_CASE("no spelling of a question's own words is its answer") {
  const NamedVectors vectors{{"a", "Ärger", "c", "ärger", "D"}, 2, {1, 0, 0, 1, 1, 0.1F, 0, 1, 0.5F, 1}};
  CHECK(score_one(vectors, {"a", "ärger", "c", "d"}, Scoring::kGensim).correct == 1);
}

TEST_CASE("a question with an unknown word is left out by gensim, and counted by Paddle") {
  NamedVectors vectors{{"a", "b", "c", "d"}, 2, {1, 0, 0, 1, 1, 0, 0, 1}};
  CHECK_FALSE(score_one(vectors, {"a", "b", "c", "d"}, Scoring::kGensim, 3).accuracy());
  CHECK(score_one(vectors, {"a", "b", "c", "x"}, Scoring::kPaddle).accuracy() == 0.0);
  vectors.names.back() = "<UNK>";
  const AnalogyScore score = score_one(vectors, {"a", "b", "c", "x"}, Scoring::kPaddle);
  CHECK(score.accuracy() == 1.0);
  CHECK(score.covered == 0);
}

}  // namespace
}  // namespace rectool::test
