#include "cli/job/job_data.h"

#include <set>

#include "core/data/events/event_reader.h"
#include "core/data/files/listing.h"
#include "core/data/reading/added_columns.h"
#include "core/data/split/holdout_choice.h"
#include "core/train/label_order.h"

namespace rectool {
namespace {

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

JobData open_labelled_data(const Job& job, Log& log, DatasetOptions options) {
  // One worker's own files may well lack a rare slot, and so may one day's.
  const bool partial =
      job.cluster.data_split == DataSplit::kNone || job.resolved.find_dotted("train.init_from") != nullptr;
  options.is_training_data = true;
  JobData data{.train = open_dataset(job.data.train, job.data, options)};
  if (partial) warn_of_absent(*data.train, log);
  if (!partial && !data.train->absent.empty())
    throw DataError("{}", describe_absent(*data.train, data.train->absent.front()));
  if (!job.data.valid.empty()) data.valid = open_other_data(job.data.valid, job, {.cache = options.cache}, log);
  return data;
}

JobData open_event_data(const Job& job) {
  return {open_events(job.data.train, job.data),
          job.data.valid.empty() ? nullptr : open_other_events(job.data.valid, job.data)};
}

// Where the workers share their files, rank 0 chooses for all.
Holdout agree_on_holdout(const Dataset& data, const Job& job, const SeenRows& parent, const WorkerContext& context) {
  const auto choose = [&] {
    return choose_holdout(data, job.data.holdout, job.data.holdout_by, parent, context.pool, context.log);
  };
  if (context.group.size() == 1 || context.cluster.data_split == DataSplit::kNone) return choose();
  return Holdout::from_bytes(context.group.broadcast(context.group.is_leader() ? choose().to_bytes() : ""));
}

}  // namespace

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
  for (const Join& join : job.data.joins) inputs["data.join." + join.column] = join.files;
  for (const SparseSlot& slot : job.data.schema.sparse) {
    if (slot.vocab_file) inputs["data.sparse." + slot.name + ".vocab"] = {*slot.vocab_file};
  }
  return inputs;
}

JobFiles files_of(const Job& job, const JobData& data) {
  JobFiles files;
  for (const auto& [key, patterns] : inputs_of(job)) {
    const DatasetPtr opened = key == "data.train" ? data.train : key == "data.valid" ? data.valid : nullptr;
    files[key] = opened && !patterns.empty() ? opened->files : list_data_files(patterns);
  }
  return files;
}

void describe_reading(const Dataset& data, const Job& job, Log& log) {
  if (!data.format_description.empty())
    log.info("reading {} as {}", shown(data.files.front()), data.format_description);
  Names shadowed = data.shadowed;
  std::erase_if(shadowed, [&](const std::string& name) { return std::ranges::count(job.data.ignore, name) > 0; });
  if (!shadowed.empty()) {
    log.warn("join_shadowed", "the rows have their own {}, so a side file's is not used; rename one of the two",
             list_names(shadowed));
  }
  const Names inputs = data.reading.added ? data.reading.added->inputs() : Names();
  Names unused = data.names_seen;
  std::erase_if(unused, [&](const std::string& name) {
    return name.empty() || data.columns.find(name) != nullptr || std::ranges::count(inputs, name) > 0 ||
           std::ranges::count(job.data.ignore, name) > 0;
  });
  if (unused.empty()) return;
  if (job.data.schema.is_retrieval) {
    log.info("not used: {}; features come from the side files of data.join", list_names(unused));
  } else if (job.resolved.find_dotted("train.init_from") != nullptr) {
    log.info("not used: {}; data.infer: true adds them to the parent's model", list_names(unused));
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
  JobData data = job.data.schema.is_retrieval ? open_event_data(job) : open_labelled_data(job, log, options);
  describe_reading(*data.train, job, log);
  if (job.model.type == "esmm") require_click_before_conversion(*data.train);
  warn_of_repeated_files(data, log);
  return data;
}

JobData hold_out(JobData data, const Job& job, const TrainState& state, const SeenRows& parent,
                 const WorkerContext& context) {
  if (state.keeps_format_1_rows) {
    auto as_before = std::make_shared<Dataset>(*data.train);
    as_before->keeps_format_1_windows = true;
    data.train = std::move(as_before);
  }
  const double share = job.data.holdout;
  if (share == 0) return data;
  const auto holdout = std::make_shared<const Holdout>(
      state.keeps_format_1_rows ? Holdout::of_format_1(share) : agree_on_holdout(*data.train, job, parent, context));
  return {split_of(*data.train, Split::kTrain, holdout), split_of(*data.train, Split::kHoldout, holdout)};
}

DatasetPtr open_other_data(const std::vector<Path>& patterns, const Job& job, DatasetOptions options, Log& log) {
  options.negative_sample_rate = job.eval.negative_sample_rate;
  // Other data may lack the time. Only the holdout needs it, and histories if it is there.
  DataConfig config = job.data;
  config.schema.time.reset();
  DatasetPtr data = open_dataset(patterns, config, options);
  if (config.schema.builds_histories()) {
    data = with_time_if_present(data, *job.data.schema.time, options.kept);
    if (!data->schema.time)
      log.info("the rows have no {}, so each gets its user's latest history", quote(*job.data.schema.time));
  }
  warn_of_absent(*data, log);
  return data;
}

std::vector<Path> absolute_paths(const Names& arguments) {
  std::vector<Path> paths;
  for (const std::string& argument : arguments) {
    if (argument.empty()) throw ConfigError("--data: a path must not be empty");
    paths.push_back(is_standard_input(argument) ? Path(argument)
                                                : std::filesystem::absolute(argument).lexically_normal());
  }
  return paths;
}

}  // namespace rectool
