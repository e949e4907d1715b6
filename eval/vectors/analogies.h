#pragma once

#include <array>

#include "core/base/file.h"
#include "eval/vectors/named_vectors.h"
#include "kernels/backend.h"

namespace rectool {

struct QuestionSection {
  std::string name;
  std::vector<std::array<std::string, 4>> questions;  // a is to b as c is to d; case-folded
};

// Lines of four words, under headings such as ": capitals" (Mikolov et al. 2013). Any other line is a DataError.
std::vector<QuestionSection> read_questions(const Path& path);

// Either way, the answer is the word nearest in cosine to b - a + c that is not one of those three.
enum class Scoring {
  kGensim,  // of unit vectors; a question with an unknown word is left out
  kPaddle,  // of the vectors as they are; all questions count, and an unknown word is <UNK> if that is a word
};

struct AnalogyScore {
  std::string name;
  uint64_t questions = 0;
  uint64_t covered = 0;  // all four words are known
  uint64_t counted = 0;
  uint64_t correct = 0;

  std::optional<double> accuracy() const {
    return counted > 0 ? std::optional(static_cast<double>(correct) / static_cast<double>(counted)) : std::nullopt;
  }
};

struct AnalogyResult {
  std::vector<AnalogyScore> sections;
  AnalogyScore total{"total"};
  size_t words = 0;  // that were candidates
};

// Uses only the `commonest` words: by default 300,000 for gensim and all for Paddle. The backend must be the host's.
AnalogyResult score_analogies(const NamedVectors& vectors, const std::vector<QuestionSection>& sections,
                              Scoring scoring, std::optional<size_t> commonest, Backend& backend);

}  // namespace rectool
