#include "eval/data_profile.h"

#include <bit>
#include <cmath>

#include "core/data/batch_builder.h"
#include "kernels/matrix.h"

namespace rectool {
namespace {

constexpr size_t kBatchRows = 2048;
constexpr size_t kFirstRows = 500;
constexpr size_t kRowHashes = 1 << 16;
constexpr size_t kUnknownNamesKept = 1000;

// What all slots may keep between them. 16,384 keys count a slot's to about 1%.
size_t keys_per_slot(const Schema& schema) {
  return std::clamp<size_t>((size_t{1} << 20) / (1 + schema.sparse.size() * schema.labels.size()), 128, 16'384);
}

size_t rows_to_sample(const Schema& schema) {
  return std::clamp<size_t>((size_t{1} << 22) / (1 + schema.dense_width()), 4, 20'000);
}

}  // namespace

void ColumnProfile::note(double value) {
  ++values;
  min = std::min(min, value);
  max = std::max(max, value);
  sum += value;
}

DataProfile::DataProfile(const Schema& schema)
    : labels(schema.labels.size()),
      trained_keys(schema.tables.size(), KeySample<uint64_t>(keys_per_slot(schema))),
      training_rows(kRowHashes),
      validation_rows(kRowHashes),
      schema_(schema) {
  const Columns named(schema, true, {});
  for (const Column& column : named.all()) {
    if (column.role == Role::kNone) continue;
    ColumnProfile& profile = columns.emplace_back(ColumnProfile{column});
    const bool has_classes = column.role == Role::kLabel && schema.labels[column.index].kind != LabelKind::kNumber;
    if (has_classes) profile.classes.resize(std::max<size_t>(schema.labels[column.index].outputs(), 2));
  }
  slots.assign(schema.sparse.size(), {.keys = KeySample<std::vector<Moments>>(keys_per_slot(schema)),
                                      .when_present = labels,
                                      .validation_keys = KeySample<uint64_t>(keys_per_slot(schema))});
}

uint64_t DataProfile::add_training(const Dataset& dataset, double holdout, ThreadPool& pool, const Watch& watch) {
  return read(dataset, holdout, training_rows, pool, watch);
}

uint64_t DataProfile::add_validation(const Dataset& dataset, ThreadPool& pool) {
  return read(dataset, 1, validation_rows, pool, {});
}

uint64_t DataProfile::read(const Dataset& dataset, double holdout, KeySample<uint64_t>& row_hashes, ThreadPool& pool,
                           const Watch& watch) {
  auto raw = std::make_shared<Dataset>(dataset);
  raw->bad_rows.skip = raw->profiled = true;
  for (DenseSlot& slot : raw->schema.dense) slot.log1p = false;  // users know their values as they wrote them
  for (SparseSlot& slot : raw->schema.sparse) {
    if (slot.buckets) slot.buckets = UINT64_MAX;
  }
  std::vector<std::vector<ColumnProfile*>> by_table(schema_.tables.size());
  for (ColumnProfile& profile : columns) {
    if (profile.column.role == Role::kSparse) by_table[schema_.sparse[profile.column.index].table].push_back(&profile);
  }

  Random random(0);
  BatchStream batches(raw, {.batch_size = kBatchRows}, pool);
  while (!batches.done()) {
    const Batch batch = batches.next();
    if (rows == 0) note_first_values(*raw, batch);
    note_problems(batch);
    if (batch->rows == 0) continue;
    if (watch) watch(batch);
    if (first_dense_.empty()) first_dense_.assign(batch->dense.data(), batch->dense.data() + schema_.dense_width());
    std::vector<bool> validates(batch->rows);
    for (auto&& flag : validates) flag = random.uniform() < holdout;
    pool.parallel_for(by_table.size() + 1, [&](size_t task) {
      if (task == 0) return add_rows(batch, row_hashes);
      for (ColumnProfile* profile : by_table[task - 1]) add_slot(batch, *profile, validates);
    });
  }
  return batches.position();
}

void DataProfile::note_first_values(const Dataset& dataset, const Batch& batch) {
  Dataset spelt = dataset;
  spelt.spelt = true;
  const std::span<const Record> first = std::span(batch->records).first(std::min(kFirstRows, batch->records.size()));
  const Batch again = BatchBuilder::build(spelt, {first.begin(), first.end()});
  for (const Spelling& spelling : again->spellings) {
    if (slots[spelling.slot].first_values.size() < kFirstRows)
      slots[spelling.slot].first_values.push_back(spelling.text);
  }
}

// A rejected row's ids count towards the size that is needed.
void DataProfile::note_problems(const Batch& batch) {
  rows += batch->records.size();
  bad_rows += batch->skipped();
  for (const Record& record : batch->records) text_bytes += record.text.size();
  for (const Problem& problem : batch->problems)
    add_error({problem.record.source->name, problem.record.line, problem.slot, problem.message});
  for (size_t slot = 0; slot < slots.size(); ++slot)
    slots[slot].largest_id = std::max(slots[slot].largest_id, batch->sparse[slot].largest_id);
  if (unknown_names.size() < kUnknownNamesKept)
    unknown_names.insert(batch->unknown_names.begin(), batch->unknown_names.end());
}

void DataProfile::add_slot(const Batch& batch, ColumnProfile& profile, const std::vector<bool>& validates) {
  const SparseSlot& slot = schema_.sparse[profile.column.index];
  const SlotEntries& entries = batch->sparse[profile.column.index];
  SlotProfile& found = slots[profile.column.index];
  const auto add_labels = [&](std::vector<Moments>& moments, size_t row) {
    moments.resize(labels.size());
    for (size_t label = 0; label < moments.size(); ++label) moments[label].add(batch->labels[label][row]);
  };
  profile.values += entries.indices.size();
  for (size_t row = 0; row < batch->rows; ++row) {
    const uint64_t count = entries.offsets[row + 1] - entries.offsets[row];
    if (count == 0) continue;
    ++profile.rows;
    found.most_in_a_row = std::max(found.most_in_a_row, count);
    add_labels(found.when_present, row);
    for (size_t entry = entries.offsets[row]; entry < entries.offsets[row + 1]; ++entry) {
      const Key key = batch->keys[slot.table][entries.indices[entry]];
      if (std::vector<Moments>* moments = found.keys.add(key)) add_labels(*moments, row);
      (validates[row] ? found.validation_keys : trained_keys[slot.table]).add(slot.buckets ? key % *slot.buckets : key);
      if (slot.weighted && entries.values[entry] != entries.values.front()) profile.varies = true;
    }
  }
}

void DataProfile::add_numbers(const Batch& batch, ColumnProfile& profile) const {
  const size_t index = profile.column.index;
  profile.rows += batch->rows;
  if (profile.column.role != Role::kDense) {
    for (const float value : profile.column.role == Role::kLabel ? batch->labels[index] : batch->weights) {
      profile.note(value);
      if (!profile.classes.empty()) ++profile.classes[static_cast<size_t>(value)];
    }
    return;
  }
  const DenseSlot& slot = schema_.dense[index];
  const ConstMatrix values = packed(batch->dense.data(), batch->rows, schema_.dense_width());
  profile.rows -= batch->dense_missing[index];
  for (size_t row = 0; row < batch->rows; ++row) {
    for (size_t column = slot.column; column < slot.column + slot.dim; ++column) {
      profile.note(values(row, column));
      profile.varies = profile.varies || values(row, column) != first_dense_[column];
    }
  }
}

// All that is not one sparse slot's.
void DataProfile::add_rows(const Batch& batch, KeySample<uint64_t>& row_hashes) {
  for (ColumnProfile& profile : columns) {
    if (profile.column.role != Role::kSparse) add_numbers(batch, profile);
  }
  std::vector<float> numbers;
  for (size_t row = 0; row < batch->rows; ++row) {
    const std::span<const float> dense =
        std::span(batch->dense).subspan(row * schema_.dense_width(), schema_.dense_width());
    numbers.assign(dense.begin(), dense.end());
    for (size_t label = 0; label < labels.size(); ++label)
      labels[label].add(numbers.emplace_back(batch->labels[label][row]));

    uint64_t hash = hash_text({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)});
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      const SlotEntries& entries = batch->sparse[slot];
      for (size_t entry = entries.offsets[row]; entry < entries.offsets[row + 1]; ++entry) {
        const uint64_t weight = entries.values.empty() ? 0 : std::bit_cast<uint32_t>(entries.values[entry]);
        hash += mix(batch->keys[schema_.sparse[slot].table][entries.indices[entry]] +
                    (slot + 1 + (weight << 20)) * kGolden64);
      }
    }
    if (uint64_t* count = row_hashes.add(hash)) ++*count;

    // Reservoir sampling.
    if (sampled_rows.size() < rows_to_sample(schema_)) sampled_rows.emplace_back();
    const uint64_t place =
        ++rows_offered_ == sampled_rows.size() ? rows_offered_ - 1 : Random(rows_offered_).below(rows_offered_);
    if (place < sampled_rows.size()) sampled_rows[place] = numbers;
  }
}

void DataProfile::add_error(DataErrorReport error) {
  ++error_count;
  for (ColumnProfile& profile : columns) profile.errors += profile.column.name == error.slot ? 1 : 0;
  if (errors.size() < kErrorsListed) errors.push_back(std::move(error));
}

std::optional<uint64_t> DataProfile::largest_id(const SparseSlot& slot) const {
  std::optional<uint64_t> largest;
  for (size_t other = 0; other < slots.size(); ++other) {
    if (schema_.sparse[other].table == slot.table) largest = std::max(largest, slots[other].largest_id);
  }
  return largest;
}

std::optional<double> DataProfile::collision_share(size_t slot) const {
  const std::optional<uint64_t> buckets = schema_.sparse[slot].buckets;
  const auto values = static_cast<double>(slots[slot].keys.distinct());
  if (!buckets || values == 0) return std::nullopt;
  // Past the sample, it is what a random hash gives on average.
  const double load = values / static_cast<double>(*buckets);
  if (!slots[slot].keys.is_exact()) return 1 + std::expm1(-load) / load;
  KeySample<uint64_t> taken(SIZE_MAX);
  for (const auto& entry : slots[slot].keys.tallies()) taken.add(entry.first % *buckets);
  return 1 - static_cast<double>(taken.distinct()) / values;
}

}  // namespace rectool
