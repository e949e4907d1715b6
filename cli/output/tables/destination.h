#pragma once

#include "cli/job/saved_model.h"
#include "core/base/atomic_file.h"
#include "core/base/compressor.h"

namespace rectool {

// What --output names, or else standard output. A file appears whole or not at all, and is compressed if its name says
// so. A pipe, a device, or a file that the shell has opened is written as the text comes.
class Destination {
 public:
  // Refuses to write to one of the `inputs`, to a file that the model was trained on, or to one of its run.
  Destination(const std::optional<std::string>& path, const DataFiles& inputs, const SavedModel& model);

  void write(std::string_view text);
  void commit();

 private:
  void write_bytes(std::string_view bytes) { file_ ? file_->write(bytes) : stream_->write(bytes); }

  std::optional<File> stream_;
  std::optional<AtomicFile> file_;
  std::unique_ptr<Compressor> compressor_;
};

}  // namespace rectool
