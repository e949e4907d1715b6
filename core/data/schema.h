#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file.h"
#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/data/values/spelling.h"
#include "core/data/values/time.h"

namespace rectool {

using Key = uint64_t;
// Lists, for each table, the different keys of a batch in order of first use.
using KeySets = std::vector<std::vector<Key>>;

// A canonical decimal is its own key; any other text is hashed. The same in every format.
inline Key key_of(std::string_view text) {
  const std::optional<uint64_t> id = parse_canonical(text);
  return id ? *id : hash_text(text);
}

// In a sequence, a missing value keeps its place. It has the key of the empty text, which is that of no other value.
inline Key missing_key() {
  static const Key kKey = hash_text("");
  return kKey;
}

inline constexpr size_t kLongestSequence = 10'000;

// A feature that is computed from a column of times.
struct TimeFeature {
  std::string column;
  TimePart part = TimePart::kHour;
};

// In a model that retrieves items, each slot describes either the user or the item.
enum class Side { kNone, kUser, kItem };
inline constexpr std::array kSides{Side::kUser, Side::kItem};

inline std::string_view name_of(Side side) { return side == Side::kUser ? "user" : "item"; }
// The first two sparse slots of such a model are the ids.
constexpr size_t id_slot(Side side) { return side == Side::kUser ? 0 : 1; }

struct SparseSlot {
  std::string name;
  size_t table = 0;
  std::optional<uint64_t> size;     // ids must lie in [0, size)
  std::optional<uint64_t> buckets;  // values are hashed into this many keys
  std::optional<Path> vocab_file;
  std::vector<Key> vocab;                // sorted; the values allowed, if there is a `vocab_file`
  std::string separator;                 // between the values of a bag; empty for none
  bool weighted = false;                 // values are written id:weight
  std::optional<uint64_t> expire_after;  // in steps. These two are only on the slot that owns the table
  uint64_t min_count = 1;                // a key that is rarer in the training data gets no row

  bool splits_words = false;  // whether a value is free text, and stands for the bag of its words
  bool is_boolean = false;    // whether t, yes and y are 1, and their opposites 0
  std::optional<TimeFeature> time_feature;
  bool is_added = false;  // whether it joined a model that had been trained without it
  Side side = Side::kNone;

  std::optional<size_t> sequence;  // With it the values are ordered, the oldest first, and the last so many are kept.
  std::optional<size_t> aligned_with;  // the slot whose entries its own belong to, one to one
  std::optional<std::string>
      history_of;  // With it the slot is not read, but has that slot's values in the user's earlier rows.
  std::optional<std::string> weight_column;  // It has the weights of a weighted slot, if its values do not.

  bool is_bag() const { return !separator.empty() || weighted || splits_words || sequence; }
  bool stands_for_missing(Key key) const { return sequence && key == missing_key(); }
  // Gives the key of a text that is in its canonical form.
  Key key_for(std::string_view text) const { return buckets ? hash_text(text) % *buckets : key_of(text); }
  // Gives the largest key that the slot can have.
  Key last_key() const { return size.value_or(buckets.value_or(0)) - 1; }
};

struct DenseSlot {
  std::string name;
  size_t dim = 1;
  size_t column = 0;  // of its first value in a batch's dense matrix
  bool log1p = false;
  std::string separator;
  bool is_added = false;

  bool by_quantiles = false;  // whether the model sees where a number lies among the `edges`, and not its size
  std::vector<float> edges;
  Side side = Side::kNone;

  // Adding zero turns minus zero, which is the mark of a missing number, into plus zero.
  float transform(float value) const {
    return log1p ? std::copysign(std::log1p(std::abs(value)), value) : by_quantiles ? value + 0.0F : value;
  }
};

enum class LabelKind { kBinary, kClass, kNumber };

struct Label {
  std::string name;
  LabelKind kind = LabelKind::kBinary;
  Names classes;
  std::optional<double> positive_from;  // With it, a binary label is written as a number.
  // A model learns (number - center) / scale, and predicts in the label's own unit.
  double center = 0;
  double scale = 1;

  // Gives how many values a model predicts for it.
  size_t outputs() const { return kind == LabelKind::kClass ? classes.size() : 1; }
  // The first of those that users get: two classes have one score, the second's.
  size_t first_score() const { return outputs() == 2 ? 1 : 0; }
  // Says whether a row may have this value: any finite number, or else the index of a class.
  bool allows(float value) const {
    if (kind == LabelKind::kNumber) return std::isfinite(value);
    return value >= 0 && value < static_cast<float>(std::max<size_t>(outputs(), 2)) &&
           value == static_cast<float>(static_cast<uint32_t>(value));
  }
};

// word2vec's words, the commonest first. A word's place is its id in training, and its key is key_of(word).
struct Vocabulary {
  Names words;
  std::vector<uint64_t> counts;
};

// What a row means, whatever format it comes in.
struct Schema {
  std::vector<Label> labels;
  std::vector<SparseSlot> sparse;
  std::vector<DenseSlot> dense;
  Names tables;  // each is named after the slot that owns it
  SpellingRules spelling;
  Names joins;  // the columns whose values are looked up in side files
  std::optional<std::string> user;
  std::optional<std::string> item;
  std::optional<std::string> time;
  std::optional<std::string> weight;
  double negative_sample_rate = 1;               // the share of the negative rows that the training data has kept
  std::optional<std::string> group;              // the column by which evaluators group rows
  std::shared_ptr<const Vocabulary> vocabulary;  // of word2vec, which has no slots
  bool is_retrieval = false;  // whether rows are events between a user and an item, and have no label

  const std::string& id_column(Side side) const { return sparse[id_slot(side)].name; }
  size_t leader_of(size_t slot) const { return sparse[slot].aligned_with.value_or(slot); }
  bool builds_histories() const {
    return std::ranges::any_of(sparse, [](const SparseSlot& slot) { return slot.history_of.has_value(); });
  }
  size_t dense_width() const { return dense.empty() ? 0 : dense.back().column + dense.back().dim; }
};

}  // namespace rectool
