#include "cli/job/serving/list_service.h"

#include "cli/job/runtime.h"

namespace rectool {
namespace {

// An unknown id has no row, no description and no events, so one can stand for them all.
EventLog with_unknown_ids(EventLog events, const SpellingRules& spelling) {
  for (const Side side : kSides) {
    Entities& entities = events.of(side);
    std::string id = "unknown";
    while (!key_of_id(id, spelling) || entities.find(*key_of_id(id, spelling))) id += '_';
    entities.add(*key_of_id(id, spelling), id);
  }
  return events;
}

}  // namespace

ListService::ListService(const SavedModel& saved, size_t threads, Log& log)
    : job_(saved.job),
      events_(with_unknown_ids(load_saved_events(saved, log), job_.data.schema.spelling)),
      histories_(events_, Histories::Rows::kAll),
      towers_(saved.checkpoint, job_, events_, histories_),
      baselines_(histories_),
      catalogue_(catalogue_of(events_.items, histories_)),
      recommenders_([this, threads] {
        SessionOptions options = session_options(job_);
        options.threads = threads;
        return std::make_unique<SavedRecommender>(towers_, options, item_scores_);
      }) {
  item_scores_ = (*recommenders_.take())->items();
}

std::optional<uint32_t> ListService::find(Side side, const std::string& id) const {
  const std::optional<Key> key = key_of_id(id, schema().spelling);
  const std::optional<uint32_t> number = key ? events_.of(side).find(*key) : std::nullopt;
  return number == events_.of(side).size() - 1 ? std::nullopt : number;
}

uint32_t ListService::number_of(Side side, const std::string& id) {
  const std::optional<uint32_t> number = find(side, id);
  const std::lock_guard lock(mutex_);
  ++counts_.ids.at(id_slot(side));
  if (!number) ++counts_.unseen.at(id_slot(side));
  return number.value_or(events_.of(side).size() - 1);
}

ListOptions ListService::options_of(const ListQuery& query) const {
  ListOptions options{std::min<size_t>(query.top, catalogue_.size()),
                      query.drops_seen.value_or(ListFilters().drops_seen(job_)),
                      query.among ? std::vector<bool>(catalogue_.size()) : catalogue_};
  for (const std::string& id : query.among.value_or(Names())) {
    if (const std::optional<uint32_t> item = find(Side::kItem, id)) options.is_eligible[*item] = catalogue_[*item];
  }
  for (const std::string& id : query.exclude) {
    if (const std::optional<uint32_t> item = find(Side::kItem, id)) options.is_eligible[*item] = false;
  }
  return options;
}

std::vector<Event> ListService::events_of(const ListQuery& query) {
  std::vector<Event> events;
  for (const ListQuery::PastEvent& event : query.history) {
    if (!key_of_id(event.item, schema().spelling)) continue;
    events.push_back({.item = number_of(Side::kItem, event.item),
                      .time = schema().time ? event.time.value_or(std::numeric_limits<double>::infinity()) : kNoTime});
  }
  return events;
}

std::vector<uint32_t> ListService::similar_items(const ListQuery& query) const {
  std::vector<uint32_t> numbers;
  for (const std::string& id : query.similar) {
    const std::optional<uint32_t> item = find(Side::kItem, id);
    if (!item)
      throw DataError("similar: {} is not among the model's {}", quote(id), count_of(items().size() - 1, "item"));
    numbers.push_back(*item);
  }
  return numbers;
}

std::vector<ItemList> ListService::answer(const ListQuery& query) {
  if (query.top == 0) throw ConfigError("top: expected 1 or more");
  const ListOptions options = options_of(query);
  const auto recommender = recommenders_.take();
  const std::vector<Event> added = events_of(query);
  std::vector<ListOwner> owners;
  for (const std::string& user : query.users) owners.push_back({number_of(Side::kUser, user), added});
  std::vector<ItemList> lists = query.similar.empty()
                                    ? lists_for_users(owners, options, **recommender, histories_, baselines_)
                                    : lists_for_items(similar_items(query), options, **recommender);
  const std::lock_guard lock(mutex_);
  counts_.lists += lists.size();
  counts_.fallbacks += std::ranges::count(lists, false, &ItemList::is_from_model);
  return lists;
}

ListService::Counts ListService::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

}  // namespace rectool
