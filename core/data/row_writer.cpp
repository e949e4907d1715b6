#include "core/data/row_writer.h"

#include <numeric>

#include "core/base/error.h"
#include "core/data/batch_keys.h"
#include "core/data/history/past_rows.h"
#include "core/data/row_hashes.h"
#include "core/data/values/pieces.h"
#include "core/data/values/quantiles.h"

namespace rectool {
namespace {

std::string show_number(double value, std::string_view as_written) {
  return as_written.empty() ? fmt::format("{}", value) : quote(as_written);
}

}  // namespace

RowWriter::RowWriter(const RowSpec& spec, Recycler<BatchContents>::Handle contents, KeyLists& keys,
                     std::optional<size_t> capacity)
    : spec_(spec),
      schema_(spec.schema),
      owner_(std::move(contents)),
      batch_(*owner_),
      keys_(keys),
      capacity_(capacity.value_or(batch_.records.size())),
      dense_width_(schema_.dense_width()),
      missing_(schema_.dense.size()) {
  keys_.resize(schema_.sparse.size());
  for (std::vector<Key>& list : keys_) {
    list.clear();
    list.reserve(capacity_);
  }
  batch_.sparse.resize(schema_.sparse.size());
  batch_.positions.reserve(capacity_);
  batch_.dense.resize(capacity_ * dense_width_);
  if (spec.profiled) batch_.is_missing.resize(batch_.dense.size());
  batch_.dense_missing.resize(schema_.dense.size());
  batch_.labels.resize(schema_.labels.size());
  for (std::vector<float>& labels : batch_.labels) labels.resize(capacity_);
  batch_.weights.assign(capacity_, 1);
  batch_.groups.resize(capacity_);
  if (schema_.time && (spec.labelled || schema_.builds_histories())) batch_.times.assign(capacity_, kNoTime);
  batch_.unmatched.resize(schema_.joins.size());
  batch_.kept.resize(batch_.records.size() * spec.columns.kept());
  for (const Column& column : spec.columns.all()) {
    if (column.role == Role::kDense || column.role == Role::kLabel || column.role == Role::kWeight)
      counted_.push_back(targets_.size());
    targets_.push_back(target_for(column));
    if (column.role != Role::kSparse) continue;
    const SparseSlot& slot = schema_.sparse[column.index];
    if (slot.sequence || slot.weight_column) list_slots_.push_back(column.index);
  }
}

RowWriter::Target RowWriter::target_for(const Column& column) {
  if (column.role == Role::kDense && capacity_ > 0) {
    const DenseSlot& slot = schema_.dense[column.index];
    return {.numbers = &batch_.dense[slot.column], .dim = static_cast<uint32_t>(slot.dim), .log1p = slot.log1p};
  }
  if (column.role != Role::kSparse || spec_.keep_raw_values || schema_.spelling.has_missing_numbers()) return {};
  const SparseSlot& slot = schema_.sparse[column.index];
  if (slot.weighted || slot.buckets || slot.vocab_file) return {};
  return {.keys = &keys_[column.index], .last_key = slot.last_key()};
}

void RowWriter::start_row(size_t record) {
  if (record >= batch_.records.size() || batch_.rows >= capacity_)
    throw std::logic_error("the batch has no room for this row");
  record_ = record;
  row_start_ = batch_.rows * dense_width_;
  rejected_ = false;
  malformed_ = false;
  unmatched_ = 0;
  for (const size_t column : counted_) targets_[column].count = 0;
  std::ranges::fill(missing_, 0);
}

void RowWriter::add_text(const Column& column, std::string_view text, float weight) {
  const SparseSlot& slot = schema_.sparse[column.index];
  const std::optional<std::string_view> canonical = schema_.spelling.canonical(text, slot.is_boolean, scratch_);
  if (!canonical) {
    return reject(&column, quote(text) + " is not UTF-8",
                  "set data.encoding to the file's encoding, such as latin1, cp1252 or gbk");
  }
  if (canonical->empty() && slot.sequence && !slot.splits_words) {
    keys_[column.index].push_back(missing_key());
    if (slot.weighted && !slot.weight_column) batch_.sparse[column.index].values.push_back(weight);
  }
  if (canonical->empty()) return;
  if (!slot.splits_words) return add_key_of(column, *canonical, weight);

  size_t words = 0;
  for_each_word(*canonical, [&](std::string_view word) {
    add_key_of(column, word, weight);
    ++words;
    return words <= kMaxRowValues;
  });
  if (words > kMaxRowValues) reject(nullptr, Fields::too_many_values());
}

void RowWriter::set_group(std::string_view text) {
  batch_.groups[batch_.rows] = key_of(schema_.spelling.canonical(text, false, scratch_).value_or(text));
}

void RowWriter::add_key_of(const Column& column, std::string_view canonical, float weight) {
  const SparseSlot& slot = schema_.sparse[column.index];
  const Key key = slot.key_for(canonical);
  if (slot.size) {
    const auto owner = [&] { return printable(schema_.tables[slot.table]); };
    if (!parse_canonical(canonical)) {
      return reject(&column, fmt::format("{} is not an id in [0, {})", quote(canonical), *slot.size),
                    fmt::format("an id is plain digits; remove data.sparse.{}.size to allow any text", owner()));
    }
    if (key >= *slot.size) {
      note_largest_id(column.index, {&key, 1});
      return reject(&column, fmt::format("id {} is outside [0, {})", key, *slot.size),
                    fmt::format("set data.sparse.{}.size to at least {}, or run `rectool check-data` to see the size "
                                "that every slot needs",
                                owner(), __uint128_t{key} + 1));
    }
  } else if (slot.vocab_file && !std::ranges::binary_search(slot.vocab, key)) {
    return reject(
        &column,
        fmt::format("{} is not in the vocabulary of {}", quote(canonical), count_of(slot.vocab.size(), "value")),
        fmt::format("add it to {}, or set data.on_bad_row to skip", shown(*slot.vocab_file)));
  }
  keys_[column.index].push_back(key);
  if (slot.weighted && !slot.weight_column) batch_.sparse[column.index].values.push_back(to_float(column, weight, {}));
  if (spec_.keep_raw_values) batch_.raw_values.push_back({column.index, key, std::string(canonical)});
}

float RowWriter::to_float(const Column& column, double value, std::string_view as_written) {
  if (std::abs(value) <= std::numeric_limits<float>::max()) return static_cast<float>(value);
  reject(&column, show_number(value, as_written) + " is not a finite 32-bit number",
         column.role == Role::kDense ? "write a missing value as NA, or leave it empty" : "");
  return 0;
}

void RowWriter::add_number(const Column& column, double value, std::string_view as_written) {
  const float number = to_float(column, value, as_written);
  Target& target = targets_[index_of(column)];
  const uint32_t place = target.count;
  ++target.count;
  if (column.role == Role::kDense) {
    if (place < target.dim) target.numbers[row_start_ + place] = schema_.dense[column.index].transform(number);
  } else if (column.role == Role::kKeyWeights) {
    batch_.sparse[column.index].values.push_back(number);
  } else if (column.role == Role::kWeight) {
    if (number < 0) reject(&column, show_number(value, as_written) + " is negative");
    batch_.weights[batch_.rows] = number;
  } else if (column.role == Role::kLabel && schema_.labels[column.index].kind == LabelKind::kNumber) {
    batch_.labels[column.index][batch_.rows] = number;
  } else {
    reject(&column, "it does not take a number");
  }
}

void RowWriter::add_missing_number(const Column& column) {
  Target& target = targets_[index_of(column)];
  note_missing(column, target.count, 1);
  ++target.count;
}

void RowWriter::add_class(const Column& column, size_t index) {
  ++targets_[index_of(column)].count;
  const auto value = static_cast<float>(index);
  if (!schema_.labels[column.index].allows(value)) return reject(&column, fmt::format("it has no class {}", index));
  batch_.labels[column.index][batch_.rows] = value;
}

void RowWriter::add_context(const Batch& context) {
  constexpr const char* kInBoth = "the context has it too, or has a column that it is joined by or aligned with";
  for (const Column& column : spec_.columns.all()) {
    if (column.role == Role::kSparse && !context->sparse[column.index].indices.empty()) {
      const SlotEntries& entries = context->sparse[column.index];
      const std::vector<Key>& keys = context->keys[schema_.sparse[column.index].table];
      if (open_keys(column.index) > 0) reject(&column, kInBoth);
      for (const uint32_t index : entries.indices) keys_[column.index].push_back(keys[index]);
      std::ranges::copy(entries.values, std::back_inserter(batch_.sparse[column.index].values));
    } else if (column.role == Role::kDense) {
      const DenseSlot& slot = schema_.dense[column.index];
      const std::span<const float> numbers = std::span(context->dense).subspan(slot.column, slot.dim);
      const auto missing = static_cast<uint8_t>(context->dense_missing[column.index]);
      // A vector may lack only some of its numbers.
      if (missing != 0 && std::ranges::count(numbers, 0.0F) == std::ssize(numbers)) continue;
      Target& target = targets_[index_of(column)];
      if (target.count > 0 && missing_[column.index] == 0) reject(&column, kInBoth);
      std::ranges::copy(numbers, target.numbers + row_start_);
      target.count = target.dim;
      missing_[column.index] = missing;
    } else if (column.role == Role::kTime && context->times.front() != kNoTime) {
      if (batch_.times[batch_.rows] != kNoTime) reject(&column, kInBoth);
      set_time(context->times.front());
    }
  }
}

void RowWriter::keep(const Column& column, std::string_view text) {
  std::string& kept = batch_.kept[record_ * spec_.columns.kept() + *column.kept];
  kept.append(kept.empty() ? "" : " ").append(text);
}

void RowWriter::note_unknown_name(std::string_view name) {
  constexpr size_t kMaxUnknownNames = 100;
  if (batch_.unknown_names.size() < kMaxUnknownNames && !batch_.unknown_names.contains(name))
    batch_.unknown_names.emplace(name, record().place());
}

void RowWriter::note_missing(const Column& column, size_t first, size_t count) {
  const DenseSlot& slot = schema_.dense[column.index];
  missing_[column.index] = 1;
  if (slot.by_quantiles) batch_.dense[row_start_ + slot.column] = kMissingNumber;
  if (spec_.profiled && first < slot.dim) std::fill_n(&batch_.is_missing[row_start_ + slot.column + first], count, 1);
}

void RowWriter::note_largest_id(size_t slot, std::span<const Key> ids) {
  std::optional<uint64_t>& largest = batch_.sparse[slot].largest_id;
  if (!spec_.profiled || !schema_.sparse[slot].size) return;
  for (const Key id : ids) {
    if (!schema_.sparse[slot].stands_for_missing(id)) largest = std::max(id, largest.value_or(0));
  }
}

void RowWriter::reject(const Column* column, const std::string& message, std::string advice) {
  rejected_ = true;
  malformed_ = malformed_ || column == nullptr;
  const auto position = static_cast<uint32_t>(record_);
  const std::string slot = column != nullptr ? column->name : "";
  // One problem per slot and row is enough, and bounds what a line of a million bad values can cost.
  for (auto earlier = batch_.problems.rbegin(); earlier != batch_.problems.rend(); ++earlier) {
    if (earlier->position != position) break;
    if (earlier->slot == slot) return;
  }
  batch_.problems.push_back({batch_.records[record_], position, slot,
                             column != nullptr ? describe(*column) + ": " + message : message, std::move(advice)});
}

bool RowWriter::check_row() {
  if (malformed_) return false;
  for (const size_t i : counted_) {
    const Column& column = spec_.columns.all()[i];
    const uint32_t count = targets_[i].count;
    if (column.role == Role::kDense) {
      const size_t dim = schema_.dense[column.index].dim;
      if (count == 0) {
        note_missing(column, 0, dim);
      } else if (count != dim) {
        reject(&column, fmt::format("{} where its dim is {}", count_of(count, "value"), dim),
               dim == 1 ? fmt::format("for a vector, set data.dense.{}.dim to {}", printable(column.name), count) : "");
      }
    } else if (count != 1) {
      reject(&column, count == 0 ? "missing from the row" : "given more than once");
    }
  }
  for (const auto step : {&RowWriter::check_key_weights, &RowWriter::check_alignment, &RowWriter::keep_latest}) {
    for (const size_t slot : list_slots_) {
      if (!rejected_) (this->*step)(slot);
    }
  }
  return !rejected_;
}

void RowWriter::check_key_weights(size_t slot) {
  const SparseSlot& options = schema_.sparse[slot];
  const size_t weights = batch_.sparse[slot].values.size() - batch_.sparse[slot].start(batch_.rows);
  if (!options.weight_column || weights == open_keys(slot)) return;
  reject(spec_.columns.find(options.name), fmt::format("{}, where {} has {}", count_of(open_keys(slot), "value"),
                                                       quote(*options.weight_column), count_of(weights, "weight")));
}

// If the whole cell is missing, so is each of its entries.
void RowWriter::check_alignment(size_t slot) {
  const size_t leader = schema_.leader_of(slot);
  const size_t wanted = open_keys(leader);
  if (open_keys(slot) == 0) {
    keys_[slot].insert(keys_[slot].end(), wanted, missing_key());
    if (schema_.sparse[slot].weighted) batch_.sparse[slot].values.resize(keys_[slot].size(), 1);
  }
  if (open_keys(slot) == wanted) return;
  reject(spec_.columns.find(schema_.sparse[slot].name),
         fmt::format("{}, where {} has {}", count_of(open_keys(slot), "value"), quote(schema_.sparse[leader].name),
                     wanted),
         "aligned slots need a value for each entry; write a missing one as NA");
}

void RowWriter::keep_latest(size_t slot) {
  const size_t longest = schema_.sparse[slot].sequence.value_or(SIZE_MAX);
  if (open_keys(slot) <= longest) return;
  const auto start = static_cast<ptrdiff_t>(batch_.sparse[slot].start(batch_.rows));
  const auto drop_oldest = [&](auto& list) {
    list.erase(list.begin() + start, list.end() - static_cast<ptrdiff_t>(longest));
  };
  drop_oldest(keys_[slot]);
  if (schema_.sparse[slot].weighted) drop_oldest(batch_.sparse[slot].values);
}

void RowWriter::add_histories() {
  const size_t user_slot = *find_named(schema_.sparse, *schema_.user);
  const SlotEntries& users = batch_.sparse[user_slot];
  const std::vector<size_t> slots = history_slots(schema_);
  for (const size_t slot : slots) batch_.sparse[slot].offsets = {0};
  for (size_t row = 0; row < batch_.rows; ++row) {
    const Key user = users.start(row) < users.start(row + 1) ? keys_[user_slot][users.start(row)] : missing_key();
    const bool is_timed = spec_.is_training_data || (!batch_.times.empty() && batch_.times[row] != kNoTime);
    const std::span<const PastRows::Row> earlier =
        spec_.past->before(user, is_timed ? batch_.times[row] : INFINITY, *schema_.sparse[slots.front()].sequence);
    for (size_t i = 0; i < slots.size(); ++i) {
      for (const PastRows::Row& each : earlier) keys_[slots[i]].push_back(spec_.past->values_of(each)[i]);
      batch_.sparse[slots[i]].offsets.push_back(keys_[slots[i]].size());
    }
  }
}

// Rows that come a column at a time have not passed `check_row`.
void RowWriter::require_aligned() const {
  for (const size_t slot : list_slots_) {
    if (keys_[slot].size() != keys_[schema_.leader_of(slot)].size())
      throw IoError("the cache's copy of some rows does not fit the schema\n  empty the directory of data.cache");
  }
}

// A slot gets offsets only when some row does not have exactly one key.
void RowWriter::end_entries(size_t slot, size_t row) {
  std::vector<uint32_t>& offsets = batch_.sparse[slot].offsets;
  if (offsets.empty()) {
    if (keys_[slot].size() == row + 1) return;
    has_offsets_ = true;
    offsets.reserve(batch_.records.size() + 1);
    offsets.resize(row + 1);
    std::iota(offsets.begin(), offsets.end(), 0);
  }
  offsets.push_back(keys_[slot].size());
}

void RowWriter::count_row(size_t record) {
  if (spec_.negative_weight != 1 && batch_.labels[0][batch_.rows] == 0)
    batch_.weights[batch_.rows] *= spec_.negative_weight;
  batch_.positions.push_back(record);
  ++batch_.rows;
}

void RowWriter::count_unmatched(uint32_t joins) {
  for (size_t join = 0; join < batch_.unmatched.size(); ++join) batch_.unmatched[join] += joins >> join & 1;
}

[[gnu::flatten]] void RowWriter::end_row() {
  if (!check_row()) return discard_row();
  const auto has_one_for_each_row = [rows = batch_.rows + 1](const std::vector<Key>& keys) {
    return keys.size() == rows;
  };
  if (has_offsets_ || !std::ranges::all_of(keys_, has_one_for_each_row)) {
    for (size_t slot = 0; slot < keys_.size(); ++slot) end_entries(slot, batch_.rows);
  }
  for (size_t slot = 0; slot < missing_.size(); ++slot) batch_.dense_missing[slot] += missing_[slot];
  count_unmatched(unmatched_);
  count_row(record_);
}

[[gnu::noinline]] void RowWriter::discard_row() {
  for (size_t slot = 0; slot < keys_.size(); ++slot) {
    SlotEntries& entries = batch_.sparse[slot];
    const size_t start = entries.start(batch_.rows);
    note_largest_id(slot, std::span(keys_[slot]).subspan(start));
    keys_[slot].resize(start);
    if (!entries.values.empty()) entries.values.resize(start);
  }
  std::fill_n(batch_.dense.data() + row_start_, dense_width_, 0.0F);
  if (spec_.profiled) std::fill_n(batch_.is_missing.data() + row_start_, dense_width_, 0);
  batch_.groups[batch_.rows] = 0;
  if (!batch_.times.empty()) set_time(kNoTime);
}

Batch RowWriter::finish(const KeySets& earlier) {
  batch_.dense.resize(batch_.rows * dense_width_);
  for (std::vector<float>& labels : batch_.labels) labels.resize(batch_.rows);
  batch_.weights.resize(batch_.rows);
  batch_.groups.resize(batch_.rows);
  if (!batch_.times.empty()) batch_.times.resize(batch_.rows);
  if (std::vector<uint32_t>& places = batch_.step_places; !places.empty()) {
    for (size_t row = 0; row < batch_.rows; ++row) places[row] = places[batch_.positions[row]];
    places.resize(batch_.rows);
  }
  require_aligned();
  if (spec_.past) add_histories();
  if (spec_.hashes_rows) hash_rows(schema_, keys_, batch_);
  for (size_t slot = 0; slot < keys_.size(); ++slot) note_largest_id(slot, keys_[slot]);
  index_keys(spec_, keys_, earlier, batch_);
  return Batch(std::move(owner_));
}

}  // namespace rectool
