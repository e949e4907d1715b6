#include "core/data/batch_builder.h"

#include <cmath>
#include <limits>

#include "core/data/key_numbering.h"

namespace rectool {
namespace {

// Offsets and indices are 32 bits, and a slot's entries are bounded by the bytes that spell them.
constexpr size_t kMaxBatchBytes = std::numeric_limits<uint32_t>::max();

constexpr size_t kMostUnknownNames = 100;

// Inline, as names are a few bytes: a call to memcmp would cost more than the comparison.
bool same_name(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  if (a.data() == b.data()) return true;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

std::optional<size_t> find_class(const Label& label, std::string_view text) {
  const std::optional<double> number = parse_number(text);
  if (number && *number >= 0 && *number < static_cast<double>(label.classes.size())) {
    const auto index = static_cast<size_t>(*number);
    if (parse_number(label.classes[index]) == number) return index;
  }
  for (size_t i = 0; i < label.classes.size(); ++i) {
    if (label.classes[i] == text || (number && parse_number(label.classes[i]) == number)) return i;
  }
  return std::nullopt;
}

}  // namespace

Batch BatchBuilder::build(const Dataset& dataset, std::vector<Record> records, uint32_t first_position,
                          std::vector<std::shared_ptr<const Window>> windows) {
  size_t bytes = 0;
  for (const Record& record : records) bytes += record.text.size();
  if (bytes > kMaxBatchBytes) throw ConfigError("one batch holds more than 4 GiB of text\n  lower train.batch_size");

  BatchContents batch{.first_position = first_position, .records = std::move(records), .windows = std::move(windows)};
  BatchBuilder builder(dataset, batch);
  for (const Record& record : batch.records) builder.add_record(record);
  builder.index_keys();
  return Batch(std::move(batch));
}

BatchBuilder::BatchBuilder(const Dataset& dataset, BatchContents& batch)
    : dataset_(dataset), schema_(dataset.schema), batch_(batch), keys_(schema_.sparse.size()) {
  const size_t records = batch.records.size();
  batch.sparse.resize(schema_.sparse.size());
  for (SlotEntries& entries : batch.sparse) entries.offsets.reserve(records + 1);
  for (std::vector<Key>& keys : keys_) keys.reserve(records);
  batch.dense.resize(records * schema_.dense_width());
  batch.dense_missing.resize(schema_.dense.size());
  batch.labels.assign(schema_.labels.size(), std::vector<float>(records));
  batch.weights.assign(records, 1);
  batch.groups.resize(records);
  batch.kept.resize(records * dataset.columns.kept());
}

void BatchBuilder::add_record(const Record& record) {
  const size_t problems = batch_.problems.size();
  const Parser& parser = *record.source->parser;
  names_its_fields_ = parser.columns() == nullptr;
  repeats_names_ = parser.repeats_names();
  values_ = 0;
  counts_.assign(dataset_.columns.all().size(), 0);
  missing_.assign(schema_.dense.size(), false);
  fields_.clear();
  parser.split(record.text, fields_);

  if (fields_.malformed.empty()) {
    for (size_t place = 0; place < fields_.items.size(); ++place) {
      const Field& field = fields_.items[place];
      if (const Column* column = find_column(place, field.name)) add_field(*column, field.text);
    }
    check_complete();
  } else {
    reject(nullptr, fields_.malformed);
  }
  if (batch_.problems.size() == problems) {
    accept_row();
  } else {
    drop_row();
  }
  ++record_;
}

const Column* BatchBuilder::find_column(size_t place, std::string_view name) {
  if (place == guesses_.size()) guesses_.emplace_back();
  Guess& guess = guesses_[place];
  if (same_name(guess.name, name)) return guess.column;
  guess = {name, dataset_.columns.find(name)};
  if (dataset_.profiled && guess.column == nullptr && names_its_fields_ &&
      batch_.unknown_names.size() < kMostUnknownNames) {
    batch_.unknown_names.try_emplace(std::string(name), batch_.records[record_].place());
  }
  return guess.column;
}

void BatchBuilder::add_field(const Column& column, std::string_view text) {
  if (column.kept) {
    std::string& kept = batch_.kept[record_ * dataset_.columns.kept() + *column.kept];
    kept.append(kept.empty() ? "" : " ").append(text);
  }
  if (column.groups) batch_.groups[batch_.rows] = key_of(text);

  uint32_t& count = counts_[&column - dataset_.columns.all().data()];
  switch (column.role) {
    case Role::kNone: break;
    case Role::kSparse: {
      const std::string& separator = schema_.sparse[column.index].separator;
      if (text.empty()) {
        if (!names_its_fields_) break;
        reject(&column, at_column(text) + "no value after the colon", "leave the token out to mean 'missing'");
      } else if (separator.empty()) {
        add_id(column, text);
      } else {
        for_each_piece(text, separator, [&](std::string_view piece) {
          if (!trim(piece).empty()) add_id(column, trim(piece));
        });
      }
      break;
    }
    case Role::kDense: {
      const DenseSlot& slot = schema_.dense[column.index];
      if (slot.separator.empty()) {
        add_dense(column, text);
      } else if (repeats_names_ || !is_missing_number(text)) {
        for_each_piece(text, slot.separator, [&](std::string_view piece) { add_dense(column, trim(piece)); });
      }
      break;
    }
    case Role::kLabel:
      ++count;
      add_label(column, text);
      break;
    case Role::kWeight:
      ++count;
      batch_.weights[batch_.rows] = finite_number(column, text).value_or(1);
      if (batch_.weights[batch_.rows] < 0) reject(&column, quote(text) + " is negative");
      break;
  }
}

bool BatchBuilder::has_room() {
  if (++values_ == kMaxRowValues + 1) reject(nullptr, Fields::too_many_values());
  return values_ <= kMaxRowValues;
}

void BatchBuilder::add_id(const Column& column, std::string_view text) {
  if (!has_room()) return;
  const SparseSlot& slot = schema_.sparse[column.index];
  SlotEntries& entries = batch_.sparse[column.index];
  if (slot.weighted) {
    const size_t colon = text.rfind(':');
    if (colon == 0 || colon == std::string_view::npos) return reject(&column, quote(text) + " is not id:weight");
    entries.values.push_back(finite_number(column, text.substr(colon + 1)).value_or(0));
    text = text.substr(0, colon);
  }

  const std::optional<uint64_t> id = parse_canonical(text);
  if (!id && names_its_fields_ && text.find(':') != std::string_view::npos) {
    return reject(&column, fmt::format("{}the value {} has a colon in it", at_column(text), quote(text)),
                  "if a space is not missing, give the slot `weighted: true` for id:weight, or ignore it");
  }
  Key key = id && !slot.buckets ? *id : hash_text(text);
  if (slot.size) {
    const std::string& owner = schema_.tables[slot.table];
    if (!id) {
      return reject(
          &column, fmt::format("{} is not an id in [0, {})", quote(text), *slot.size),
          fmt::format("an id is plain digits; remove data.sparse.{}.size to allow any text", printable(owner)));
    }
    entries.largest_id = std::max(key, entries.largest_id.value_or(0));
    if (key >= *slot.size) {
      return reject(&column, fmt::format("id {} is outside [0, {})", key, *slot.size),
                    fmt::format("set data.sparse.{}.size to at least {}, or run `rectool check-data` to see the size "
                                "that every slot needs",
                                printable(owner), __uint128_t{key} + 1));
    }
  } else if (slot.buckets) {
    key %= *slot.buckets;
  } else if (slot.vocab_file && !std::ranges::binary_search(slot.vocab, key)) {
    return reject(&column,
                  fmt::format("{} is not in the vocabulary of {}", quote(text), count_of(slot.vocab.size(), "value")),
                  fmt::format("add it to {}, or set data.on_bad_row to skip", shown(*slot.vocab_file)));
  }
  keys_[column.index].push_back(key);
  if (dataset_.spelt) batch_.spellings.push_back({column.index, key, std::string(text)});
}

void BatchBuilder::add_dense(const Column& column, std::string_view text) {
  if (!has_room()) return;
  const DenseSlot& slot = schema_.dense[column.index];
  const uint32_t place = counts_[&column - dataset_.columns.all().data()]++;
  float value = 0;
  const bool numeric = !text.empty() && text.front() <= '9';
  if (!numeric && is_missing_number(text)) {
    missing_[column.index] = true;
  } else {
    value = finite_number(column, text).value_or(0);
  }
  if (slot.log1p) value = std::copysign(std::log1p(std::abs(value)), value);
  if (place < slot.dim) batch_.dense[batch_.rows * schema_.dense_width() + slot.column + place] = value;
}

void BatchBuilder::add_label(const Column& column, std::string_view text) {
  const Label& label = schema_.labels[column.index];
  float& value = batch_.labels[column.index][batch_.rows];
  if (label.kind == LabelKind::kNumber) {
    value = finite_number(column, text).value_or(0);
  } else if (label.kind == LabelKind::kClass) {
    const std::optional<size_t> index = find_class(label, text);
    if (!index) reject(&column, fmt::format("{} is not one of the classes {}", quote(text), list_names(label.classes)));
    value = static_cast<float>(index.value_or(0));
  } else {
    const BinaryLabel parsed = parse_binary_label(text);
    const LabelStyles styles = dataset_.label_styles[column.index];
    value = parsed.positive ? 1 : 0;
    if ((parsed.styles & styles) != 0) return;
    reject(&column,
           styles == kAnyLabelStyle
               ? quote(text) + " is not a binary label"
               : fmt::format("{} does not fit the data's other labels, {}", quote(text), describe(styles)),
           fmt::format("a binary label is one of {}, not a mixture; for other values, give data.label `classes` or "
                       "`type: number`",
                       describe(kAnyLabelStyle)));
  }
}

std::optional<float> BatchBuilder::finite_number(const Column& column, std::string_view text) {
  const std::optional<double> number = parse_number(text);
  if (number && std::abs(*number) <= std::numeric_limits<float>::max()) return static_cast<float>(*number);
  reject(&column, quote(text) + (number ? " is not a finite 32-bit number" : " is not a number"),
         column.role == Role::kDense ? "write it plainly, without units or thousands separators, and a missing value "
                                       "as NA or nothing; for decimal commas in CSV, set data.decimal to \",\""
                                     : "");
  return std::nullopt;
}

void BatchBuilder::check_complete() {
  for (size_t i = 0; i < counts_.size(); ++i) {
    const Column& column = dataset_.columns.all()[i];
    if (column.role == Role::kDense) {
      const size_t dim = schema_.dense[column.index].dim;
      if (counts_[i] == 0) {
        missing_[column.index] = true;
      } else if (counts_[i] != dim) {
        reject(&column, fmt::format("{} where its dim is {}", count_of(counts_[i], "value"), dim));
      }
    } else if ((column.role == Role::kLabel || column.role == Role::kWeight) && counts_[i] != 1) {
      reject(&column, counts_[i] == 0 ? "missing from the row" : "given more than once");
    }
  }
}

void BatchBuilder::accept_row() {
  for (size_t slot = 0; slot < keys_.size(); ++slot) batch_.sparse[slot].offsets.push_back(keys_[slot].size());
  for (size_t slot = 0; slot < missing_.size(); ++slot) batch_.dense_missing[slot] += missing_[slot] ? 1 : 0;
  if (dataset_.negative_weight != 1 && batch_.labels[0][batch_.rows] == 0)
    batch_.weights[batch_.rows] *= dataset_.negative_weight;
  batch_.positions.push_back(batch_.first_position + record_);
  ++batch_.rows;
}

void BatchBuilder::drop_row() {
  for (size_t slot = 0; slot < keys_.size(); ++slot) {
    SlotEntries& entries = batch_.sparse[slot];
    keys_[slot].resize(entries.offsets.back());
    if (!entries.values.empty()) entries.values.resize(entries.offsets.back());
  }
  std::fill_n(batch_.dense.data() + batch_.rows * schema_.dense_width(), schema_.dense_width(), 0.0F);
  batch_.groups[batch_.rows] = 0;
}

std::string BatchBuilder::at_column(std::string_view piece) const {
  return fmt::format("column {}: ", piece.data() - batch_.records[record_].text.data() + 1);
}

void BatchBuilder::reject(const Column* column, const std::string& message, std::string advice) {
  const auto position = static_cast<uint32_t>(batch_.first_position + record_);
  const std::string slot = column != nullptr ? column->name : "";
  // One problem per slot and row is enough, and bounds what a line of a million bad values can cost.
  for (auto earlier = batch_.problems.rbegin(); earlier != batch_.problems.rend(); ++earlier) {
    if (earlier->position != position) break;
    if (earlier->slot == slot) return;
  }
  batch_.problems.push_back({batch_.records[record_], position, slot,
                             column != nullptr ? describe(*column) + ": " + message : message, std::move(advice)});
}

void BatchBuilder::index_keys() {
  batch_.dense.resize(batch_.rows * schema_.dense_width());
  for (std::vector<float>& labels : batch_.labels) labels.resize(batch_.rows);
  batch_.weights.resize(batch_.rows);
  batch_.groups.resize(batch_.rows);

  std::vector<std::vector<size_t>> slots_of(schema_.tables.size());
  for (size_t slot = 0; slot < keys_.size(); ++slot) slots_of[schema_.sparse[slot].table].push_back(slot);
  batch_.keys.resize(schema_.tables.size());
  KeyNumbering numbering;
  for (size_t table = 0; table < slots_of.size(); ++table) {
    size_t entries = 0;
    for (const size_t slot : slots_of[table]) entries += keys_[slot].size();
    numbering.start(batch_.keys[table], entries);
    for (const size_t slot : slots_of[table]) {
      std::vector<uint32_t>& indices = batch_.sparse[slot].indices;
      indices.resize(keys_[slot].size());
      std::ranges::transform(keys_[slot], indices.begin(), [&](Key key) { return numbering.number(key); });
    }
  }
}

}  // namespace rectool
