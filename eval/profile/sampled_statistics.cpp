#include "eval/profile/sampled_statistics.h"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/data/batch_builder.h"
#include "core/data/cache/packed_rows.h"

namespace rectool {
namespace {

// After n rows, a row is sampled with a probability of this over n.
constexpr double kSampleScale = 4096;
constexpr size_t kMaxClassesCounted = 100;
constexpr size_t kMaxUnusedNames = 1000;

constexpr std::array kSpellings{"whole numbers",   "numbers with a point", "numbers with leading zeros",
                                "lower-case text", "upper-case text",      "other text"};

size_t spelling_of(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; }))
    return text.size() > 1 && text[0] == '0' ? 2 : 0;
  const auto has = [&](char first, char last) {
    return std::ranges::any_of(text, [&](char c) { return c >= first && c <= last; });
  };
  if (text.find('.') != std::string_view::npos && parse_number(text)) return 1;
  if (has('a', 'z') == has('A', 'Z')) return 5;
  return has('a', 'z') ? 3 : 4;
}

}  // namespace

SampleMoments SampledStatistics::find(const std::string& column, const std::string& statistic) const {
  const auto found = columns.find(column);
  return found != columns.end() && found->second.contains(statistic) ? found->second.at(statistic) : SampleMoments();
}

void SampledStatistics::merge(const SampledStatistics& other) {
  rows += other.rows;
  for (const auto& [column, statistics] : other.columns) {
    for (const auto& [name, statistic] : statistics) columns[column][name].merge(statistic);
  }
  unused_names.insert(other.unused_names.begin(), other.unused_names.end());
}

void to_json(Json& json, const SampledStatistics& summary) {
  json = {{"rows", summary.rows}, {"columns", Json::object()}, {"unused_names", summary.unused_names}};
  for (const auto& [column, statistics] : summary.columns) {
    for (const auto& [name, each] : statistics)
      json["columns"][column][name] = {each.count, each.squared_weights, each.sum, each.squares};
  }
}

void from_json(const Json& json, SampledStatistics& summary) {
  summary = {.rows = json.at("rows"), .unused_names = json.at("unused_names")};
  for (const auto& column : json.at("columns").items()) {
    for (const auto& each : column.value().items()) {
      const Json& sums = each.value();
      summary.columns[column.key()][each.key()] = {{sums.at(0), sums.at(2), sums.at(3)}, sums.at(1)};
    }
  }
}

StatisticsSampler::StatisticsSampler(const Dataset& dataset, const KeySets* known_keys, size_t workers)
    : raw_(dataset), known_keys_(known_keys), workers_(workers) {
  raw_.keep_raw_values = raw_.profiled = true;
  raw_.filter.reset();
  for (DenseSlot& slot : raw_.schema.dense) slot.log1p = false;
}

void StatisticsSampler::restart() {
  summary_ = {};
  examples_.clear();
  rows_due_ = 0;
  last_file_.clear();
}

void StatisticsSampler::add(const Batch& batch, size_t first_row, size_t end_row) {
  const std::vector<Label>& labels = raw_.schema.labels;
  for (size_t label = 0; label < labels.size(); ++label)
    count_classes(labels[label], std::span(batch->labels[label]).subspan(first_row, end_row - first_row));
  summary_.rows += end_row - first_row;
  const bool is_packed = raw_.cache || raw_.shuffled;
  const double readable = is_packed ? kShareKeptAsText : 1;
  const double chance = std::min(readable, kSampleScale / static_cast<double>(summary_.rows * workers_));
  std::vector<Record> chosen;
  for (size_t row = first_row; row < end_row; ++row) {
    if (is_packed && !keeps_text(batch->record_of(row))) continue;
    rows_due_ += chance / readable;
    if (rows_due_ < 1) continue;
    --rows_due_;
    chosen.push_back(batch->record_of(row));
    chosen.back().packed = {};
  }
  if (!chosen.empty()) add_sample(build_batch(raw_, std::move(chosen)), 1 / chance);
}

void StatisticsSampler::count_classes(const Label& label, std::span<const float> values) {
  if (label.kind == LabelKind::kNumber || label.classes.size() > kMaxClassesCounted) return;
  const bool binary = label.kind == LabelKind::kBinary;
  for (size_t index = binary ? 1 : 0; index < std::max<size_t>(label.classes.size(), 2); ++index) {
    summary_.columns[label.name][std::string(kClassPrefix) + (binary ? "1" : label.classes[index])].add_share(
        std::ranges::count(values, static_cast<float>(index)), values.size(), 1);
  }
}

void StatisticsSampler::add_sample(const Batch& sample, double weight) {
  const Schema& schema = raw_.schema;
  const size_t rows = sample->rows;
  for (size_t slot = 0; slot < schema.sparse.size(); ++slot) {
    if (schema.sparse[slot].history_of) continue;  // A history comes from other rows, and says nothing of these.
    SampledStatistics::Statistics& column = summary_.columns[schema.sparse[slot].name];
    SampleMoments& present = column[kPresentShare];
    SampleMoments& values = column[kValuesPerRow];
    const SlotEntries& entries = sample->sparse[slot];
    for (size_t row = 0; row < rows; ++row) {
      const auto count = static_cast<double>(entries.start(row + 1) - entries.start(row));
      present.add(count > 0 ? 1 : 0, weight);
      values.add(count, weight);
    }
  }
  add_spellings(sample, weight);
  const ConstMatrix dense = packed(sample->dense.data(), rows, schema.dense_width());
  for (size_t index = 0; index < schema.dense.size(); ++index) {
    const DenseSlot& slot = schema.dense[index];
    summary_.columns[slot.name][kPresentShare].add_share(rows - sample->dense_missing[index], rows, weight);
    add_number(summary_.columns[slot.name], dense.columns(slot.column, slot.dim), weight);
  }
  for (size_t label = 0; label < schema.labels.size(); ++label) {
    if (schema.labels[label].kind == LabelKind::kNumber)
      add_number(summary_.columns[schema.labels[label].name], packed(sample->labels[label].data(), rows, 1), weight);
  }
  note_unused_names(sample);
}

void StatisticsSampler::add_spellings(const Batch& sample, double weight) {
  struct Counts {
    size_t all = 0;
    size_t unseen = 0;
    std::array<size_t, kSpellings.size()> by_spelling{};
    std::array<std::string_view, kSpellings.size()> example;
  };
  const std::vector<SparseSlot>& slots = raw_.schema.sparse;
  std::vector<Counts> counts(slots.size());
  for (const RawValue& value : sample->raw_values) {
    Counts& slot = counts[value.slot];
    const size_t spelling = spelling_of(value.text);
    ++slot.all;
    if (slot.by_spelling.at(spelling)++ == 0) slot.example.at(spelling) = value.text;
    if (known_keys_ != nullptr && !std::ranges::binary_search((*known_keys_)[slots[value.slot].table], value.key))
      ++slot.unseen;
  }
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const Counts& found = counts[slot];
    SampledStatistics::Statistics& column = summary_.columns[slots[slot].name];
    if (known_keys_ != nullptr) column[kUnseenShare].add_share(found.unseen, found.all, weight);
    for (size_t spelling = 0; spelling < kSpellings.size(); ++spelling) {
      if (found.by_spelling.at(spelling) == 0) continue;
      // Only its hits are kept: their share is of all the slot's values.
      const std::string name = std::string(kSpellingPrefix) + kSpellings.at(spelling);
      column[name].add(1, weight, found.by_spelling.at(spelling));
      if (known_keys_ != nullptr) examples_.try_emplace({slots[slot].name, name}, found.example.at(spelling));
    }
  }
}

void StatisticsSampler::add_number(SampledStatistics::Statistics& column, ConstMatrix values, double weight) {
  SampleMoments& nonzero = column[kNonzeroShare];
  SampleMoments& negative = column[kNegativeShare];
  SampleMoments& magnitude = column[kLogMagnitude];
  for (size_t row = 0; row < values.rows; ++row) {
    for (const float value : std::span(values.row(row), values.cols)) {
      nonzero.add(value != 0 ? 1 : 0, weight);
      negative.add(value < 0 ? 1 : 0, weight);
      if (value != 0) magnitude.add(std::log(std::abs(value)), weight);
    }
  }
}

void StatisticsSampler::note_unused_names(const Batch& sample) {
  const auto note = [&](const std::string& name) {
    if (!name.empty() && summary_.unused_names.size() < kMaxUnusedNames) summary_.unused_names.insert(printable(name));
  };
  for (const auto& entry : sample->unknown_names) note(entry.first);
  const Source& source = *sample->records.front().source;
  if (source.parser->columns() == nullptr || std::exchange(last_file_, source.name) == source.name) return;
  for (const std::string& name : *source.parser->columns()) {
    if (raw_.columns.find(name) == nullptr) note(name);
  }
}

}  // namespace rectool
