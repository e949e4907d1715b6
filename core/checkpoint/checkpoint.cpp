#include "core/checkpoint/checkpoint.h"

#include <nlohmann/json.hpp>

#include "core/checkpoint/tensors.h"

namespace rectool {

void to_json(Json& json, const FileIdentity& file) {
  json = {{"name", file.name}, {"bytes", file.bytes}, {"xxh3", file.digest}};
}

void from_json(const Json& json, FileIdentity& file) { file = {json.at("name"), json.at("bytes"), json.at("xxh3")}; }

namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = "manifest.json";
constexpr const char* kOptimizerFile = "optimizer.safetensors";
constexpr uint64_t kMaxManifestBytes = uint64_t{256} << 20;
constexpr std::string_view kUseAnother =
    "delete its directory to fall back on the checkpoint before, or give eval and predict --checkpoint";

FileIdentity identify_whole(const File& file) { return {file.path().filename(), file.size(), checksum(file)}; }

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
    if (slot.buckets) table["hash"] = *slot.buckets;
  }
  return tables;
}

// A flipped digit in the state would load as cleanly as one in a tensor.
std::string manifest_digest(Json manifest) {
  manifest.erase("xxh3");
  return fmt::format("{:016x}", hash_text(to_text(manifest, -1)));
}

}  // namespace

void Checkpoint::save(const Path& directory, ParameterStore& store, const Schema& schema, const JobRecord& job,
                      const TrainState& state) {
  const auto write_manifest = [&](const Path& into, const std::map<std::string, FileIdentity>& files) {
    Json manifest{{"format", kCheckpointFormat},
                  {"files", Json::array()},
                  {"state", state},
                  {"config", job.config},
                  {"graph", job.graph},
                  {"tables", describe_tables(schema, store.layout())},
                  {"data", job.files}};
    for (const auto& file : files) manifest["files"].push_back(file.second);
    manifest["xxh3"] = manifest_digest(manifest);
    write_file(into / kManifest, to_text(manifest));
  };
  if (fs::exists(directory)) return write_manifest(directory, Checkpoint(directory).files_);

  const Path draft = directory.parent_path() / ("." + directory.filename().string() + ".partial");
  fs::remove_all(draft);
  fs::create_directories(draft);
  try {
    write_tensors(store, schema, state.step, draft / kModelFile, draft / kOptimizerFile);
    write_manifest(draft, {{kModelFile, identify_whole(File::open(draft / kModelFile))},
                           {kOptimizerFile, identify_whole(File::open(draft / kOptimizerFile))}});
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
    throw;
  }
  rename_durably(draft, directory);
}

Checkpoint::Checkpoint(Path directory) : directory_(std::move(directory)) {
  const Path path = directory_ / kManifest;
  if (!fs::exists(path)) throw IoError("{} is missing\n  {}", shown(path), kUseAnother);
  const std::string text = read_file(path, kMaxManifestBytes);
  try {
    const Json manifest = parse_json(text);
    if (const int format = manifest.at("format"); format > kCheckpointFormat) {
      throw IoError("{} has format {}, and this rectool reads up to {}\n  use a newer rectool", shown(path), format,
                    kCheckpointFormat);
    }
    if (manifest.at("xxh3") != manifest_digest(manifest)) throw std::runtime_error("its checksum does not match");
    for (const FileIdentity file : manifest.at("files")) files_[file.name] = file;
    job_ = {manifest.at("config"), manifest.at("graph"), manifest.at("data")};
    state_ = manifest.at("state");
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw IoError("{} is damaged: {}\n  {}", shown(path), printable(error.what()), kUseAnother);
  }
}

bool Checkpoint::is_part(const Path& file) {
  const Path name = file.filename();
  return (name == kManifest || name == kModelFile || name == kOptimizerFile) &&
         fs::exists(file.parent_path() / kManifest) && fs::exists(file.parent_path() / kModelFile);
}

File Checkpoint::open_verified(const std::string& name) const {
  const Path path = directory_ / name;
  if (!files_.contains(name) || !fs::exists(path)) throw IoError("{} is missing\n  {}", shown(path), kUseAnother);
  File file = File::open(path);
  const FileIdentity& expected = files_.at(name);
  if (const FileIdentity found = identify_whole(file); found != expected) {
    throw IoError("{} is damaged: it has {} bytes with checksum {}, and the manifest says {} with {}\n  {}",
                  shown(path), found.bytes, found.digest, expected.bytes, printable(expected.digest), kUseAnother);
  }
  return file;
}

uint64_t Checkpoint::load_for_training(ParameterStore& store) const {
  const SafetensorsReader optimizer(open_verified(kOptimizerFile));
  return read_tensors(open_model(), &optimizer, state_.step, store);
}

uint64_t Checkpoint::load_for_inference(ParameterStore& store) const {
  return read_tensors(open_model(), nullptr, state_.step, store);
}

void Checkpoint::load_vocabularies(Schema& schema) const {
  if (std::ranges::none_of(schema.sparse, [](const SparseSlot& slot) { return slot.vocab_file.has_value(); })) return;
  read_vocabularies(open_model(), schema);
}

Vocabulary Checkpoint::load_words() const { return read_words(open_model()); }

}  // namespace rectool
