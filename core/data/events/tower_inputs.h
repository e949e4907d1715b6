#pragma once

#include "core/data/batch.h"
#include "core/data/dataset.h"
#include "core/data/events/histories.h"

namespace rectool {

// The slots that towers get from the log, beside those of the data. Each is named after the item's column.
struct HistorySlots {
  explicit HistorySlots(const Schema& schema);

  std::string history;     // the user's items
  std::string latest;      // the last few of them
  std::string popularity;  // the item's Histories::Popularity
};

// Gives the schema with those slots at its end. The history has up to `longest` items.
Schema with_history_slots(Schema schema, size_t longest = kLongestSequence);

// A user at some moment.
struct UserState {
  uint32_t user = 0;
  std::span<const Visit> history;  // the oldest first
  uint32_t moment = 0;
  uint32_t place = 0;  // among the users of a training step, whichever worker has them
};

// Makes the batches that a model's two towers take. Both kinds have all slots, and those of the other side are empty.
// Any number of threads may call it.
class TowerInputs {
 public:
  // Decodes the descriptions of all users and items; a bad value is a DataError. The log must outlive the object.
  TowerInputs(const DataConfig& config, const EventLog& log);

  Batch of_items(std::span<const uint32_t> items, const Histories& histories, uint32_t moment) const;
  // A history is cut to its last `longest` events. The batch's keys start with the `earlier` ones.
  Batch of_users(std::span<const UserState> users, size_t longest, const KeySets& earlier = {}) const;

 private:
  Batch decode(Side side, const DataConfig& config) const;

  const EventLog& log_;
  Dataset spec_;
  std::vector<Key> item_keys_;
  Source source_;
  Batch users_;
  Batch items_;
};

}  // namespace rectool
