#pragma once

#include "core/word2vec/config.h"
#include "core/word2vec/word_counts.h"

namespace rectool {

// The words that PaddleRec's dictionaries list, each numbered by its id, with its count if they give one. A word or an
// id that is repeated, missing, or in only one of two dictionaries is a DataError.
WordCounts read_dictionaries(const CorpusConfig& config);

}  // namespace rectool
