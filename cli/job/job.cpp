#include "cli/job/job.h"

#include <fmt/ranges.h>

#include "cli/job/continuation.h"
#include "cli/job/given_config.h"
#include "cli/job/recipe.h"
#include "core/config/yaml.h"
#include "core/data/events/event_reader.h"
#include "core/data/files/listing.h"
#include "core/data/infer/fitting.h"
#include "core/data/infer/inference.h"
#include "core/data/infer/side_inference.h"
#include "core/model/presets/retrieval_presets.h"
#include "core/model/presets/sequence_presets.h"

namespace rectool {
namespace {

// Such options were likely meant to correct inferred slots, not to list the only ones.
bool only_corrects_slots(const Node& config) {
  const auto typed = [](const Node& node) { return node.layer == ConfigLayer::kTyped; };
  const auto corrects = [&](const Node& slot) { return !slot.items.empty() && std::ranges::all_of(slot.items, typed); };
  return config.find_dotted("data.infer") == nullptr &&
         std::ranges::all_of(std::array{"data.sparse", "data.dense"}, [&](const char* key) {
           const Node* slots = config.find_dotted(key);
           return slots == nullptr || (slots->kind == Node::Kind::kMap && std::ranges::all_of(slots->items, corrects));
         });
}

void require_one_pass(const TrainConfig& config, const Section& train) {
  if (config.epochs != 1U) train.fail("epochs", "standard input is read once\n  for more epochs, save it to a file");
  if (config.schedule.kind == Schedule::Kind::kLinear && !config.schedule.steps) {
    train.fail("schedule", "the length of standard input is not known, so give the linear schedule its `steps`");
  }
}

void require_shared_steps(const Section& section, const ClusterConfig& config) {
  if (config.mode != ClusterMode::kSync) section.fail("mode", "a model that retrieves items trains only in sync");
  if (config.data_split != DataSplit::kRows)
    section.fail("data_split", "a model that retrieves items needs whole histories, so all workers have all rows");
}

void add_group_column(Job& job) {
  job.data.schema.group = job.eval.group_by;
  if (job.eval.group_by) job.data.reading.expected.all.push_back(*job.eval.group_by);
}

// Resolves one config, a section at a time.
class JobReader {
 public:
  explicit JobReader(Node config) : config_(std::move(config)), root_(config_, job_.resolved) {}

  bool is_word2vec() const { return model_type() == "word2vec"; }
  const Job& job() const { return job_; }

  Job read_word2vec() {
    job_.word2vec = read_word2vec_config(root_, job_.train, job_.cluster);
    job_.model = {.type = "word2vec",
                  .as_graph = *job_.resolved.find("model"),
                  .graph = std::make_shared<const Graph>(Graph{.layout = job_.word2vec->layout()})};
    job_.output = root_.path("output");
    root_.finish(job_.model.type);
    return std::move(job_);
  }

  // The model comes later, since it needs the slots that inference may yet add.
  void read_all_but_model() {
    if (reads_standard_input(config_) && config_.find_dotted("train.epochs") == nullptr) {
      Node once(size_t{1});
      once.layer = config_.find_dotted("data.train")->layer;
      config_.set_dotted("train.epochs", once);
    }
    root_.has("model");
    Section train = root_.section("train");
    job_.train = read_train_config(train, model_family());
    read_data();
    if (std::ranges::any_of(job_.data.train, is_standard_input)) require_one_pass(job_.train, train);
    const Schema& schema = job_.data.schema;
    job_.eval = schema.is_retrieval ? read_ranking_config(root_.section("eval"), schema)
                                    : read_eval_config(root_.section("eval"), schema.labels);
    add_group_column(job_);
    job_.monitor = read_monitor(train, job_.eval);
    train.has("refit");       // Its default depends on what is inferred.
    train.path("init_from");  // It is only recorded here. plan_training acts on it.
    train.finish();
    if (job_.train.schedule.kind == Schedule::Kind::kPlateau && job_.data.valid.empty() && job_.data.holdout == 0)
      train.fail("schedule", "the plateau schedule needs validation data: set data.valid or data.holdout");

    Section cluster = root_.section("cluster");
    job_.cluster = read_cluster_config(cluster, "sync");
    if (job_.cluster.mode == ClusterMode::kGeo && !job_.train.optimizers.sparse.lazy)
      cluster.fail("mode", "geo exchanges only the rows that batches touch, so it needs train.sparse_optimizer.lazy");
    if (schema.is_retrieval) require_shared_steps(cluster, job_.cluster);
    if (schema.builds_histories() && job_.cluster.data_split == DataSplit::kNone)
      cluster.fail("data_split", "histories are built from all the rows, so every worker must see all the files");
    job_.output = root_.path("output");
    root_.finish();
  }

  // Fills in whatever the config leaves to the data.
  void complete_from_sample(JobStart start, Log& log) {
    const Schema& schema = job_.data.schema;
    if (schema.is_retrieval) return complete_retrieval(start, log);
    const bool needs_sample = job_.data.infer || std::ranges::any_of(schema.dense, [](const DenseSlot& slot) {
                                return slot.by_quantiles && slot.edges.empty();
                              });
    // Workers with data of their own would each find other figures.
    const bool adapts = start == JobStart::kNewModel && job_.cluster.data_split != DataSplit::kNone;
    const bool has_number_label = std::ranges::count(schema.labels, LabelKind::kNumber, &Label::kind) > 0;
    if (!needs_sample && !(adapts && (has_number_label || leaves_training_open(config_)))) return;

    SpreadSample records;
    DataSample sample;
    try {
      records = take_spread_sample(list_data_files(job_.data.train), job_.data.reading, Columns(schema, true, {}));
      sample = sample_columns(records, schema);
    } catch (const Error&) {
      // The pass that reads every row has more to say about bad data.
      if (needs_sample) throw;
      return;
    }
    if (job_.data.infer) infer_slots(sample, log);
    fit_edges(job_.data.schema, sample, config_.child("data"));
    if (adapts) {
      fit_label_scales(job_.data.schema, sample, config_.child("data"));
      log_recipe(apply_recipe(config_, job_.data, sample, records.estimated_records), log);
    }
    read_all_but_model();
  }

  // A model that ranks with the user's history gets one from the rows, unless the data has its own.
  void add_history_if_needed(Log& log) {
    const Schema& schema = job_.data.schema;
    const bool has_sequence =
        std::ranges::any_of(schema.sparse, [](const SparseSlot& slot) { return slot.sequence.has_value(); });
    if (!ranks_with_history(model_type()) || has_sequence || schema.is_retrieval || !schema.user || !schema.item ||
        !schema.time)
      return;
    const std::string name = *schema.item + "_history";
    if (find_named(schema.sparse, name)) return;
    log.info("{} is built from each {}'s earlier rows", quote(name), printable(*schema.user));
    Node& slots = config_.child("data").child("sparse");
    slots = slots.as_entries();
    slots.set(name, Node::map({{"history_of", *schema.item}}));
    read_all_but_model();
  }

  Job read_model() {
    read_refit(root_.section("train"));
    job_.model = read_model_config(root_.section("model"), job_.data.schema);
    job_.leaves_temperature_open =
        job_.model.type == "two_tower" && config_.find_dotted("model.temperature") == nullptr;
    job_.only_corrects_slots = only_corrects_slots(config_);
    return std::move(job_);
  }

 private:
  void infer_slots(const DataSample& sample, Log& log) {
    Node& data = config_.child("data");
    job_.inferred = infer_columns(job_.data, sample, config_.find_dotted("train.init_from") != nullptr, data, log);
    for (const ColumnChoice& choice : job_.inferred) {
      if (choice.kind == ColumnKind::kQuantity && job_.cluster.data_split == DataSplit::kNone)
        data.child("dense").child(choice.name).set("transform", "log1p");
    }
    read_data();
    log_inferred(log);
  }

  // The features are the columns of the side files. Of the events' own columns, only a time can be inferred.
  void complete_retrieval(JobStart start, Log& log) {
    Node& data = config_.child("data");
    if (start == JobStart::kNewModel) {
      const DatasetPtr events = open_events(job_.data.train, job_.data);
      const SpreadSample records = take_spread_sample(events->files, events->reading, events->columns);
      if (job_.data.infer && !job_.data.schema.time) infer_time(sample_columns(records, events->schema), log);
      log_recipe(apply_retrieval_recipe(config_, job_.data), log);
      job_.leaves_batch_size_open = config_.find_dotted("train.batch_size") == nullptr;
    }
    DataSample described;
    job_.inferred = infer_side_slots(job_.data, data, described, log);
    read_data();
    log_inferred(log);
    fit_edges(job_.data.schema, described, data);
    read_all_but_model();
    require_sides();
  }

  void infer_time(const DataSample& sample, Log& log) {
    DataConfig config = job_.data;
    config.ignore.clear();
    SilentLog unheard;
    Node inferred = Node::map();
    infer_columns(config, sample, false, inferred, unheard);
    const Node* time = inferred.find("time");
    if (time == nullptr || std::ranges::count(job_.data.ignore, time->text) > 0) return;
    config_.set_dotted("data.time", *time);
    log.info("{} is taken as data.time; if it is not the time of the events, --ignore it", quote(time->text));
  }

  void require_sides() {
    const auto require = [&](const char* key, const auto& slots) {
      for (const auto& slot : slots) {
        if (slot.is_added)
          throw ConfigError("data.{}: {} cannot be added to a model that retrieves items\n  train a new model", key,
                            quote(slot.name));
        if (slot.side == Side::kNone)
          throw ConfigError(
              "data.{}: {} is in no side file of the user or the item\n  a model that retrieves items gets its "
              "features with data.join",
              key, quote(slot.name));
      }
    };
    require("sparse", job_.data.schema.sparse);
    require("dense", job_.data.schema.dense);
  }

  static void log_recipe(const Names& chosen, Log& log) {
    if (!chosen.empty()) log.info("chosen for the size of the data: {}", fmt::join(chosen, " "));
  }

  void log_inferred(Log& log) const {
    if (job_.inferred.empty()) return;
    log.info("inferred from a sample of the rows (with a --set of a slot, also set data.infer=true):\n{}",
             describe(job_.inferred));
  }

  std::string model_type() const {
    const Node* type = config_.find_dotted("model.type");
    return type != nullptr ? type->text : "";
  }

  ModelFamily model_family() const {
    if (describes_retrieval(config_))
      return model_type() == "sasrec" ? ModelFamily::kTransformer : ModelFamily::kRetrieval;
    if (is_retrieval_preset(model_type()))
      throw ConfigError("model.type: {} learns from events\n  give --user and --item, and no label", model_type());
    return model_type() == "lr" ? ModelFamily::kLinear : ModelFamily::kNetwork;
  }

  void read_data() {
    job_.resolved.set("data", Node::map());
    job_.data = read_data_config(root_.section("data"), !job_.train.epochs);
  }

  bool is_refit_overruled(ConfigLayer layer) const {
    return layer == ConfigLayer::kSaved ||
           std::ranges::any_of(std::array{"data.valid", "data.holdout"}, [&](const char* key) {
             const Node* cause = config_.find_dotted(key);
             return cause != nullptr && cause->layer > layer;
           });
  }

  void read_refit(Section train) {
    if (job_.data.holdout > 0) {
      job_.train.refit = train.flag("refit", job_.data.holdout_by.goes_by_time() || job_.data.schema.is_retrieval);
    } else if (train.has("refit") && !is_refit_overruled(train.peek("refit")->layer) && train.flag("refit", false)) {
      train.fail("refit",
                 "no rows are held out, so there are none to learn from at the end\n  set data.holdout, and give no "
                 "data.valid");
    }
  }

  Node config_;
  // These two sections come first in the saved config, since people read them first.
  Job job_{.resolved = Node::map({{"data", {}}, {"model", {}}})};
  Section root_;
};

}  // namespace

Job read_job(Node config, Log& log, JobStart start) {
  JobReader reader(std::move(config));
  if (reader.is_word2vec()) return reader.read_word2vec();
  reader.read_all_but_model();
  announce_command(reader.job(), log);
  reader.complete_from_sample(start, log);
  reader.add_history_if_needed(log);
  return reader.read_model();
}

Job read_saved_job(const Checkpoint& checkpoint, Node config) {
  const Node model = *config.find("model");
  config.set("model", checkpoint.graph_config());
  JobReader reader(std::move(config));
  if (!reader.is_word2vec()) reader.read_all_but_model();
  Job job = reader.is_word2vec() ? reader.read_word2vec() : reader.read_model();
  job.resolved.set("model", model);
  checkpoint.load_vocabularies(job.data.schema);
  return job;
}

JobRecord record_of(const Job& job) { return {.config = to_yaml(job.resolved), .graph = to_yaml(job.model.as_graph)}; }

std::optional<std::string> group_column(const Job& job) {
  const HoldoutRule& rule = job.data.holdout_by;
  const bool is_grouped = job.data.holdout > 0 && rule.kind == HoldoutRule::Kind::kGroup;
  return job.eval.group_by || !is_grouped ? job.eval.group_by : rule.column;
}

void divide_rows(Job& job, Part part, const std::optional<std::string>& group) {
  (job.eval.ranking ? job.eval.ranking->part : job.eval.part) = part;
  if (job.eval.ranking || job.eval.group_by) return;
  job.eval.group_by = group;
  add_group_column(job);
}

void announce_command(const Job& job, Log& log) {
  if (const std::optional<PipeCommand>& pipe = job.data.reading.pipe) {
    log.info("each data file goes through a shell command, in {}: {}", shown(pipe->directory), printable(pipe->line));
  }
}

}  // namespace rectool
