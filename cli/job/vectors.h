#pragma once

#include "cli/job/saved_model.h"
#include "eval/vectors/analogies.h"
#include "eval/vectors/named_vectors.h"

namespace rectool {

// Names some of a model's vectors. By default they are those of its only table, and of the widest layer.
struct TableChoice {
  std::optional<std::string> table;
  std::optional<std::string> layer;
};

// Loads the vectors of one embedding layer of a table. word2vec's vectors are named by their words. Other keys are
// named by the values in the request's data that became them, or else by their numbers.
NamedVectors load_vectors(const SavedModel& model, const TableChoice& choice, Log& log);

struct VectorQuery : TableChoice {
  std::optional<std::string> questions;
  Scoring scoring = Scoring::kGensim;
  std::optional<uint64_t> commonest;
  Names similar;
  uint64_t top = 10;
};

struct VectorResult {
  struct Neighbours {
    std::string word;
    std::vector<std::pair<std::string, double>> cosines;  // the nearest first
  };

  Path checkpoint;
  Scoring scoring = Scoring::kGensim;
  std::optional<AnalogyResult> analogies;
  std::vector<Neighbours> similar;
};

VectorResult evaluate_vectors(const SavedModel& model, VectorQuery query, Log& log);

}  // namespace rectool
