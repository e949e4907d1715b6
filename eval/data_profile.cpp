#include "eval/data_profile.h"

#include <cmath>

#include "kernels/matrix.h"

namespace rectool {
namespace {

constexpr size_t kBatchRows = 2048;
// A feature this large swamps the others, and saturates a sigmoid from the first step.
constexpr double kLargeValue = 100;

}  // namespace

void ColumnProfile::note(double value) {
  ++values;
  min = std::min(min, value);
  max = std::max(max, value);
  sum += value;
}

DataProfile::DataProfile(const Schema& schema) : schema_(schema) {
  const Columns named(schema, true, {});
  for (const Column& column : named.all()) {
    if (column.role != Role::kNone) columns.push_back({column});
  }
}

uint64_t DataProfile::add(const Dataset& dataset, ThreadPool& pool) {
  auto raw = std::make_shared<Dataset>(dataset);
  raw->bad_rows.skip = true;
  for (DenseSlot& slot : raw->schema.dense) slot.log1p = false;  // users know their values as they wrote them
  BatchStream batches(raw, {.batch_size = kBatchRows}, pool);
  while (!batches.done()) add(batches.next());
  return batches.position();
}

void DataProfile::add(const Batch& batch) {
  rows += batch->records.size();
  bad_rows += batch->skipped();
  for (const Problem& problem : batch->problems) {
    add_error({problem.record.source->name, problem.record.line, problem.slot, problem.message});
  }
  for (ColumnProfile& profile : columns) {
    const size_t index = profile.column.index;
    if (profile.column.role == Role::kSparse) {
      const SlotEntries& entries = batch->sparse[index];
      for (size_t row = 0; row < batch->rows; ++row)
        profile.rows += entries.offsets[row] < entries.offsets[row + 1] ? 1 : 0;
      profile.values += entries.indices.size();
      profile.largest_id = std::max(profile.largest_id, entries.largest_id);
    } else if (profile.column.role == Role::kDense) {
      const DenseSlot& slot = schema_.dense[index];
      const ConstMatrix values = packed(batch->dense.data(), batch->rows, schema_.dense_width());
      profile.rows += batch->rows - batch->dense_missing[index];
      for (size_t row = 0; row < batch->rows; ++row) {
        for (size_t i = 0; i < slot.dim; ++i) profile.note(values(row, slot.column + i));
      }
    } else {
      profile.rows += batch->rows;
      for (const float value : profile.column.role == Role::kLabel ? batch->labels[index] : batch->weights)
        profile.note(value);
    }
  }
}

void DataProfile::add_error(DataErrorReport error) {
  ++error_count;
  for (ColumnProfile& profile : columns) profile.errors += profile.column.name == error.slot ? 1 : 0;
  if (errors.size() < kErrorsListed) errors.push_back(std::move(error));
}

std::optional<uint64_t> DataProfile::largest_id(const SparseSlot& slot) const {
  std::optional<uint64_t> largest;
  for (const ColumnProfile& profile : columns) {
    if (profile.column.role != Role::kSparse || schema_.sparse[profile.column.index].table != slot.table) continue;
    largest = std::max(largest, profile.largest_id);
  }
  return largest;
}

void DataProfile::warn(Log& log) const {
  if (rows == bad_rows) return;
  for (const ColumnProfile& profile : columns) {
    const Column& column = profile.column;
    if (profile.rows == 0 && profile.errors == 0) {
      log.warn("empty_slot", "{} has no value in any row; leave it out with --ignore", describe(column));
    } else if (column.role == Role::kLabel && profile.min == profile.max) {
      log.warn("single_class", "{} is the same in every row", describe(column));
    } else if (column.role == Role::kDense && !schema_.dense[column.index].log1p &&
               std::max(-profile.min, profile.max) > kLargeValue) {
      log.warn("unscaled_dense", "{} runs from {:g} to {:g}, which will saturate the model; give it `transform: log1p`",
               describe(column), profile.min, profile.max);
    }
  }
}

}  // namespace rectool
