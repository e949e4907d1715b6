#include "cli/job/job.h"

#include <set>

#include "core/config/yaml.h"
#include "core/data/files/listing.h"
#include "core/data/infer/inference.h"
#include "core/train/label_order.h"

namespace rectool {
namespace {

// Such options were likely meant to correct inferred slots, not to list the only ones.
bool only_corrects_slots(const Node& config) {
  const auto typed = [](const Node& node) { return node.origin == "--set"; };
  const auto corrects = [&](const Node& slot) { return !slot.items.empty() && std::ranges::all_of(slot.items, typed); };
  return config.find_dotted("data.infer") == nullptr &&
         std::ranges::all_of(std::array{"data.sparse", "data.dense"}, [&](const char* key) {
           const Node* slots = config.find_dotted(key);
           return slots == nullptr || (slots->kind == Node::Kind::kMap && std::ranges::all_of(slots->items, corrects));
         });
}

// Only a feature may be absent.
void warn_of_absent(const Dataset& data, Log& log) {
  for (const Column& column : data.absent) {
    const bool feature = column.role == Role::kSparse || column.role == Role::kDense;
    if (!feature) throw DataError("{}", describe_absent(data, column));
    log.warn("absent_slot", "{}", describe_absent(data, column));
  }
}

void warn_of_repeated_files(const JobData& data, Log& log) {
  DataFiles files = data.train->files;
  if (data.valid) files.insert(files.end(), data.valid->files.begin(), data.valid->files.end());
  std::set<std::pair<uint64_t, uint64_t>> seen;
  for (const DataFile& file : files) {
    if (seen.emplace(file.identity().device, file.identity().inode).second) continue;
    return log.warn("repeated_file", "{} is read more than once, so validation may be on rows that were trained on",
                    shown(file));
  }
}

std::string model_type(Section& root) {
  const Node* type = root.has("model") ? root.peek("model")->find("type") : nullptr;
  return type != nullptr ? type->text : "";
}

Job read_word2vec_job(Section& root) {
  Job job;
  job.word2vec = read_word2vec_config(root, job.train, job.cluster);
  job.model = {.type = "word2vec", .graph = std::make_shared<const Graph>(Graph{.layout = job.word2vec->layout()})};
  job.output = root.path("output");
  root.finish(job.model.type);
  return job;
}

// A key whose file belongs to the model, and so is the same for all workers.
bool names_vocabulary(std::string_view key) { return key.ends_with(".vocab") || key.starts_with("data.word_"); }

void require_one_pass(const TrainConfig& config, const Section& train) {
  if (config.epochs != 1U) train.fail("epochs", "standard input is read once\n  for more epochs, save it to a file");
  if (config.schedule.kind == Schedule::Kind::kLinear && !config.schedule.steps) {
    train.fail("schedule", "the length of standard input is not known, so give the linear schedule its `steps`");
  }
}

// Reads every section but `model`, which needs the slots that inference may yet add.
Job read_sections(Section& root) {
  Job job;
  Section train = root.section("train");
  job.train = read_train_config(train, model_type(root) == "lr");
  job.data = read_data_config(root.section("data"), !job.train.epochs);
  if (std::ranges::any_of(job.data.train, is_standard_input)) require_one_pass(job.train, train);
  job.eval = read_eval_config(root.section("eval"), job.data.schema.labels);
  job.data.schema.group = job.eval.group_by;
  if (job.eval.group_by) job.data.text.expected.all.push_back(*job.eval.group_by);
  job.monitor = read_monitor(train, job.eval);
  train.path("init_from");  // only for the record: see plan_training
  train.finish();
  if (job.train.schedule.kind == Schedule::Kind::kPlateau && job.data.valid.empty() && job.data.holdout == 0) {
    train.fail("schedule", "the plateau schedule needs validation data: set data.valid or data.holdout");
  }
  Section cluster = root.section("cluster");
  job.cluster = read_cluster_config(cluster, "sync");
  if (job.cluster.mode == ClusterMode::kGeo && !job.train.optimizers.sparse.lazy) {
    cluster.fail("mode", "geo exchanges only the rows that batches touch, so it needs train.sparse_optimizer.lazy");
  }
  job.output = root.path("output");
  root.finish();
  return job;
}

}  // namespace

std::optional<Path> output_of(const Node& config) {
  Node resolved;
  return Section(config, resolved).path("output");
}

std::optional<Path> parent_of(const Node& config) {
  Node resolved;
  return Section(config, resolved).section("train").path("init_from");
}

bool reads_standard_input(const Node& config) {
  const Node* data = config.find_dotted("data.train");
  return data != nullptr && is_standard_input(data->items.empty() ? data->text : data->items.front().text);
}

void erase_mode_keys(Node& config) {
  for (const char* key : {"cluster.geo_step", "cluster.max_staleness", "cluster.prefetch", "cluster.nccl"})
    config.erase_dotted(key);
}

void erase_gpu_keys(Node& config) {
  for (const char* key : {"train.table_device", "train.table_memory_gib", "train.precision"}) config.erase_dotted(key);
}

void announce_command(const Job& job, Log& log) {
  if (const std::optional<PipeCommand>& pipe = job.data.text.pipe) {
    log.info("each data file goes through a shell command, in {}: {}", shown(pipe->directory), printable(pipe->line));
  }
}

static Job read_job(Node config, Log& log, bool announces) {
  Node resolved = Node::map({{"data", {}}, {"model", {}}});  // in the order in which people read them
  Section root(config, resolved);
  if (model_type(root) == "word2vec") {
    Job job = read_word2vec_job(root);
    job.model.as_graph = *resolved.find("model");
    job.resolved = std::move(resolved);
    return job;
  }
  if (reads_standard_input(config) && config.find_dotted("train.epochs") == nullptr)
    config.set_dotted("train.epochs", size_t{1});
  Job job = read_sections(root);
  if (announces) announce_command(job, log);
  if (job.data.infer) {
    infer_columns(job.data, config.child("data"), log);
    job = read_job(std::move(config), log, false);
    log.info("inferred from the first rows (to correct a slot, name it in the config and set data.infer: true):\n{}",
             describe(job.data.schema));
    return job;
  }
  job.model = read_model_config(root.section("model"), job.data.schema);
  job.only_corrects_slots = only_corrects_slots(config);
  job.resolved = std::move(resolved);
  return job;
}

Job read_job(Node config, Log& log) { return read_job(std::move(config), log, true); }

Node saved_config(const Checkpoint& checkpoint) {
  return parse_yaml(checkpoint.job().config, "the run's config", checkpoint.directory());
}

Job read_saved_job(const Checkpoint& checkpoint, Node config, Log& log) {
  const Node model = *config.find("model");
  config.set("model", parse_yaml(checkpoint.job().graph, "the run's graph", checkpoint.directory()));
  Job job = read_job(std::move(config), log, false);
  job.resolved.set("model", model);
  checkpoint.load_vocabularies(job.data.schema);
  return job;
}

std::map<std::string, std::vector<Path>> inputs_of(const Job& job) {
  std::map<std::string, std::vector<Path>> inputs;
  if (job.word2vec) {
    const CorpusConfig& corpus = job.word2vec->corpus;
    inputs["data.train"] = corpus.patterns;
    if (corpus.word_counts) inputs["data.word_counts"] = {*corpus.word_counts};
    if (corpus.word_ids) inputs["data.word_ids"] = {*corpus.word_ids};
    return inputs;
  }
  inputs = {{"data.train", job.data.train}, {"data.valid", job.data.valid}};
  for (const SparseSlot& slot : job.data.schema.sparse) {
    if (slot.vocab_file) inputs["data.sparse." + slot.name + ".vocab"] = {*slot.vocab_file};
  }
  return inputs;
}

JobRecord record_of(const Job& job) { return {.config = to_yaml(job.resolved), .graph = to_yaml(job.model.as_graph)}; }

JobFiles files_of(const Job& job, const JobData& data) {
  JobFiles files;
  for (const auto& [key, patterns] : inputs_of(job)) {
    const DatasetPtr opened = key == "data.train" ? data.train : key == "data.valid" ? data.valid : nullptr;
    files[key] = opened && !patterns.empty() ? opened->files : list_data_files(patterns);
  }
  return files;
}

Settings settings_of(const Job& job) {
  Settings settings = job.resolved.flatten();
  std::erase_if(settings, [](const auto& entry) {
    const std::string& key = entry.first;
    return key == "data.train" || key == "data.valid" || key == "output" || key == "data.pipe_directory" ||
           key == "train.threads" || key.starts_with("data.cache") || names_vocabulary(key);
  });
  if (job.train.gpu) settings["train.device"] = "cuda";  // each worker may name its own card
  if (!job.data.text.columns.empty()) settings["data.columns"] = list_names(job.data.text.columns, SIZE_MAX);
  // The order of slots and labels is part of a model.
  for (const auto& [key, names] : {std::pair("data.label", names_of(job.data.schema.labels)),
                                   std::pair("data.sparse", names_of(job.data.schema.sparse)),
                                   std::pair("data.dense", names_of(job.data.schema.dense))}) {
    settings[key] = "[" + list_names(names, names.size()) + "]";
  }
  return settings;
}

void add_files(Settings& settings, const Job& job, const JobFiles& files) {
  for (const auto& [key, each] : files) {
    const uint64_t hash = digest_of(each);  // It is taken now even if it is not compared, before any file can change.
    if (job.cluster.data_split == DataSplit::kNone && !names_vocabulary(key)) continue;
    uint64_t bytes = 0;
    for (const DataFile& file : each) bytes += file.digest().bytes;
    settings[key] = fmt::format("{}, {}, hash {:016x}", count_of(each.size(), "file"), count_of(bytes, "byte"), hash);
  }
}

void note_unused_columns(const Dataset& data, const Job& job, Log& log) {
  Names unused = data.names_seen;
  std::erase_if(unused, [&](const std::string& name) {
    return name.empty() || data.columns.find(name) != nullptr || std::ranges::count(job.data.ignore, name) > 0;
  });
  if (unused.empty()) return;
  if (job.resolved.find_dotted("train.init_from") != nullptr) {
    log.info("not used: {}; the parent fixes the slots, so only a new model can use more", list_names(unused));
  } else if (job.only_corrects_slots) {
    log.warn("columns_unused",
             "--set names a slot, so the others are not inferred, and these are not used: {}; add data.infer=true, or "
             "data.infer=false if that is meant",
             list_names(unused));
  } else {
    log.info("not used: {}; data.infer: true uses what the config does not name", list_names(unused));
  }
}

JobData open_job_data(const Job& job, Log& log, const DatasetOptions& options) {
  // One worker's own files may well lack a rare slot, and so may one day's.
  const bool partial =
      job.cluster.data_split == DataSplit::kNone || job.resolved.find_dotted("train.init_from") != nullptr;
  JobData data{.train = open_dataset(job.data.train, job.data, options)};
  if (!data.train->format_description.empty())
    log.info("reading {} as {}", shown(data.train->files.front()), data.train->format_description);
  if (partial) warn_of_absent(*data.train, log);
  if (!partial && !data.train->absent.empty())
    throw DataError("{}", describe_absent(*data.train, data.train->absent.front()));
  if (!job.data.valid.empty()) data.valid = open_other_data(job.data.valid, job, {.cache = options.cache}, log);
  note_unused_columns(*data.train, job, log);
  if (job.model.type == "esmm") require_click_before_conversion(*data.train);
  warn_of_repeated_files(data, log);
  if (job.data.holdout > 0) {
    data.valid = split_of(*data.train, Split::kHoldout, job.data.holdout);
    data.train = split_of(*data.train, Split::kTrain, job.data.holdout);
  }
  return data;
}

DatasetPtr open_other_data(const std::vector<Path>& patterns, const Job& job, DatasetOptions options, Log& log) {
  options.negative_sample_rate = job.eval.negative_sample_rate;
  DatasetPtr data = open_dataset(patterns, job.data, options);
  warn_of_absent(*data, log);
  return data;
}

}  // namespace rectool
