#include "eval/profile/data_profile.h"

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

// The sides of the holdout, as bits.
constexpr uint8_t kTrains = 1;
constexpr uint8_t kValidates = 2;

}  // namespace

// What one slot of a batch has of each of its table's keys, so that the samples are asked once for each. Zeros between
// uses.
struct DataProfile::KeyTotals {
  std::vector<uint8_t> sides;
  std::vector<Moments> labels;
  std::vector<uint32_t> validations;
  std::vector<uint32_t> met;
};

void ColumnProfile::note(double value) {
  ++values;
  min = std::min(min, value);
  max = std::max(max, value);
  sum += value;
}

DataProfile::DataProfile(const Schema& schema)
    : unmatched(schema.joins.size()),
      labels(schema.labels.size()),
      training_rows(kRowHashes, 1),
      validation_rows(kRowHashes, 1),
      schema_(schema),
      largest_ids_(schema.tables.size()) {
  const Columns named(schema, true, {});
  for (const Column& column : named.all()) {
    if (column.role == Role::kNone || column.role == Role::kTime || column.role == Role::kKeyWeights) continue;
    ColumnProfile& profile = columns.emplace_back(ColumnProfile{column});
    const bool has_classes = column.role == Role::kLabel && schema.labels[column.index].kind != LabelKind::kNumber;
    if (has_classes) profile.classes.resize(std::max<size_t>(schema.labels[column.index].outputs(), 2));
  }
  const size_t keys = keys_per_slot(schema);
  while (trained_keys.size() < schema.tables.size()) trained_keys.emplace_back(keys);
  while (slots.size() < schema.sparse.size())
    slots.push_back({KeySample<KeyFacts>(keys, labels.size()), labels, KeySample<>(keys, 1)});
}

uint64_t DataProfile::add_training(const Dataset& dataset, double holdout, ThreadPool& pool, const Watch& watch) {
  return read(dataset, holdout, training_rows, pool, watch);
}

uint64_t DataProfile::add_validation(const Dataset& dataset, ThreadPool& pool) {
  return read(dataset, 1, validation_rows, pool, {});
}

uint64_t DataProfile::read(const Dataset& dataset, double holdout, KeySample<>& row_hashes, ThreadPool& pool,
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
    std::vector<uint8_t> sides(batch->rows);
    for (uint8_t& side : sides) side = random.uniform() < holdout ? kValidates : kTrains;
    validating_rows += std::ranges::count(sides, kValidates);
    pool.parallel_for(by_table.size() + 1, [&](size_t task) {
      if (task == 0) return add_rows(batch, row_hashes);
      const size_t keys = batch->keys[task - 1].size();
      KeyTotals totals{std::vector<uint8_t>(keys), std::vector<Moments>(keys * labels.size()),
                       std::vector<uint32_t>(keys), std::vector<uint32_t>(keys + 1)};
      for (ColumnProfile* profile : by_table[task - 1]) add_slot(batch, *profile, sides, totals);
    });
  }
  return batches.position();
}

void DataProfile::note_first_values(const Dataset& dataset, const Batch& batch) {
  Dataset with_text = dataset;
  with_text.keep_raw_values = true;
  const std::span<const Record> first = std::span(batch->records).first(std::min(kFirstRows, batch->records.size()));
  const Batch again = build_batch(with_text, {first.begin(), first.end()});
  for (const RawValue& spelling : again->raw_values) {
    if (slots[spelling.slot].first_values.size() < kFirstRows)
      slots[spelling.slot].first_values.push_back(spelling.text);
  }
}

// A rejected row's ids count towards the size that is needed.
void DataProfile::note_problems(const Batch& batch) {
  rows += batch->records.size();
  bad_rows += batch->skipped();
  for (size_t join = 0; join < batch->unmatched.size(); ++join) unmatched[join] += batch->unmatched[join];
  for (const Record& record : batch->records) text_bytes += record.text.size();
  for (const Problem& problem : batch->problems)
    add_error({problem.record.source->name, problem.record.line, problem.slot, problem.message, problem.advice,
               problem.record.place()});
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    std::optional<uint64_t>& largest = largest_ids_[schema_.sparse[slot].table];
    largest = std::max(largest, batch->sparse[slot].largest_id);
  }
  if (unknown_names.size() < kUnknownNamesKept)
    unknown_names.insert(batch->unknown_names.begin(), batch->unknown_names.end());
}

void DataProfile::add_slot(const Batch& batch, ColumnProfile& profile, std::span<const uint8_t> sides,
                           KeyTotals& totals) {
  const SlotEntries& entries = batch->sparse[profile.column.index];
  SlotProfile& found = slots[profile.column.index];
  profile.values += entries.indices.size();
  profile.varies =
      profile.varies || std::ranges::adjacent_find(entries.values, std::not_equal_to()) != entries.values.end();

  const uint32_t* const indices = entries.indices.data();
  uint8_t* const sides_of = totals.sides.data();
  uint32_t* const met = totals.met.data();
  size_t count = 0;
  for (size_t label = 0, width = labels.size(); label < width; ++label) {
    const float* const values = batch->labels[label].data();
    Moments* const by_key = totals.labels.data() + label;
    Moments present;
    size_t most = 0;
    for (size_t row = 0; row < sides.size(); ++row) {
      const size_t start = entries.start(row);
      const size_t end = entries.start(row + 1);
      if (start == end) continue;
      present.add(values[row]);
      most = std::max(most, end - start);
      for (size_t entry = start; entry < end; ++entry) {
        const uint32_t index = indices[entry];
        met[count] = index;
        count += sides_of[index] == 0 ? 1 : 0;
        sides_of[index] |= sides[row];
        by_key[index * width].add(values[row]);
      }
    }
    found.when_present[label].merge(present);
    found.max_per_row = std::max<uint64_t>(found.max_per_row, most);
  }
  // Few rows validate, so this is kept out of the loop above.
  for (auto side = std::ranges::find(sides, kValidates); side != sides.end();
       side = std::find(side + 1, sides.end(), kValidates)) {
    const size_t row = side - sides.begin();
    for (size_t entry = entries.start(row); entry < entries.start(row + 1); ++entry)
      ++totals.validations[indices[entry]];
  }
  profile.rows = static_cast<uint64_t>(found.when_present.front().count);

  add_keys(batch, profile.column.index, count, totals);
}

void DataProfile::add_keys(const Batch& batch, size_t index, size_t count, KeyTotals& totals) {
  const SparseSlot& slot = schema_.sparse[index];
  std::vector<Key> keys(count);
  for (size_t i = 0; i < count; ++i) keys[i] = batch->keys[slot.table][totals.met[i]];
  slots[index].keys.add_all(keys, [&](size_t i, std::span<KeyFacts> kept) {
    if (kept.empty()) return;
    for (size_t label = 0; label < kept.size(); ++label)
      kept[label].label.merge(totals.labels[totals.met[i] * kept.size() + label]);
    // What the table's sample has been told, it need not be told again.
    uint8_t& sides = totals.sides[totals.met[i]];
    if ((sides & kTrains) != 0 && std::exchange(kept.front().trains, true)) sides &= ~kTrains;
  });

  std::vector<Key> news(count);
  std::vector<uint32_t> places(count);
  for (const uint8_t side : {kTrains, kValidates}) {
    if (side == kValidates && validating_rows == 0) break;
    size_t used = 0;
    for (size_t i = 0; i < count; ++i) {
      news[used] = slot.buckets ? keys[i] % *slot.buckets : keys[i];
      places[used] = totals.met[i];
      used += (totals.sides[totals.met[i]] & side) != 0 ? 1 : 0;
    }
    KeySample<>& sample = side == kTrains ? trained_keys[slot.table] : slots[index].validation_keys;
    sample.add_all(std::span(news).first(used), [&](size_t i, std::span<uint64_t> times) {
      if (!times.empty()) times.front() += totals.validations[places[i]];
    });
  }
  for (const uint32_t key : std::span(totals.met).first(count)) {
    totals.sides[key] = 0;
    totals.validations[key] = 0;
    std::fill_n(&totals.labels[key * labels.size()], labels.size(), Moments());
  }
}

std::optional<double> DataProfile::unseen_share_in_batches(size_t slot, size_t batch_size) const {
  const KeySample<>& keys = slots[slot].validation_keys;
  const KeySample<>& trained = trained_keys[schema_.sparse[slot].table];
  const double batches = std::max(1.0, static_cast<double>(validating_rows) / static_cast<double>(batch_size));
  double all = 0;
  double unseen = 0;
  for (size_t number = 0; number < keys.size(); ++number) {
    const Key key = keys.keys()[number];
    if (!trained.covers(key)) continue;
    const double chance_in_a_batch = 1 - std::pow(1 - 1 / batches, static_cast<double>(keys.tally(number)));
    all += chance_in_a_batch;
    unseen += trained.contains(key) ? 0 : chance_in_a_batch;
  }
  return all > 0 ? std::optional(unseen / all) : std::nullopt;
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
      if (batch->is_missing[row * schema_.dense_width() + column] == 0) profile.note(values(row, column));
      profile.varies = profile.varies || values(row, column) != first_dense_[column];
    }
  }
}

// All that is not one sparse slot's.
void DataProfile::add_rows(const Batch& batch, KeySample<>& row_hashes) {
  for (ColumnProfile& profile : columns) {
    if (profile.column.role != Role::kSparse) add_numbers(batch, profile);
  }
  std::vector<uint64_t> hashes(batch->rows);
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const SlotEntries& entries = batch->sparse[slot];
    const std::vector<Key>& keys = batch->keys[schema_.sparse[slot].table];
    for (size_t row = 0, entry = 0; row < hashes.size(); ++row) {
      for (const size_t end = entries.start(row + 1); entry < end; ++entry) {
        const uint64_t weight = entries.values.empty() ? 0 : std::bit_cast<uint32_t>(entries.values[entry]);
        hashes[row] += mix(keys[entries.indices[entry]] + (slot + 1 + (weight << 20)) * kGolden64);
      }
    }
  }
  std::vector<float> numbers;
  for (size_t row = 0; row < batch->rows; ++row) {
    const std::span<const float> dense =
        std::span(batch->dense).subspan(row * schema_.dense_width(), schema_.dense_width());
    numbers.assign(dense.begin(), dense.end());
    for (size_t label = 0; label < labels.size(); ++label)
      labels[label].add(numbers.emplace_back(batch->labels[label][row]));

    const std::string_view bytes(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float));
    for (uint64_t& count : row_hashes.add(hashes[row] + hash_text(bytes))) ++count;

    // Reservoir sampling.
    if (sampled_rows.size() < rows_to_sample(schema_)) sampled_rows.emplace_back();
    ++rows_offered_;
    const uint64_t place =
        rows_offered_ == sampled_rows.size() ? rows_offered_ - 1 : Random(rows_offered_).below(rows_offered_);
    if (place < sampled_rows.size()) sampled_rows[place] = numbers;
  }
}

void DataProfile::add_error(DataErrorReport error) {
  ++error_count;
  for (ColumnProfile& profile : columns) profile.errors += profile.column.name == error.slot ? 1 : 0;
  if (errors.size() < kErrorsListed) errors.push_back(std::move(error));
}

std::optional<double> DataProfile::collision_share(size_t slot) const {
  const std::optional<uint64_t> buckets = schema_.sparse[slot].buckets;
  const auto values = static_cast<double>(slots[slot].keys.distinct());
  if (!buckets || values == 0) return std::nullopt;
  // Past the sample, it is what a random hash gives on average.
  const double load = values / static_cast<double>(*buckets);
  if (!slots[slot].keys.is_exact()) return 1 + std::expm1(-load) / load;
  KeySample<> taken(SIZE_MAX);
  for (const Key key : slots[slot].keys.keys()) taken.add(key % *buckets);
  return 1 - static_cast<double>(taken.distinct()) / values;
}

}  // namespace rectool
