#pragma once

#include "cli/saved_model.h"

namespace rectool {

// What --output names, or else standard output. A file appears whole or not at all; a pipe or a device is written as
// the text comes.
class Destination {
 public:
  // Refuses to replace one of the `inputs`, a file that the model was trained on, or one of its run.
  Destination(const std::optional<std::string>& path, const std::vector<Path>& inputs, const SavedModel& model);

  void write(std::string_view text) { file_ ? file_->write(text) : stream_->write(text); }
  void commit() {
    if (file_) file_->commit();
  }

 private:
  std::optional<File> stream_;
  std::optional<AtomicFile> file_;
};

}  // namespace rectool
