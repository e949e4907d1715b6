#include "cli/job/retrieval/saved_recommender.h"

#include "cli/job/runtime.h"
#include "core/data/events/descriptions.h"
#include "core/data/events/id_list.h"
#include "core/data/files/listing.h"

namespace rectool {
namespace {

bool has_its_side_files(const Job& job) {
  try {
    for (const Join& join : job.data.joins) list_data_files(join.files);
  } catch (const Error&) {
    return false;
  }
  return true;
}

std::vector<bool> listed_items(const char* flag, const Path& file, const Job& job, const Entities& items, Log& log) {
  const Schema& schema = job.data.schema;
  std::vector<bool> is_listed(items.size());
  Names unknown;
  for (const std::string& id : read_id_list(file, schema.id_column(Side::kItem))) {
    const std::optional<Key> key = key_of_id(id, schema.spelling);
    const std::optional<uint32_t> item = key ? items.find(*key) : std::nullopt;
    if (item) is_listed[*item] = true;
    if (key && !item) unknown.push_back(id);
  }
  if (!unknown.empty()) {
    log.warn("unknown_items", "{}: {} has {} that the model does not know: {}", flag, shown(file),
             count_of(unknown.size(), "item"), list_names(unknown, 3));
  }
  return is_listed;
}

}  // namespace

EventLog load_saved_events(const SavedModel& model, Log& log) {
  if (!model.job.data.schema.is_retrieval) {
    throw ConfigError("the run's model, {}, does not retrieve items\n  train one with --user and --item, and no label",
                      printable(model.job.resolved.find_dotted("model.type")->text));
  }
  EventLog events = EventLog::from_bytes(model.checkpoint.load_events());
  log.info("loaded {}: step {}, {} and {}", shown(model.checkpoint.directory()),
           with_commas(model.checkpoint.state().step), count_of(events.users.size(), "user"),
           count_of(events.items.size(), "item"));
  if (model.request.config.merged().find_dotted("data.join") != nullptr || has_its_side_files(model.job)) {
    for (const Side side : kSides) describe_from_side_files(events.of(side), side, model.job.data);
  } else {
    log.info("a side file is no longer where it was, so the run's own copy of them all is used");
  }
  return events;
}

std::vector<bool> ListFilters::eligible_items(const Job& job, const Entities& items, const Histories& histories,
                                              Log& log) const {
  std::vector<bool> is_eligible = catalogue_of(items, histories);
  const auto keep_if_listed = [&](const char* flag, const std::string& file, bool wanted) {
    const std::vector<bool> is_listed = listed_items(flag, file, job, items, log);
    for (size_t item = 0; item < is_eligible.size(); ++item)
      is_eligible[item] = is_eligible[item] && is_listed[item] == wanted;
  };
  if (among) keep_if_listed("--among", *among, true);
  if (exclude) keep_if_listed("--exclude", *exclude, false);
  if (std::ranges::count(is_eligible, true) > 0) return is_eligible;
  throw DataError("{} none of the model's items\n  give a file with an id on each line, or a table with the column {}",
                  !exclude ? "--among leaves"
                  : among  ? "--among and --exclude leave"
                           : "--exclude leaves",
                  quote(job.data.schema.id_column(Side::kItem)));
}

SavedRecommender::SavedRecommender(const FrozenTowers& model, const SessionOptions& options,
                                   std::shared_ptr<const ItemScores> items)
    : pool_(options.threads),
      backend_(options.open_backend(pool_)),
      parameters_(model.weights, *backend_, pool_),
      towers_(model.weights.graph(), *backend_, Passes::kForwardOnly),
      recommender_(
          towers_, model.inputs, model.histories,
          [this](const KeySets& keys) -> Parameters& { return parameters_.pull(keys); }, pool_, std::move(items)) {}

NamedVectors load_tower_vectors(const SavedModel& model, Side side, Log& log) {
  const EventLog events = load_saved_events(model, log);
  const Histories histories(events, Histories::Rows::kAll);
  const FrozenTowers towers(model.checkpoint, model.job, events, histories);
  SavedRecommender recommender(towers, session_options(model.job));
  const ConstMatrix items = recommender->item_vectors();
  const std::span<const float> biases = recommender->item_biases();
  NamedVectors vectors{.dim = items.cols + (biases.empty() ? 0 : 1)};
  const auto add = [&](uint32_t number, const float* values) {
    vectors.names.push_back(events.of(side).id(number));
    vectors.values.insert(vectors.values.end(), values, values + items.cols);
    if (!biases.empty()) vectors.values.push_back(side == Side::kItem ? biases[number] : 1);
  };
  if (side == Side::kItem) {
    const std::vector<bool> catalogue = catalogue_of(events.items, histories);
    for (uint32_t item = 0; item < catalogue.size(); ++item) {
      if (catalogue[item]) add(item, items.row(item));
    }
    return vectors;
  }
  const std::vector<UserState> users = users_with_history(histories);
  const std::vector<float> values = recommender->user_vectors(users);
  for (size_t i = 0; i < users.size(); ++i) add(users[i].user, &values[i * items.cols]);
  return vectors;
}

}  // namespace rectool
