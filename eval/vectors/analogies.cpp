#include "eval/vectors/analogies.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/data/files/listing.h"
#include "core/word2vec/word_reader.h"

namespace rectool {
namespace {

constexpr size_t kGensimWords = 300'000;
constexpr size_t kCandidatesAtOnce = 512;

// Words that differ only in case are one word, and the commonest spelling stands for it.
class Spellings {
 public:
  explicit Spellings(std::span<const std::string> names) {
    for (const std::string& name : names) main_.push_back(rows_.emplace(lower_case(name), main_.size()).first->second);
  }

  std::optional<size_t> find(const std::string& folded) const {
    const auto found = rows_.find(folded);
    return found == rows_.end() ? std::nullopt : std::optional(found->second);
  }
  size_t main(size_t row) const { return main_[row]; }

 private:
  std::unordered_map<std::string, size_t> rows_;
  std::vector<size_t> main_;
};

struct Question {
  size_t section = 0;
  std::array<size_t, 4> rows{};
  std::optional<size_t> answer;
  float best = -std::numeric_limits<float>::infinity();
};

// Questions share few words. So each of those is scored against every candidate once, and a question only adds three
// such scores.
void answer(std::span<Question> questions, const NamedVectors& vectors, const Spellings& raw_values, size_t candidates,
            bool unit_terms, Backend& backend) {
  const auto append = [&](std::vector<float>& matrix, size_t row, bool unit) {
    const float scale = unit ? vectors.inverse_length(row) : 1;
    for (size_t c = 0; c < vectors.dim; ++c) matrix.push_back(scale * vectors.matrix()(row, c));
  };
  std::unordered_map<size_t, size_t> term_of;
  std::vector<float> terms;
  for (const Question& question : questions) {
    for (const size_t row : std::span(question.rows).first(3)) {
      if (term_of.emplace(row, term_of.size()).second) append(terms, row, unit_terms);
    }
  }

  std::vector<float> units;
  std::vector<float> products(term_of.size() * kCandidatesAtOnce);
  for (size_t first = 0; first < candidates && !questions.empty(); first += kCandidatesAtOnce) {
    const Matrix scores = packed(products.data(), term_of.size(), std::min(kCandidatesAtOnce, candidates - first));
    units.clear();
    for (size_t i = 0; i < scores.cols; ++i) append(units, first + i, true);
    backend.gemm({.a = packed(terms.data(), scores.rows, vectors.dim),
                  .b = packed(units.data(), scores.cols, vectors.dim),
                  .out = assign(scores),
                  .transpose_b = true});
    for (Question& question : questions) {
      const std::span given = std::span(question.rows).first(3);
      const float* a = scores.row(term_of[given[0]]);
      const float* b = scores.row(term_of[given[1]]);
      const float* c = scores.row(term_of[given[2]]);
      for (size_t i = 0; i < scores.cols; ++i) {
        const float score = b[i] - a[i] + c[i];
        if (score <= question.best || std::ranges::count(given, raw_values.main(first + i)) > 0) continue;
        question.best = score;
        question.answer = raw_values.main(first + i);
      }
    }
  }
}

}  // namespace

std::vector<QuestionSection> read_questions(const Path& path) {
  std::vector<QuestionSection> sections;
  size_t count = 0;
  read_word_lines(only_file(path), [&](const Names& words, const std::string& place) {
    if (words.front().starts_with(':')) {
      sections.push_back({std::string(trim(fmt::to_string(fmt::join(words, " ")).substr(1)))});
      return;
    }
    if (words.size() != 4) {
      throw DataError("{}: expected four words with spaces between them, or a heading such as ': capitals', found {}",
                      place, quote(fmt::to_string(fmt::join(words, " "))));
    }
    if (sections.empty()) sections.push_back({"questions"});
    std::ranges::transform(words, sections.back().questions.emplace_back().begin(), lower_case);
    ++count;
  });
  if (count == 0) throw DataError("{}: holds no questions", shown(path));
  return sections;
}

AnalogyResult score_analogies(const NamedVectors& vectors, const std::vector<QuestionSection>& sections,
                              Scoring scoring, std::optional<size_t> commonest, Backend& backend) {
  const bool paddle = scoring == Scoring::kPaddle;
  AnalogyResult result{.words = std::min(vectors.names.size(), commonest.value_or(paddle ? SIZE_MAX : kGensimWords))};
  const Spellings raw_values(std::span(vectors.names).first(result.words));
  const std::optional<size_t> unknown = paddle ? raw_values.find("<unk>") : std::nullopt;

  std::vector<Question> asked;
  for (const QuestionSection& section : sections) {
    AnalogyScore& score = result.sections.emplace_back(AnalogyScore{section.name, section.questions.size()});
    for (const std::array<std::string, 4>& words : section.questions) {
      Question question{result.sections.size() - 1};
      bool covered = true;
      for (size_t i = 0; i < words.size(); ++i) {
        const std::optional<size_t> row = raw_values.find(words[i]);
        covered = covered && row;
        question.rows[i] = row.value_or(unknown.value_or(0));
      }
      score.covered += covered ? 1 : 0;
      score.counted += covered || paddle ? 1 : 0;
      if (covered || unknown) asked.push_back(question);
    }
  }
  answer(asked, vectors, raw_values, result.words, !paddle, backend);
  for (const Question& question : asked) {
    result.sections[question.section].correct += question.answer == question.rows.back() ? 1 : 0;
  }
  for (const AnalogyScore& score : result.sections) {
    result.total.questions += score.questions;
    result.total.covered += score.covered;
    result.total.counted += score.counted;
    result.total.correct += score.correct;
  }
  return result;
}

}  // namespace rectool
