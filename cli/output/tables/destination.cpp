#include "cli/output/tables/destination.h"

#include <unistd.h>

#include "cli/job/job_data.h"
#include "core/data/files/listing.h"

namespace rectool {
namespace {

namespace fs = std::filesystem;

// Those that are still there.
DataFiles training_files(const Job& job) {
  DataFiles files;
  for (const auto& entry : inputs_of(job)) {
    for (const Path& pattern : entry.second) {
      try {
        if (!is_standard_input(pattern)) std::ranges::copy(list_data_files({pattern}), std::back_inserter(files));
      } catch (const Error&) {
        continue;
      }
    }
  }
  return files;
}

// The descriptor that a name such as /dev/stdout or /dev/fd/3 stands for. What it has open was made by the shell,
// perhaps for appending.
std::optional<int> descriptor_behind(const Path& path) {
  constexpr int kMaxLinks = 40;
  Path each = fs::absolute(path);
  for (int links = 0; links < kMaxLinks && fs::is_symlink(each); ++links) {
    if (is_same_file(each.parent_path(), "/proc/self/fd")) return std::stoi(each.filename());
    each = each.parent_path() / fs::read_symlink(each);
  }
  return std::nullopt;
}

void require_no_input(const FileIdentity& target, const std::string& name, const DataFiles& inputs,
                      const SavedModel& model) {
  const auto is_input = [&](const DataFile& file) { return file.identity().is_same_file(target); };
  const auto is_target = [&](const Path& file) {
    const std::optional<FileIdentity> identity = identity_of(file);
    return identity && identity->is_same_file(target);
  };
  // An empty file has nothing to lose, and listing the training data may be slow.
  if (std::ranges::any_of(inputs, is_input) || (model.request.config.file && is_target(*model.request.config.file)) ||
      (target.bytes > 0 && std::ranges::any_of(training_files(model.job), is_input))) {
    throw ConfigError("{} is one of the input files", name);
  }
  if (std::ranges::any_of(RunDirectory(model.run_directory()).records(), is_target))
    throw ConfigError("{} is a part of the run", name);
}

}  // namespace

Destination::Destination(const std::optional<std::string>& path, const DataFiles& inputs, const SavedModel& model)
    : compressor_(path ? Compressor::for_name(*path) : nullptr) {
  if (path && path->empty()) throw ConfigError("--output: a path must not be empty");
  const std::string name = path ? "--output: " + shown(*path) : "standard output";
  const std::optional<int> descriptor = path ? descriptor_behind(*path) : STDOUT_FILENO;
  const std::optional<FileIdentity> existing = descriptor ? identity_of(*descriptor) : identity_of(*path);
  if (existing && existing->is_regular) require_no_input(*existing, name, inputs, model);
  if (descriptor) {
    stream_ = File::duplicate(*descriptor, path.value_or(name));
    return;
  }
  if (existing && !existing->is_regular) {
    stream_ = File::append_to(*path);
    return;
  }
  const Path target = real_path(*path);
  if (Checkpoint::owns(target) || run_files::belongs_to_run(target)) throw ConfigError("{} is a part of the run", name);
  if (existing) File::append_to(target);  // Renaming would replace even a file that may not be written.
  remove_abandoned_drafts({&target, 1});
  file_.emplace(target);
}

void Destination::write(std::string_view text) {
  compressor_ ? write_bytes(compressor_->compress(text, false)) : write_bytes(text);
}

void Destination::commit() {
  if (compressor_) write_bytes(compressor_->compress({}, true));
  if (file_) file_->commit();
}

}  // namespace rectool
