#include "eval/vectors/analogies.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/data/files/listing.h"
#include "core/retrieval/top_k.h"
#include "core/word2vec/word_reader.h"

namespace rectool {
namespace {

constexpr size_t kGensimWords = 300'000;
constexpr size_t kCandidatesAtOnce = 512;

// Words that differ only in case are one word, and the commonest spelling stands for it.
class Spellings {
 public:
  explicit Spellings(std::span<const std::string> names) {
    for (const std::string& name : names) {
      const size_t row = main_.size();
      main_.push_back(rows_.emplace(lower_case(name), row).first->second);
      if (main_.back() != row) others_.emplace(main_.back(), row);
    }
  }

  std::optional<size_t> find(const std::string& folded) const {
    const auto found = rows_.find(folded);
    return found == rows_.end() ? std::nullopt : std::optional(found->second);
  }
  size_t main(size_t row) const { return main_[row]; }
  // Keeps all spellings of these words out of an answer.
  std::vector<Adjustment> excluding(std::span<const size_t> words) const {
    std::vector<Adjustment> excluded;
    for (const size_t word : words) {
      excluded.push_back({static_cast<uint32_t>(word), kExcluded});
      for (auto [other, end] = others_.equal_range(word); other != end; ++other)
        excluded.push_back({other->second, kExcluded});
    }
    return excluded;
  }

 private:
  std::unordered_map<std::string, size_t> rows_;
  std::vector<size_t> main_;
  std::unordered_multimap<size_t, uint32_t> others_;  // by their main spelling
};

struct Question {
  size_t section = 0;
  std::array<size_t, 4> rows{};
  std::optional<size_t> answer;
};

// Questions share few words. So each of those is scored against every candidate once, and a question only adds three
// such scores.
void answer(std::span<Question> questions, const NamedVectors& vectors, const Spellings& spellings, size_t candidates,
            bool unit_terms, Backend& backend) {
  std::unordered_map<size_t, size_t> term_of;
  std::vector<float> terms;
  std::vector<BestItems> best;
  for (const Question& question : questions) {
    const std::span given = std::span(question.rows).first(3);
    for (const size_t row : given) {
      if (term_of.emplace(row, term_of.size()).second)
        terms.insert(terms.end(), vectors.matrix().row(row), vectors.matrix().row(row + 1));
    }
    best.emplace_back(1, spellings.excluding(given));
  }
  if (unit_terms) terms = unit_rows(packed(terms.data(), term_of.size(), vectors.dim));

  std::vector<float> products(term_of.size() * kCandidatesAtOnce);
  std::vector<float> sums;
  for (size_t first = 0; first < candidates && !questions.empty(); first += kCandidatesAtOnce) {
    const Matrix scores = packed(products.data(), term_of.size(), std::min(kCandidatesAtOnce, candidates - first));
    const std::vector<float> units = unit_rows(vectors.matrix().row_range(first, scores.cols));
    backend.gemm({.a = packed(terms.data(), scores.rows, vectors.dim),
                  .b = packed(units.data(), scores.cols, vectors.dim),
                  .out = assign(scores),
                  .transpose_b = true});
    sums.resize(scores.cols);
    for (size_t number = 0; number < questions.size(); ++number) {
      const float* a = scores.row(term_of[questions[number].rows[0]]);
      const float* b = scores.row(term_of[questions[number].rows[1]]);
      const float* c = scores.row(term_of[questions[number].rows[2]]);
      for (size_t i = 0; i < scores.cols; ++i) sums[i] = b[i] - a[i] + c[i];
      best[number].add(first, sums);
    }
  }
  for (size_t number = 0; number < questions.size(); ++number) {
    for (const Hit& hit : best[number].take()) questions[number].answer = spellings.main(hit.item);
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
  const Spellings spellings(std::span(vectors.names).first(result.words));
  const std::optional<size_t> unknown = paddle ? spellings.find("<unk>") : std::nullopt;

  std::vector<Question> asked;
  for (const QuestionSection& section : sections) {
    AnalogyScore& score = result.sections.emplace_back(AnalogyScore{section.name, section.questions.size()});
    for (const std::array<std::string, 4>& words : section.questions) {
      Question question{result.sections.size() - 1};
      bool covered = true;
      for (size_t i = 0; i < words.size(); ++i) {
        const std::optional<size_t> row = spellings.find(words[i]);
        covered = covered && row;
        question.rows[i] = row.value_or(unknown.value_or(0));
      }
      score.covered += covered ? 1 : 0;
      score.counted += covered || paddle ? 1 : 0;
      if (covered || unknown) asked.push_back(question);
    }
  }
  answer(asked, vectors, spellings, result.words, !paddle, backend);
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
