#include "core/checkpoint/checkpoint.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "core/base/atomic_file.h"
#include "core/checkpoint/tensors.h"
#include "core/config/yaml.h"

namespace rectool {

void to_json(Json& json, const FileDigest& file) {
  json = {{"name", file.name}, {"bytes", file.bytes}, {"xxh3", file.sample}};
  if (file.bytes_read > 0) json.update({{"bytes_read", file.bytes_read}, {"xxh3_of_read", file.hash_of_read}});
}

void from_json(const Json& json, FileDigest& file) {
  file = {json.at("name"), json.at("bytes"), json.at("xxh3")};
  if (!json.contains("bytes_read")) return;
  file.bytes_read = json.at("bytes_read");
  file.hash_of_read = json.at("xxh3_of_read");
}

namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = "manifest.json";
constexpr const char* kOptimizerFile = "optimizer.safetensors";
constexpr const char* kHistoryFile = "rows.bin";
constexpr uint64_t kMaxManifestBytes = uint64_t{256} << 20;
constexpr std::string_view kUseAnother =
    "delete its directory to fall back on the checkpoint before, or give eval and predict --checkpoint";

FileDigest digest_whole(const File& file) { return {file.path().filename(), file.size(), checksum(file)}; }

// For readers in other languages: which table a slot's keys are in, and which columns of it each layer owns.
Json describe_tables(const Schema& schema, const Layout& layout) {
  Json tables = Json::object();
  for (const TableLayout& table : layout.tables) {
    for (const TableSegment& segment : table.segments) {
      tables[table.name]["columns"][segment.name] = {segment.column, segment.column + segment.dim};
    }
  }
  for (const SparseSlot& slot : schema.sparse) {
    Json& table = tables[schema.tables[slot.table]];
    table["slots"].push_back(slot.name);
    table["keys"] = schema.spelling.normalizes() ? "normalized" : "verbatim";
    if (slot.is_boolean) table["boolean_slots"].push_back(slot.name);
    if (slot.buckets) table["hash"] = *slot.buckets;
  }
  return tables;
}

// A flipped digit in the state would load as cleanly as one in a tensor.
std::string manifest_digest(Json manifest) {
  manifest.erase("xxh3");
  return fmt::format("{:016x}", hash_text(to_text(manifest, -1)));
}

Path hidden_name(const Path& directory, std::string_view purpose) {
  return directory.parent_path() / fmt::format(".{}{}{}", directory.filename().string(), purpose, kDraftSuffix);
}

// A batch of weight 0 takes no step, and yet adds rows; and rows expire between steps.
bool has_same_tensors(const TrainState& saved, const TrainState& now) {
  return saved.rows_trained == now.rows_trained && saved.dropped_rows == now.dropped_rows;
}

}  // namespace

void Checkpoint::save(const Path& directory, ParameterStore& store, const Schema& schema, const JobRecord& job,
                      const JobFiles& data, const TrainState& state, const RowHistory* history) {
  const auto write_manifest = [&](const Path& into, const std::map<std::string, FileDigest>& files, int format) {
    Json manifest{{"format", format},      {"files", Json::array()},
                  {"state", state},        {"config", job.config},
                  {"graph", job.graph},    {"tables", describe_tables(schema, store.layout())},
                  {"data", Json::object()}};
    for (const auto& file : files) manifest["files"].push_back(file.second);
    for (const auto& [key, each] : data) {
      Json& digests = manifest["data"][key] = Json::array();
      for (const DataFile& file : each) digests.push_back(file.digest());
    }
    manifest["xxh3"] = manifest_digest(manifest);
    write_file(into / kManifest, to_text(manifest));
  };
  if (fs::exists(directory)) {
    const Checkpoint saved(directory);
    if (has_same_tensors(saved.state_, state)) return write_manifest(directory, saved.files_, saved.format_);
  }

  const ScratchDirectory draft(hidden_name(directory, ""));
  fs::remove_all(draft.path());
  fs::create_directories(draft.path());
  write_tensors(store, schema, state.step, draft.path() / kModelFile, draft.path() / kOptimizerFile);
  if (history != nullptr) write_file(draft.path() / kHistoryFile, history->to_bytes());
  std::map<std::string, FileDigest> files;
  for (const Path& file : fs::directory_iterator(draft.path())) files[file.filename()] = digest_whole(File::open(file));
  write_manifest(draft.path(), files, kCheckpointFormat);

  // NFS cannot exchange two directories, so there the step is without one for a moment.
  if (renameat2(AT_FDCWD, draft.path().c_str(), AT_FDCWD, directory.c_str(), RENAME_EXCHANGE) == 0)
    return File::open(directory.parent_path()).sync();
  const ScratchDirectory replaced(hidden_name(directory, "-replaced"));
  if (fs::exists(directory)) fs::rename(directory, replaced.path());
  rename_durably(draft.path(), directory);
}

void Checkpoint::remove(const Path& directory) {
  const ScratchDirectory removed(hidden_name(directory, "-removed"));
  if (fs::exists(directory)) fs::rename(directory, removed.path());
}

Checkpoint::Checkpoint(Path directory) : directory_(std::move(directory)) {
  const Path path = directory_ / kManifest;
  if (!fs::exists(path)) throw IoError("{} is missing\n  {}", shown(path), kUseAnother);
  const std::string text = read_file(path, kMaxManifestBytes);
  try {
    const Json manifest = parse_json(text);
    format_ = manifest.at("format");
    if (format_ > kCheckpointFormat) {
      throw IoError("{} has format {}, and this rectool reads up to {}\n  use a newer rectool", shown(path), format_,
                    kCheckpointFormat);
    }
    if (manifest.at("xxh3") != manifest_digest(manifest)) throw std::runtime_error("its checksum does not match");
    for (const FileDigest file : manifest.at("files")) files_[file.name] = file;
    job_ = {manifest.at("config"), manifest.at("graph")};
    data_ = manifest.at("data");
    state_ = manifest.at("state");
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw IoError("{} is damaged: {}\n  {}", shown(path), printable(error.what()), kUseAnother);
  }
}

bool Checkpoint::is_part(const Path& file) {
  const Path name = file.filename();
  return (name == kManifest || name == kModelFile || name == kOptimizerFile || name == kHistoryFile) &&
         fs::exists(file.parent_path() / kManifest) && fs::exists(file.parent_path() / kModelFile);
}

void erase_retired_keys(Node& config) { config.erase_dotted("cluster.prefetch"); }

Node Checkpoint::config() const {
  Node config = parse_yaml(job_.config, "the run's config", directory_);
  erase_retired_keys(config);
  // The tables of format 1 have a key for each spelling of a value.
  const bool has_slots = config.find_dotted("data.label") != nullptr || config.find_dotted("data.infer") != nullptr;
  if (format_ == 1 && has_slots && config.find_dotted("data.keys") == nullptr)
    config.set_dotted("data.keys", "verbatim");
  config.set_layer(ConfigLayer::kSaved);
  return config;
}

Node Checkpoint::graph_config() const { return parse_yaml(job_.graph, "the run's graph", directory_); }

void Checkpoint::hold_files() {
  for (const char* name : {kModelFile, kOptimizerFile, kHistoryFile}) {
    if (access((directory_ / name).c_str(), R_OK) == 0) held_.emplace(name, File::open(directory_ / name));
  }
}

File Checkpoint::open_verified(const std::string& name) const {
  const Path path = directory_ / name;
  if (!files_.contains(name) || (!held_.contains(name) && !fs::exists(path)))
    throw IoError("{} is missing\n  {}", shown(path), kUseAnother);
  File file = held_.contains(name) ? File::duplicate(held_.at(name).descriptor(), path) : File::open(path);
  const FileDigest& expected = files_.at(name);
  if (const FileDigest found = digest_whole(file); found.bytes != expected.bytes || found.sample != expected.sample) {
    throw IoError("{} is damaged: it has {} bytes with checksum {}, and the manifest says {} with {}\n  {}",
                  shown(path), found.bytes, found.sample, expected.bytes, printable(expected.sample), kUseAnother);
  }
  return file;
}

uint64_t Checkpoint::load_for_training(ParameterStore& store, const Optimizers& saved,
                                       std::optional<uint64_t> step) const {
  const SavedState state{SafetensorsReader(open_verified(kOptimizerFile)), saved, format_, state_.step};
  return read_tensors(open_model(), &state, step.value_or(state_.step), store);
}

uint64_t Checkpoint::load_for_inference(ParameterStore& store) const {
  return read_tensors(open_model(), nullptr, state_.step, store);
}

void Checkpoint::load_vocabularies(Schema& schema) const {
  if (std::ranges::none_of(schema.sparse, [](const SparseSlot& slot) { return slot.vocab_file.has_value(); })) return;
  read_vocabularies(open_model(), schema);
}

RowHistory Checkpoint::load_history() const {
  if (files_.contains(kHistoryFile)) {
    const File file = open_verified(kHistoryFile);
    std::string bytes(file.size(), '\0');
    file.read_at(0, std::span(bytes));
    return RowHistory::from_bytes(bytes);
  }
  // Format 1 knows only its files. Which of their rows it held out follows from their places.
  const Node saved = config();
  const Node* holdout = saved.find_dotted("data.holdout");
  const double share = holdout != nullptr ? parse_number(holdout->text).value_or(0) : 0;
  std::vector<SeenRows::File> files;
  for (const FileDigest& file : data_.at("data.train"))
    files.push_back({SeenRows::id_of(file), 0, files.size(), share});
  RowHistory history;
  history.trained.add_files(files);
  return history;
}

Vocabulary Checkpoint::load_words() const { return read_words(open_model()); }

}  // namespace rectool
