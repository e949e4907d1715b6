#pragma once

#include <map>

#include "core/checkpoint/safetensors.h"
#include "core/data/files.h"
#include "core/params/store.h"
#include "core/train/state.h"

namespace rectool {

inline constexpr int kCheckpointFormat = 1;

// What a checkpoint says of the job that made it.
struct JobRecord {
  std::string config;  // resolved, as YAML
  std::string graph;   // the layers that the model expanded to, so that a preset may change without breaking old runs
  std::map<std::string, std::vector<FileIdentity>> files;  // by config key: "data.train", ...
};

// A directory with two safetensors files and a manifest of their checksums. A damaged or incomplete one is an IoError
// that names the file.
class Checkpoint {
 public:
  // Reads the manifest.
  explicit Checkpoint(Path directory);

  // The directory appears whole or not at all. If it exists, it holds the same step and so the same tensors, and only
  // the manifest is replaced.
  static void save(const Path& directory, ParameterStore& store, const Schema& schema, const JobRecord& job,
                   const TrainState& state);

  // Whether the file belongs to some checkpoint.
  static bool is_part(const Path& file);

  const Path& directory() const { return directory_; }

  const JobRecord& job() const { return job_; }
  const TrainState& state() const { return state_; }

  // Each returns the number of table rows loaded. For inference the store needs no optimizer state.
  uint64_t load_for_training(ParameterStore& store) const;
  uint64_t load_for_inference(ParameterStore& store) const;
  void load_vocabularies(Schema& schema) const;
  Vocabulary load_words() const;
  // For the readers in tensors.h. Each call verifies the whole file.
  SafetensorsReader open_model() const { return SafetensorsReader(open_verified(kModelFile)); }

 private:
  static constexpr const char* kModelFile = "model.safetensors";

  File open_verified(const std::string& name) const;

  Path directory_;
  JobRecord job_;
  TrainState state_;
  std::map<std::string, FileIdentity> files_;
};

}  // namespace rectool
