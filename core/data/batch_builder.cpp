#include "core/data/batch_builder.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "core/data/batch_keys.h"
#include "kernels/prefetch.h"

namespace rectool {
namespace {

// Offsets and indices are 32 bits, and a slot's entries are bounded by the bytes that spell them.
constexpr size_t kMaxBatchBytes = std::numeric_limits<uint32_t>::max();

constexpr size_t kMaxUnknownNames = 100;

std::optional<size_t> find_class(const Label& label, std::string_view text) {
  const std::optional<double> number = parse_number(text);
  if (number && *number >= 0 && *number < static_cast<double>(label.classes.size())) {
    const auto index = static_cast<size_t>(*number);
    if (label.classes[index] == text || parse_number(label.classes[index]) == number) return index;
  }
  for (size_t i = 0; i < label.classes.size(); ++i) {
    if (label.classes[i] == text || (number && parse_number(label.classes[i]) == number)) return i;
  }
  return std::nullopt;
}

// Empty lists that keep their memory from this thread's last batch. A thread builds one batch at a time.
std::vector<std::vector<Key>>& key_lists(size_t slots) {
  thread_local std::vector<std::vector<Key>> lists;
  lists.resize(slots);
  for (std::vector<Key>& list : lists) list.clear();
  return lists;
}

}  // namespace

Batch BatchBuilder::build(const Dataset& dataset, std::vector<Record> records) {
  Recycler<BatchContents>::Handle contents = Recycler<BatchContents>().take();
  contents->records = std::move(records);
  return build(dataset, std::move(contents));
}

Batch BatchBuilder::build(const Dataset& dataset, Recycler<BatchContents>::Handle contents) {
  const std::vector<Record>& records = contents->records;
  size_t bytes = 0;
  for (const Record& record : records) bytes += record.text.size() + record.packed.size();
  if (bytes > kMaxBatchBytes) throw ConfigError("one batch holds more than 4 GiB of text\n  lower train.batch_size");

  BatchBuilder builder(dataset, *contents);
  for (size_t& index = builder.record_; index < records.size();) {
    if (records[index].is_packed()) {
      index += builder.unpack_rows();
      continue;
    }
    // Shuffled records lie far apart, and far from any cache.
    const std::string_view later = records[std::min(index + 3, records.size() - 1)].text;
    if (!later.empty()) prefetch(later.data(), std::min(later.size(), kMaxPrefetchedBytes));
    builder.read_record(records[index]) ? builder.accept_row() : builder.drop_row();
    ++index;
  }
  builder.finish();
  return Batch(std::move(contents));
}

BatchBuilder::BatchBuilder(const Dataset& dataset, BatchContents& batch)
    : dataset_(dataset),
      schema_(dataset.schema),
      batch_(batch),
      layout_(schema_),
      keys_(key_lists(schema_.sparse.size())),
      dense_width_(schema_.dense_width()),
      missing_(schema_.dense.size()) {
  const size_t records = batch.records.size();
  batch.sparse.resize(schema_.sparse.size());
  batch.positions.reserve(records);
  for (std::vector<Key>& keys : keys_) keys.reserve(records);
  batch.dense.resize(records * dense_width_);
  if (dataset.profiled) batch.is_missing.resize(batch.dense.size());
  batch.dense_missing.resize(schema_.dense.size());
  batch.labels.resize(schema_.labels.size());
  for (std::vector<float>& labels : batch.labels) labels.resize(records);
  batch.weights.assign(records, 1);
  batch.groups.resize(records);
  batch.kept.resize(records * dataset.columns.kept());
  for (const Column& column : dataset.columns.all()) {
    if (column.role != Role::kSparse && column.role != Role::kNone) counted_.push_back(shortcuts_.size());
    shortcuts_.push_back(shortcut_for(column));
  }
}

BatchBuilder::Shortcut BatchBuilder::shortcut_for(const Column& column) {
  if (column.kept || column.groups || dataset_.keep_raw_values || batch_.records.empty()) return {};
  if (column.role == Role::kDense) {
    const DenseSlot& slot = schema_.dense[column.index];
    if (slot.separator.find_first_of("0123456789.") != std::string::npos) return {};
    return {.numbers = &batch_.dense[slot.column], .dim = static_cast<uint32_t>(slot.dim), .log1p = slot.log1p};
  }
  if (column.role != Role::kSparse) return {};
  const SparseSlot& slot = schema_.sparse[column.index];
  if (slot.weighted || slot.buckets || slot.vocab_file || !slot.separator.empty()) return {};
  return {.keys = &keys_[column.index], .last_key = slot.size.value_or(0) - 1};
}

bool BatchBuilder::take_id(const Shortcut& shortcut, std::string_view text) {
  if (text.size() - 1 >= DigitWord::kMaxDigits) return false;
  const DigitWord word(text);
  if (!word.all_digits() || (text.front() == '0' && text.size() > 1) || word.value() > shortcut.last_key) return false;
  // Too many arrays grow at once for the processor to follow.
  prefetch(&shortcut.keys->emplace_back(word.value()) + 16);
  return true;
}

bool BatchBuilder::take_number(Shortcut& shortcut, size_t row_start, std::string_view text) {
  if (text.size() - 1 >= DigitWord::kMaxDigits || shortcut.count >= shortcut.dim) return false;
  DigitWord word(text);
  const double scale = word.take_point();
  if (!word.all_digits()) return false;
  const auto value = static_cast<float>(word.value() / scale);
  shortcut.numbers[row_start + shortcut.count++] = shortcut.log1p ? std::log1p(value) : value;
  return true;
}

// Flattened, because a call for each value would cost as much as reading it.
[[gnu::flatten]] void BatchBuilder::add_fields() {
  const Columns& columns = dataset_.columns;
  Shortcut* const shortcuts = shortcuts_.data();
  const size_t row_start = batch_.rows * dense_width_;
  for (const Field& field : fields_.items) {
    const uint32_t index = columns.index_of(field.name);
    if (index == Columns::kNoColumn) {
      if (dataset_.profiled && names_its_fields_) note_unknown(field.name);
      continue;
    }
    Shortcut& shortcut = shortcuts[index];
    if (!(shortcut.keys != nullptr ? take_id(shortcut, field.text) : take_number(shortcut, row_start, field.text)))
      add_field(columns.all()[index], field.text);
  }
}

bool BatchBuilder::read_record(const Record& record) {
  const size_t problems = batch_.problems.size();
  const Parser& parser = *record.source->parser;
  names_its_fields_ = parser.columns() == nullptr;
  repeats_names_ = parser.repeats_names();
  for (const size_t column : counted_) shortcuts_[column].count = 0;
  std::ranges::fill(missing_, 0);
  fields_.clear();
  parser.split(record.text, fields_);
  values_ = fields_.items.size();

  if (fields_.malformed.empty()) {
    add_fields();
    check_complete();
  } else {
    reject(nullptr, fields_.malformed);
  }
  return batch_.problems.size() == problems;
}

void BatchBuilder::note_unknown(std::string_view name) {
  if (batch_.unknown_names.size() < kMaxUnknownNames && !batch_.unknown_names.contains(name))
    batch_.unknown_names.emplace(name, batch_.records[record_].place());
}

void BatchBuilder::add_field(const Column& column, std::string_view text) {
  if (column.kept) {
    std::string& kept = batch_.kept[record_ * dataset_.columns.kept() + *column.kept];
    kept.append(kept.empty() ? "" : " ").append(text);
  }
  if (column.groups) batch_.groups[batch_.rows] = key_of(text);

  uint32_t& count = shortcut_of(column).count;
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
        --values_;
        for_each_piece(text, separator, [&](std::string_view piece) {
          if (!trim(piece).empty() && has_room()) add_id(column, trim(piece));
        });
      }
      break;
    }
    case Role::kDense: {
      const DenseSlot& slot = schema_.dense[column.index];
      if (slot.separator.empty()) {
        add_dense(column, text);
      } else if (repeats_names_ || !is_missing_number(text)) {
        add_numbers(column, text);
      }
      break;
    }
    case Role::kLabel:
      ++count;
      add_label(column, text);
      break;
    case Role::kWeight:
      ++count;
      batch_.weights[batch_.rows] = finite_number(column, text);
      if (batch_.weights[batch_.rows] < 0) reject(&column, quote(text) + " is negative");
      break;
  }
}

bool BatchBuilder::has_room() {
  if (++values_ == kMaxRowValues + 1) reject(nullptr, Fields::too_many_values());
  return values_ <= kMaxRowValues;
}

void BatchBuilder::add_id(const Column& column, std::string_view text) {
  const SparseSlot& slot = schema_.sparse[column.index];
  SlotEntries& entries = batch_.sparse[column.index];
  if (slot.weighted) {
    const size_t colon = text.rfind(':');
    if (colon == 0 || colon == std::string_view::npos) return reject(&column, quote(text) + " is not id:weight");
    entries.values.push_back(finite_number(column, text.substr(colon + 1)));
    text = text.substr(0, colon);
  }

  const std::optional<uint64_t> id = parse_canonical(text);
  if (!id && names_its_fields_ && text.find(':') != std::string_view::npos) {
    return reject(&column, fmt::format("{}the value {} has a colon in it", at_column(text), quote(text)),
                  "if a space is not missing, give the slot `weighted: true` for id:weight, or ignore it");
  }
  Key key = id && !slot.buckets ? *id : hash_text(text);
  if (slot.size) {
    const auto owner = [&] { return printable(schema_.tables[slot.table]); };
    if (!id) {
      return reject(&column, fmt::format("{} is not an id in [0, {})", quote(text), *slot.size),
                    fmt::format("an id is plain digits; remove data.sparse.{}.size to allow any text", owner()));
    }
    if (key >= *slot.size) {
      note_largest_id(column.index, {&key, 1});
      return reject(&column, fmt::format("id {} is outside [0, {})", key, *slot.size),
                    fmt::format("set data.sparse.{}.size to at least {}, or run `rectool check-data` to see the size "
                                "that every slot needs",
                                owner(), __uint128_t{key} + 1));
    }
  } else if (slot.buckets) {
    key %= *slot.buckets;
  } else if (slot.vocab_file && !std::ranges::binary_search(slot.vocab, key)) {
    return reject(&column,
                  fmt::format("{} is not in the vocabulary of {}", quote(text), count_of(slot.vocab.size(), "value")),
                  fmt::format("add it to {}, or set data.on_bad_row to skip", shown(*slot.vocab_file)));
  }
  keys_[column.index].push_back(key);
  if (dataset_.keep_raw_values) batch_.raw_values.push_back({column.index, key, std::string(text)});
}

[[gnu::flatten]] void BatchBuilder::add_numbers(const Column& column, std::string_view text) {
  Shortcut& shortcut = shortcut_of(column);
  const size_t row_start = batch_.rows * dense_width_;
  --values_;
  for_each_piece(text, schema_.dense[column.index].separator, [&](std::string_view piece) {
    if (has_room() && !take_number(shortcut, row_start, piece)) add_dense(column, trim(piece));
  });
}

void BatchBuilder::note_missing(const Column& column, size_t first, size_t count) {
  const DenseSlot& slot = schema_.dense[column.index];
  missing_[column.index] = 1;
  if (dataset_.profiled && first < slot.dim)
    std::fill_n(&batch_.is_missing[batch_.rows * dense_width_ + slot.column + first], count, 1);
}

void BatchBuilder::add_dense(const Column& column, std::string_view text) {
  const DenseSlot& slot = schema_.dense[column.index];
  const uint32_t place = shortcut_of(column).count++;
  float value = 0;
  const bool numeric = !text.empty() && text.front() <= '9';
  if (!numeric && is_missing_number(text)) {
    note_missing(column, place, 1);
  } else {
    value = finite_number(column, text);
  }
  if (slot.log1p) value = std::copysign(std::log1p(std::abs(value)), value);
  if (place < slot.dim) batch_.dense[batch_.rows * dense_width_ + slot.column + place] = value;
}

void BatchBuilder::add_label(const Column& column, std::string_view text) {
  const Label& label = schema_.labels[column.index];
  float& value = batch_.labels[column.index][batch_.rows];
  if (label.kind == LabelKind::kNumber) {
    value = finite_number(column, text);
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
           parsed.styles == 0
               ? quote(text) + " is not a binary label"
               : fmt::format("{} does not fit the data's other labels, {}", quote(text), describe(styles)),
           fmt::format("a binary label is one of {}, not a mixture; for other values, give data.label `classes` or "
                       "`type: number`",
                       describe(kAnyLabelStyle)));
  }
}

// 0 if it is rejected.
float BatchBuilder::finite_number(const Column& column, std::string_view text) {
  const std::optional<double> number = parse_number(text);
  if (number && std::abs(*number) <= std::numeric_limits<float>::max()) return static_cast<float>(*number);
  reject(&column, quote(text) + (number ? " is not a finite 32-bit number" : " is not a number"),
         column.role == Role::kDense ? "write it plainly, without units or thousands separators, and a missing value "
                                       "as NA or nothing; for decimal commas in CSV, set data.decimal to \",\""
                                     : "");
  return 0;
}

void BatchBuilder::check_complete() {
  for (const size_t i : counted_) {
    const Column& column = dataset_.columns.all()[i];
    const uint32_t count = shortcuts_[i].count;
    if (column.role == Role::kDense) {
      const size_t dim = schema_.dense[column.index].dim;
      if (count == 0) {
        note_missing(column, 0, dim);
      } else if (count != dim) {
        reject(&column, fmt::format("{} where its dim is {}", count_of(count, "value"), dim));
      }
    } else if (count != 1) {
      reject(&column, count == 0 ? "missing from the row" : "given more than once");
    }
  }
}

// A slot gets offsets only once a row has not had exactly one key.
void BatchBuilder::end_entries(size_t slot, size_t row) {
  std::vector<uint32_t>& offsets = batch_.sparse[slot].offsets;
  if (offsets.empty()) {
    if (keys_[slot].size() == row + 1) return;
    offsets.reserve(batch_.records.size() + 1);
    offsets.resize(row + 1);
    std::iota(offsets.begin(), offsets.end(), 0);
  }
  offsets.push_back(keys_[slot].size());
}

void BatchBuilder::count_row(size_t record) {
  if (dataset_.negative_weight != 1 && batch_.labels[0][batch_.rows] == 0)
    batch_.weights[batch_.rows] *= dataset_.negative_weight;
  batch_.positions.push_back(batch_.first_position + record);
  ++batch_.rows;
}

[[gnu::flatten]] void BatchBuilder::accept_row() {
  for (size_t slot = 0; slot < keys_.size(); ++slot) end_entries(slot, batch_.rows);
  for (size_t slot = 0; slot < missing_.size(); ++slot) batch_.dense_missing[slot] += missing_[slot];
  count_row(record_);
}

void BatchBuilder::drop_row() {
  if (dataset_.profiled) std::fill_n(batch_.is_missing.data() + batch_.rows * dense_width_, dense_width_, 0);
  for (size_t slot = 0; slot < keys_.size(); ++slot)
    note_largest_id(slot, std::span(keys_[slot]).subspan(batch_.sparse[slot].start(batch_.rows)));
  clear_row();
}

void BatchBuilder::clear_row() {
  for (size_t slot = 0; slot < keys_.size(); ++slot) {
    SlotEntries& entries = batch_.sparse[slot];
    keys_[slot].resize(entries.start(batch_.rows));
    if (!entries.values.empty()) entries.values.resize(entries.start(batch_.rows));
  }
  std::fill_n(batch_.dense.data() + batch_.rows * dense_width_, dense_width_, 0.0F);
  batch_.groups[batch_.rows] = 0;
}

void BatchBuilder::note_largest_id(size_t slot, std::span<const Key> ids) {
  std::optional<uint64_t>& largest = batch_.sparse[slot].largest_id;
  if (dataset_.profiled && schema_.sparse[slot].size && !ids.empty())
    largest = std::max(std::ranges::max(ids), largest.value_or(0));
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

void BatchBuilder::finish() {
  batch_.dense.resize(batch_.rows * dense_width_);
  for (std::vector<float>& labels : batch_.labels) labels.resize(batch_.rows);
  batch_.weights.resize(batch_.rows);
  batch_.groups.resize(batch_.rows);
  for (size_t slot = 0; slot < keys_.size(); ++slot) note_largest_id(slot, keys_[slot]);
  index_keys(dataset_, keys_, batch_);
}

}  // namespace rectool
