#pragma once

#include <map>

#include "core/checkpoint/safetensors.h"
#include "core/checkpoint/tensors.h"
#include "core/data/files/data_file.h"
#include "core/data/split/seen_rows.h"
#include "core/params/store.h"
#include "core/train/state.h"

namespace rectool {

inline constexpr int kCheckpointFormat = 2;

// What a checkpoint says of the job that made it.
struct JobRecord {
  std::string config;  // resolved, as YAML
  std::string graph;   // the layers that the model expanded to, so that a preset may change without breaking old runs
};

// Removes, from a config that a run has stored, the keys that rectool no longer has.
void erase_retired_keys(Node& config);

// Both are by config key: "data.train", ...
using JobFiles = std::map<std::string, DataFiles>;
using JobDigests = std::map<std::string, std::vector<FileDigest>>;

// The EventLog of a model that retrieves items, or the PastRows of one that builds histories. It is the same in all the
// checkpoints of a run, so they share one file.
struct StoredEvents {
  std::string bytes;
  std::optional<Path> saved_in;  // a checkpoint that has them already
};

// What a checkpoint holds beside the parameters. A model of labels has a `history`, and one that retrieves has
// `events`.
struct RunRecord {
  const Schema& schema;
  const JobRecord& job;
  const JobFiles& data;
  const TrainState& state;
  const RowHistory* history;
  const StoredEvents* events;
};

// A directory with safetensors files, a record of the rows that were trained on, and a manifest of their checksums.
// A damaged or incomplete one is an IoError that names the file.
class Checkpoint {
 public:
  // Reads the manifest.
  explicit Checkpoint(Path directory);

  // A checkpoint that has been written, but is not yet on disk or under its name.
  struct Draft {
    bool is_in_parts = false;
    // It needs neither the store nor the record, so another thread may call it while training goes on.
    std::function<void()> commit;
  };

  // The directory appears whole or not at all. It may exist already, since a step is saved again when its epoch ends.
  // With `servers`, they write the tables if they can.
  static Draft write(const Path& directory, ParameterStore& store, const RunRecord& record, PartServers* servers);
  // A server's share of that. It gives the two files.
  static std::vector<FileDigest> save_part(const Path& draft, RowStore& store, KeyRange range, uint64_t step);
  // Gives the directory in which a checkpoint is written.
  static Path draft_of(const Path& directory);
  static bool has_manifest(const Path& directory, uint64_t hash);
  // Renames it first, so that a crash cannot leave half of one under a real name.
  static void remove(const Path& directory);

  // Says whether the file belongs to some checkpoint.
  static bool owns(const Path& file);

  const Path& directory() const { return directory_; }

  // These give the resolved config, and the `model` section of type graph that its model stood for.
  Node config() const;
  Node graph_config() const;
  const JobDigests& data() const { return data_; }
  const TrainState& state() const { return state_; }

  // Opens its files, so that they can still be read after a run that is training has removed them.
  void hold_files();

  // Each returns the number of table rows loaded. For inference the store needs no optimizer state.
  // `saved` are the optimizers of its config, which may have other settings than the store's.
  // With a `step`, the store is as if the checkpoint had been saved then.
  uint64_t load_for_training(ParameterStore& store, const Optimizers& saved, std::optional<uint64_t> step = {}) const;
  uint64_t load_for_inference(ParameterStore& store) const;
  // Loads the rows of its parts whose keys are in the range.
  uint64_t load_rows(RowStore& store, const Loading& loading, KeyRange range) const;
  void load_vocabularies(Schema& schema) const;
  Vocabulary load_words() const;
  RowHistory load_history() const;
  std::string load_events() const;
  // Opens the model for the readers in tensors.h. Each call verifies the whole files.
  ModelFiles open_model() const;

 private:
  static FileDigest write_events(const Path& draft, const StoredEvents& events);
  File open_verified(const std::string& name) const;
  std::string read_verified(const std::string& name) const;
  SavedTensors open_tensors(const TensorPaths& names, const Loading& loading) const;
  uint64_t load(ParameterStore& store, const Loading& loading) const;

  Path directory_;
  int format_ = 0;
  uint64_t manifest_hash_ = 0;
  size_t parts_ = 0;  // It is 0 if the tables are with the rest.
  JobRecord job_;
  JobDigests data_;
  TrainState state_;
  std::map<std::string, FileDigest> files_;
  std::map<std::string, File> held_;
};

}  // namespace rectool
