#pragma once

#include "core/data/batch.h"
#include "core/data/dataset.h"
#include "core/data/events/histories.h"
#include "core/data/order/permutation.h"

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

  const Schema& schema() const { return spec_.schema; }
  // From now on each user and item has another's values in these slots. It undoes the last call, and must not overlap
  // with any other. The histories must outlive the object.
  void permute(const Names& slots, const Histories& histories, uint64_t seed);

 private:
  Batch decode(Side side, const DataConfig& config) const;

  const EventLog& log_;
  Dataset spec_;
  std::vector<Key> item_keys_;
  Source source_;
  Batch users_;
  Batch items_;
  SlotPermutation of_users_;
  SlotPermutation of_items_;
  const Histories* donors_ = nullptr;
};

}  // namespace rectool
