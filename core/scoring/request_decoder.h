#pragma once

#include "core/data/dataset.h"
#include "core/data/row_writer.h"
#include "core/scoring/frozen_model.h"

namespace rectool {

// Turns JSON objects into a model's rows, through the same parser, joins and checks as a file of JSON lines. Any number
// of threads may call it.
class RequestDecoder {
 public:
  // It reads the side files of `config`.
  RequestDecoder(const FrozenModel& model, const DataConfig& config);

  // It has no files.
  const Dataset& dataset() const { return dataset_; }

  // Decodes what all the rows of a request share. A bad value is a DataError.
  Batch decode_context(std::string_view object) const;
  // A bad value rejects only its row, but text that is not JSON is a DataError. `first` rows came before these.
  Batch decode(std::span<const std::string_view> objects, size_t first, const std::optional<Batch>& context) const;

 private:
  void reject_if_nothing_is_read(std::span<const Field> fields, RowWriter& writer) const;

  Dataset dataset_;
  Source source_;
};

}  // namespace rectool
