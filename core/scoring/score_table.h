#pragma once

#include "core/model/model.h"

namespace rectool {

// Names the columns of scores that users get, such as "click_score".
Names score_names(const Schema& schema);

// The scores of some records, in their order.
struct ScoreTable {
  struct BadRow {
    size_t row = 0;  // from 0
    std::string slot;
    std::string message;
  };

  explicit ScoreTable(const Schema& schema) : columns(score_names(schema).size()) {}

  // Appends a batch's records. One that is no row gets NaN.
  void add(const Batch& batch, const Outputs& outputs, const Schema& schema);
  void add_bad_row(std::string message);

  std::vector<std::vector<float>> columns;  // as `score_names` lists them
  std::vector<BadRow> bad_rows;
};

}  // namespace rectool
