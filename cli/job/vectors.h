#pragma once

#include "cli/job/saved_model.h"
#include "eval/vectors/named_vectors.h"

namespace rectool {

// The vectors of one embedding layer of a table. word2vec's have their words for names. Any other table's keys are
// named by the values in `data` that became them, and else by their numbers.
NamedVectors load_vectors(const SavedModel& model, const TableFlags& flags, const Names& data, Log& log);

// `eval --questions` and `eval --similar`.
void eval_vectors(const SavedModel& model, const EvalFlags& flags, Log& log, Report& report);

// What `load_vectors` calls the row of that value, if it has not seen the value itself.
std::string name_of_key(const Job& job, const TableFlags& flags, const std::string& value);

}  // namespace rectool
