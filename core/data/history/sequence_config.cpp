#include "core/data/history/sequence_config.h"

namespace rectool {
namespace {

constexpr size_t kUsualHistory = 50;

void require_single_slot(Section& options, const Schema& schema, const std::string& name) {
  const std::optional<size_t> slot = find_named(schema.sparse, name);
  if (!slot || schema.sparse[*slot].is_bag())
    options.fail("history_of", "{} must be a sparse slot with one value in a row", quote(name));
}

void check_history(Section& options, const Schema& schema, const SparseSlot& slot) {
  if (schema.is_retrieval) options.fail("history_of", "a model that retrieves items has its history already");
  if (!schema.user || !schema.time)
    options.fail("history_of",
                 "a history has the user's earlier rows\n  name those two columns with --user and --time");
  require_single_slot(options, schema, *schema.user);
  require_single_slot(options, schema, *slot.history_of);
}

size_t find_leader(Section& options, const Schema& schema, const std::string& name) {
  const std::optional<size_t> leader = find_named(schema.sparse, name);
  if (!leader || !schema.sparse[*leader].sequence || schema.sparse[*leader].history_of)
    options.fail("aligned_with", "{} is not a column with a `sequence`{}", quote(name),
                 suggestion(name, names_of(schema.sparse)));
  return *leader;
}

}  // namespace

void read_sequence_options(Section& options, SparseSlot& slot) {
  constexpr Count kLengths{1, kLongestSequence};
  slot.history_of = options.text("history_of");
  slot.sequence =
      slot.history_of ? options.count("sequence", kUsualHistory, kLengths) : options.count("sequence", kLengths);
  if (slot.history_of && (!slot.separator.empty() || slot.weighted || slot.splits_words || slot.time_feature))
    options.fail("history_of", "this slot is not read from the data, so it takes only `sequence`");
  if (slot.history_of && slot.is_added) options.fail("history_of", "a history cannot be added to a trained model");
  if (slot.weight_column && slot.splits_words) options.fail("weights", "does not apply to words");
  if (!slot.history_of && options.has("aligned_with")) {
    options.require("sequence", "give it the same length as the other slot");
    options.text("aligned_with");
  }
}

void link_sequences(std::span<Section> options, Schema& schema) {
  const size_t first = schema.sparse.size() - options.size();
  std::optional<size_t> first_history;
  for (size_t index = first; index < schema.sparse.size(); ++index) {
    SparseSlot& slot = schema.sparse[index];
    Section& own = options[index - first];
    if (slot.history_of) {
      check_history(own, schema, slot);
      slot.aligned_with = first_history;
      first_history = first_history.value_or(index);
    } else if (const std::optional<std::string> name = own.text("aligned_with")) {
      slot.aligned_with = find_leader(own, schema, *name);
      if (options[*slot.aligned_with - first].has("aligned_with"))
        own.fail("aligned_with", "{} is aligned with a slot itself, so name that one", quote(*name));
    }
    const SparseSlot& leader = schema.sparse[schema.leader_of(index)];
    if (leader.sequence != slot.sequence)
      own.fail("sequence", "must be that of {}, {}, since their entries belong together", quote(leader.name),
               *leader.sequence);
  }
}

}  // namespace rectool
