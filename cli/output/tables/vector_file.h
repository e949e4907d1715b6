#pragma once

#include "cli/output/tables/destination.h"
#include "eval/vectors/named_vectors.h"

namespace rectool {

// `format` is "word2vec", "word2vec-text" or "tsv". Names that the format cannot hold are changed, with a warning.
void write_vectors(NamedVectors vectors, std::string_view format, Destination& destination, Log& log);

}  // namespace rectool
