#include "cli/job/retrieval/recommend.h"

#include "cli/job/runtime.h"
#include "core/data/events/event_reader.h"
#include "core/data/events/id_list.h"
#include "core/data/files/listing.h"
#include "core/retrieval/baselines.h"

namespace rectool {
namespace {

constexpr size_t kMaxListsAtOnce = 8192;
constexpr size_t kMaxHitsAtOnce = size_t{1} << 21;

void keep_first_of_each(std::vector<uint32_t>& numbers, size_t all) {
  std::vector<bool> is_taken(all);
  std::erase_if(numbers, [&](uint32_t number) {
    const bool was_taken = is_taken[number];
    is_taken[number] = true;
    return was_taken;
  });
}

}  // namespace

ListMaker::ListMaker(const SavedModel& model, const ListRequest& request, Log& log)
    : model_(model), request_(request), log_(log), events_(load_saved_events(model, log)) {
  if (!model.request.data.empty()) add_new_events();
  if (request.users) choose_listed_users();
  const Histories& histories = histories_.emplace(events_, Histories::Rows::kAll);
  options_ = {std::min<size_t>(request.top, items().size()), request.filters.drops_seen(model.job),
              request.filters.eligible_items(model.job, items(), histories, log)};
  if (request.is_for_items()) {
    choose_items();
  } else if (!request.users && model.request.data.empty()) {
    for (const UserState& state : users_with_history(histories)) owners_.push_back(state.user);
  }
  keep_first_of_each(owners_, owners().size());
  for (const std::optional<std::string>& file : {request.users, request.filters.among, request.filters.exclude}) {
    if (file) std::ranges::copy(list_data_files({*file}), std::back_inserter(inputs_));
  }
}

// They lengthen their users' histories, and change nobody else's list. One that the run has already is not added again.
void ListMaker::add_new_events() {
  const DatasetPtr data = open_other_events(model_.request.data, model_.job.data);
  inputs_ = data->files;
  ThreadPool pool(thread_count(model_.job));
  std::vector<Event> events = events_.adopt(read_events(data, nullptr, pool, log_));
  if (model_.job.data.schema.time && !data->schema.time) {
    log_.info("the new events have no {}, so they count as the latest", quote(*model_.job.data.schema.time));
    for (Event& event : events) event.time = std::numeric_limits<double>::infinity();
  }
  const std::vector<std::optional<size_t>> known = events_.match(events);
  for (size_t i = 0; i < events.size(); ++i) {
    owners_.push_back(events[i].user);
    if (!known[i]) added_.push_back(events[i]);
  }
  std::ranges::stable_sort(added_, {}, [](const Event& event) { return std::pair(event.user, event.time); });
}

void ListMaker::choose_listed_users() {
  const Schema& schema = model_.job.data.schema;
  owners_.clear();
  for (const std::string& id : read_id_list(*request_.users, schema.id_column(Side::kUser))) {
    if (const std::optional<Key> key = key_of_id(id, schema.spelling)) owners_.push_back(events_.users.add(*key, id));
  }
  if (owners_.empty()) throw DataError("--users: {} holds no ids", shown(*request_.users));
}

void ListMaker::choose_items() {
  const std::vector<bool> catalogue = catalogue_of(items(), *histories_);
  for (uint32_t item = 0; item < catalogue.size() && request_.similar_to_all; ++item) {
    if (catalogue[item]) owners_.push_back(item);
  }
  for (const std::string& id : request_.similar) {
    const std::optional<Key> key = key_of_id(id, model_.job.data.schema.spelling);
    const std::optional<uint32_t> item = key ? items().find(*key) : std::nullopt;
    if (!item) {
      throw ConfigError("--similar: {} is not among the model's {}{}", quote(id), count_of(items().size(), "item"),
                        suggestion(id, items().ids()));
    }
    owners_.push_back(*item);
  }
}

std::vector<Visit> ListMaker::history_of(uint32_t user) const {
  const std::span<const Visit> known = histories_->of(user);
  std::vector<Visit> history(known.begin(), known.end());
  for (auto event = std::ranges::lower_bound(added_, user, {}, &Event::user);
       event != added_.end() && event->user == user; ++event)
    history.push_back({event->time, event->item, histories_->moment_of(event->time)});
  std::ranges::inplace_merge(history, history.begin() + std::ssize(known), {}, &Visit::time);
  return history;
}

void ListMaker::make(const std::function<void(std::span<const ItemList>)>& take) {
  SavedRecommender recommender(model_.checkpoint, model_.job, events_, *histories_, session_options(model_.job));
  const Baselines baselines(*histories_, options_);
  const auto has_events = [&](const Visit& visit) { return histories_->count(visit.item) > 0; };
  const size_t at_once = std::clamp<size_t>(kMaxHitsAtOnce / options_.top, 1, kMaxListsAtOnce);
  for (size_t first = 0; first < size(); first += at_once) {
    const std::span<const uint32_t> owners = std::span(owners_).subspan(first, std::min(at_once, size() - first));
    std::vector<ItemList> lists;
    std::vector<std::vector<Visit>> histories;
    std::vector<UserState> users;
    for (const uint32_t owner : owners) {
      ItemList& list = lists.emplace_back(ItemList{owner});
      if (request_.is_for_items()) continue;
      // A history of items that the model has never learned from tells it no more than an empty one.
      const std::vector<Visit>& history = histories.emplace_back(history_of(owner));
      list.is_from_model = std::ranges::any_of(history, has_events);
      if (list.is_from_model) {
        users.push_back({owner, history, histories_->end()});
      } else {
        list.hits = baselines.list(Baselines::Kind::kRecent, history);
      }
    }
    std::vector<Hits> ranked =
        request_.is_for_items() ? recommender->similar(owners, options_) : recommender->recommend(users, options_);
    auto next = ranked.begin();
    for (ItemList& list : lists) {
      if (list.is_from_model) list.hits = std::move(*next++);
    }
    take(lists);
  }
}

}  // namespace rectool
