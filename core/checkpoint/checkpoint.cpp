#include "core/checkpoint/checkpoint.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include <fnmatch.h>
#include <future>
#include <random>
#include "core/base/atomic_file.h"
#include "core/base/machine.h"
#include "core/checkpoint/parts.h"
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
constexpr const char* kModelFile = "model.safetensors";
constexpr const char* kOptimizerFile = "optimizer.safetensors";
constexpr const char* kHistoryFile = "rows.bin";
constexpr const char* kEventsFile = "events.bin";
constexpr uint64_t kMaxManifestBytes = uint64_t{256} << 20;
constexpr std::string_view kUseAnother =
    "delete its directory to fall back on the checkpoint before, or give eval and predict --checkpoint";

FileDigest digest_whole(const File& file) { return {file.path().filename(), file.size(), checksum(file)}; }

std::vector<FileDigest> sync_and_digest(TensorFiles& files) {
  // The checksums are taken from memory while the disk is busy.
  std::future<void> syncing = std::async([&] { std::ranges::for_each(files, &File::sync); });
  std::vector<FileDigest> digests;
  for (const File& file : files) digests.push_back(digest_whole(File::open(file.path())));
  syncing.get();
  return digests;
}

TensorPaths names_of_part(KeyRange range) {
  const std::string suffix = fmt::format("-{:05}-of-{:05}.safetensors", range.index, range.count);
  return {"model" + suffix, "optimizer" + suffix};
}

// Returns no files if the servers cannot write there.
std::vector<FileDigest> have_parts_written(PartServers& servers, const Path& draft, uint64_t step) {
  const DraftMark mark{step, uint64_t{std::random_device()()} << 32 | std::random_device()()};
  write_file(mark.file_in(draft), "");
  std::optional<std::vector<FileDigest>> files = servers.write_parts(mark);
  fs::remove(mark.file_in(draft));
  return files.value_or(std::vector<FileDigest>());
}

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

// It lacks the files and the checksum.
Json start_manifest(const RunRecord& record, const Layout& layout, size_t parts, int format) {
  Json manifest{{"format", format},          {"files", Json::array()},
                {"state", record.state},     {"config", record.job.config},
                {"graph", record.job.graph}, {"tables", describe_tables(record.schema, layout)},
                {"data", Json::object()}};
  if (parts > 0) manifest["parts"] = parts;
  for (const auto& [key, each] : record.data) {
    Json& digests = manifest["data"][key] = Json::array();
    for (const DataFile& file : each) digests.push_back(file.digest());
  }
  return manifest;
}

void write_manifest(const Path& directory, Json manifest, const std::map<std::string, FileDigest>& files) {
  for (const auto& file : files) manifest["files"].push_back(file.second);
  manifest["xxh3"] = manifest_digest(manifest);
  write_file(directory / kManifest, to_text(manifest));
}

void replace_directory(const Path& draft, const Path& directory) {
  // NFS cannot exchange two directories, so there the step is without one for a moment.
  if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, directory.c_str(), RENAME_EXCHANGE) == 0)
    return File::open(directory.parent_path()).sync();
  const ScratchDirectory replaced(hidden_name(directory, "-replaced"));
  if (fs::exists(directory)) fs::rename(directory, replaced.path());
  rename_durably(draft, directory);
}

// A batch of weight 0 takes no step, and yet adds rows; and rows expire between steps.
bool has_same_tensors(const TrainState& saved, const TrainState& now) {
  return saved.rows_trained == now.rows_trained && saved.dropped_rows == now.dropped_rows;
}

}  // namespace

Checkpoint::Draft Checkpoint::write(const Path& directory, ParameterStore& store, const RunRecord& record,
                                    PartServers* servers) {
  if (fs::exists(directory)) {
    const Checkpoint saved(directory);
    if (has_same_tensors(saved.state_, record.state)) {
      const Json manifest = start_manifest(record, store.layout(), saved.parts_, saved.format_);
      return {saved.parts_ > 0,
              [directory, manifest, files = saved.files_] { write_manifest(directory, manifest, files); }};
    }
  }
  const auto scratch = std::make_shared<ScratchDirectory>(draft_of(directory));
  const Path& draft = scratch->path();
  fs::remove_all(draft);
  fs::create_directories(draft);
  const uint64_t step = record.state.step;
  std::map<std::string, FileDigest> files;
  if (servers != nullptr) {
    for (const FileDigest& file : have_parts_written(*servers, draft, step)) files[file.name] = file;
  }
  const size_t parts = files.size() / 2;
  const auto tensors = std::make_shared<TensorFiles>(
      write_tensors(store, record.schema, step, {draft / kModelFile, draft / kOptimizerFile},
                    parts > 0 ? TablesGo::kInParts : TablesGo::kWithTheRest));
  const auto history = record.history != nullptr ? std::make_shared<std::string>(record.history->to_bytes()) : nullptr;
  if (record.events != nullptr) files[kEventsFile] = write_events(draft, *record.events);
  const Json manifest = start_manifest(record, store.layout(), parts, kCheckpointFormat);
  const auto commit = [directory, scratch, tensors, history, manifest, other_files = files] {
    std::map<std::string, FileDigest> all = other_files;
    for (const FileDigest& file : sync_and_digest(*tensors)) all[file.name] = file;
    if (history) {
      write_file(scratch->path() / kHistoryFile, *history);
      all[kHistoryFile] = digest_whole(File::open(scratch->path() / kHistoryFile));
    }
    write_manifest(scratch->path(), manifest, all);
    replace_directory(scratch->path(), directory);
  };
  return {parts > 0, commit};
}

// Not every file system has hard links.
FileDigest Checkpoint::write_events(const Path& draft, const StoredEvents& events) {
  if (events.saved_in) {
    std::error_code failure;
    fs::create_hard_link(*events.saved_in / kEventsFile, draft / kEventsFile, failure);
    if (!failure) return Checkpoint(*events.saved_in).files_.at(kEventsFile);
  }
  write_file(draft / kEventsFile, events.bytes);
  return digest_whole(File::open(draft / kEventsFile));
}

std::vector<FileDigest> Checkpoint::save_part(const Path& draft, RowStore& store, KeyRange range, uint64_t step) {
  const TensorPaths names = names_of_part(range);
  TensorFiles files = write_tables(store, step, {draft / names.model, draft / names.optimizer});
  std::vector<FileDigest> digests = sync_and_digest(files);
  File::open(draft).sync();
  return digests;
}

Path Checkpoint::draft_of(const Path& directory) { return hidden_name(directory, ""); }

bool Checkpoint::has_manifest(const Path& directory, uint64_t hash) {
  const Path path = directory / kManifest;
  return access(path.c_str(), R_OK) == 0 && hash_text(read_file(path, kMaxManifestBytes)) == hash;
}

void Checkpoint::remove(const Path& directory) {
  const ScratchDirectory removed(hidden_name(directory, "-removed"));
  if (fs::exists(directory)) fs::rename(directory, removed.path());
  // The destructor would do this too, but under a lock that Ctrl-C and the training thread need.
  std::error_code ignored;
  fs::remove_all(removed.path(), ignored);
}

Checkpoint::Checkpoint(Path directory) : directory_(std::move(directory)) {
  const Path path = directory_ / kManifest;
  if (!fs::exists(path)) throw IoError("{} is missing\n  {}", shown(path), kUseAnother);
  const std::string text = read_file(path, kMaxManifestBytes);
  manifest_hash_ = hash_text(text);
  try {
    const Json manifest = parse_json(text);
    format_ = manifest.at("format");
    if (format_ > kCheckpointFormat) {
      throw IoError("{} has format {}, and this rectool reads up to {}\n  use a newer rectool", shown(path), format_,
                    kCheckpointFormat);
    }
    if (manifest.at("xxh3") != manifest_digest(manifest)) throw std::runtime_error("its checksum does not match");
    for (const FileDigest file : manifest.at("files")) files_[file.name] = file;
    parts_ = manifest.value("parts", size_t{0});
    job_ = {manifest.at("config"), manifest.at("graph")};
    data_ = manifest.at("data");
    state_ = manifest.at("state");
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw IoError("{} is damaged: {}\n  {}", shown(path), printable(error.what()), kUseAnother);
  }
}

bool Checkpoint::owns(const Path& file) {
  const std::string name = file.filename();
  const bool has_tensors =
      fnmatch("@(model|optimizer)?(-+([0-9])-of-+([0-9])).safetensors", name.c_str(), FNM_EXTMATCH) == 0;
  return (has_tensors || name == kManifest || name == kHistoryFile || name == kEventsFile) &&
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
  if (parts_ > 0) raise_descriptor_limit();
  for (const auto& entry : files_) {
    const Path path = directory_ / entry.first;
    if (owns(path) && access(path.c_str(), R_OK) == 0) held_.emplace(entry.first, File::open(path));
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

ModelFiles Checkpoint::open_model() const {
  ModelFiles model{SafetensorsReader(open_verified(kModelFile))};
  for (size_t part = 0; part < parts_; ++part)
    model.parts.emplace_back(open_verified(names_of_part({part, parts_}).model));
  return model;
}

SavedTensors Checkpoint::open_tensors(const TensorPaths& names, const Loading& loading) const {
  SavedTensors saved{.model = SafetensorsReader(open_verified(names.model)), .format = format_, .step = state_.step};
  if (loading.saved_optimizers) saved.optimizer.emplace(open_verified(names.optimizer));
  return saved;
}

uint64_t Checkpoint::load(ParameterStore& store, const Loading& loading) const {
  const SavedTensors saved = open_tensors({kModelFile, kOptimizerFile}, loading);
  read_dense(saved, loading, store);
  if (parts_ == 0) return read_tables(saved, loading, {}, store);
  if (PartServers* servers = store.part_servers()) {
    if (const std::optional<uint64_t> rows = servers->load_parts({state_.step, manifest_hash_, loading})) return *rows;
  }
  return load_rows(store, loading, {});
}

uint64_t Checkpoint::load_rows(RowStore& store, const Loading& loading, KeyRange range) const {
  uint64_t rows = 0;
  for (KeyRange part{0, parts_}; part.index < parts_; ++part.index) {
    if (part.overlaps(range)) rows += read_tables(open_tensors(names_of_part(part), loading), loading, range, store);
  }
  return rows;
}

uint64_t Checkpoint::load_for_training(ParameterStore& store, const Optimizers& saved,
                                       std::optional<uint64_t> step) const {
  return load(store, {step.value_or(state_.step), saved});
}

uint64_t Checkpoint::load_for_inference(ParameterStore& store) const { return load(store, {state_.step}); }

void Checkpoint::load_vocabularies(Schema& schema) const {
  if (std::ranges::none_of(schema.sparse, [](const SparseSlot& slot) { return slot.vocab_file.has_value(); })) return;
  read_vocabularies(SafetensorsReader(open_verified(kModelFile)), schema);
}

std::string Checkpoint::read_verified(const std::string& name) const {
  const File file = open_verified(name);
  std::string bytes(file.size(), '\0');
  file.read_at(0, std::span(bytes));
  return bytes;
}

std::string Checkpoint::load_events() const { return read_verified(kEventsFile); }

RowHistory Checkpoint::load_history() const {
  if (files_.contains(kHistoryFile)) return RowHistory::from_bytes(read_verified(kHistoryFile));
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

Vocabulary Checkpoint::load_words() const { return read_words(SafetensorsReader(open_verified(kModelFile))); }

}  // namespace rectool
