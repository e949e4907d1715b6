#include "cli/job/retrieval/recommend.h"

#include "cli/job/runtime.h"
#include "core/data/events/event_reader.h"
#include "core/data/events/id_list.h"
#include "core/data/files/listing.h"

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

void ListMaker::add_new_events() {
  const DatasetPtr data = open_other_events(model_.request.data, model_.job.data);
  inputs_ = data->files;
  ThreadPool pool(thread_count(model_.job));
  added_ = events_.adopt(read_events(data, nullptr, pool, log_));
  if (model_.job.data.schema.time && !data->schema.time) {
    log_.info("the new events have no {}, so they count as the latest", quote(*model_.job.data.schema.time));
    for (Event& event : added_) event.time = std::numeric_limits<double>::infinity();
  }
  for (const Event& event : added_) owners_.push_back(event.user);
  std::ranges::stable_sort(added_, {}, &Event::user);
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

std::vector<ListOwner> ListMaker::with_added_events(std::span<const uint32_t> users) const {
  std::vector<ListOwner> owners;
  for (const uint32_t user : users) {
    owners.push_back({user,
                      {std::ranges::lower_bound(added_, user, {}, &Event::user),
                       std::ranges::upper_bound(added_, user, {}, &Event::user)}});
  }
  return owners;
}

void ListMaker::make(const std::function<void(std::span<const ItemList>)>& take) {
  const FrozenTowers model(model_.checkpoint, model_.job, events_, *histories_);
  SavedRecommender recommender(model, session_options(model_.job));
  const Baselines baselines(*histories_);
  const size_t at_once = std::clamp<size_t>(kMaxHitsAtOnce / options_.top, 1, kMaxListsAtOnce);
  for (size_t first = 0; first < size(); first += at_once) {
    const std::span<const uint32_t> owners = std::span(owners_).subspan(first, std::min(at_once, size() - first));
    take(request_.is_for_items()
             ? lists_for_items(owners, options_, *recommender)
             : lists_for_users(with_added_events(owners), options_, *recommender, *histories_, baselines));
  }
}

}  // namespace rectool
