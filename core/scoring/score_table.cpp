#include "core/scoring/score_table.h"

namespace rectool {

Names score_names(const Schema& schema) {
  Names names;
  for (const Label& label : schema.labels) {
    for (size_t i = label.first_score(); i < label.outputs(); ++i)
      names.push_back(label.name + "_score" + (label.outputs() > 2 ? "_" + label.classes[i] : ""));
  }
  return names;
}

void ScoreTable::add(const Batch& batch, const Outputs& outputs, const Schema& schema) {
  const size_t before = columns.front().size();
  for (const Problem& problem : batch->problems)
    bad_rows.push_back({before + problem.position, problem.slot, problem.message});
  auto column = columns.begin();
  for (size_t label = 0; label < schema.labels.size(); ++label) {
    const size_t width = schema.labels[label].outputs();
    for (size_t i = schema.labels[label].first_score(); i < width; ++i, ++column) {
      column->resize(before + batch->records.size(), NAN);
      for (size_t row = 0; row < batch->rows; ++row)
        (*column)[before + batch->positions[row]] = outputs.predictions[label][row * width + i];
    }
  }
}

void ScoreTable::add_bad_row(std::string message) {
  bad_rows.push_back({.row = columns.front().size(), .message = std::move(message)});
  for (std::vector<float>& column : columns) column.push_back(NAN);
}

}  // namespace rectool
