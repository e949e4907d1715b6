#pragma once

#include <map>
#include <set>

#include "core/base/json.h"
#include "core/data/batch.h"
#include "core/data/dataset.h"
#include "core/data/values/moments.h"
#include "kernels/matrix.h"

namespace rectool {

// The statistics that a column may have. A label also has one for each class, and a slot for each way of spelling.
inline constexpr const char* kPresentShare = "present";
inline constexpr const char* kValuesPerRow = "values";
inline constexpr const char* kUnseenShare = "unseen";
inline constexpr const char* kNonzeroShare = "nonzero";
inline constexpr const char* kNegativeShare = "negative";
inline constexpr const char* kLogMagnitude = "log_magnitude";
inline constexpr std::string_view kClassPrefix = "class ";
inline constexpr std::string_view kSpellingPrefix = "spelt as ";

// What some data is like, in a few numbers per column that add up over files and workers.
struct SampledStatistics {
  using Statistics = std::map<std::string, SampleMoments>;

  uint64_t rows = 0;
  std::map<std::string, Statistics> columns;
  std::set<std::string> unused_names;

  SampleMoments find(const std::string& column, const std::string& statistic) const;
  void merge(const SampledStatistics& other);
};

void to_json(Json& json, const SampledStatistics& summary);
void from_json(const Json& json, SampledStatistics& summary);

// Counts every row's classes, and reads the rest again, as it was written, from a sample that thins out as rows pass.
// So its cost grows only with the logarithm of their number.
class StatisticsSampler {
 public:
  // With `known_keys`, ascending and by table, it also tells how many values are unseen. They must outlive it.
  explicit StatisticsSampler(const Dataset& dataset, const KeySets* known_keys = nullptr, size_t workers = 1);

  // Forgets all rows, which costs less than making another.
  void restart();
  void add(const Batch& batch, size_t first_row, size_t end_row);
  const SampledStatistics& summary() const { return summary_; }
  // A value of each slot and spelling, with its statistic's name.
  const std::map<std::pair<std::string, std::string>, std::string>& examples() const { return examples_; }

 private:
  void count_classes(const Label& label, std::span<const float> values);
  void add_sample(const Batch& sample, double weight);
  void add_spellings(const Batch& sample, double weight);
  static void add_number(SampledStatistics::Statistics& column, ConstMatrix values, double weight);
  void note_unused_names(const Batch& sample);

  Dataset raw_;
  const KeySets* known_keys_;
  size_t workers_;  // whose samples will be merged, and together are as large as one would be
  SampledStatistics summary_;
  std::map<std::pair<std::string, std::string>, std::string> examples_;
  double rows_due_ = 0;  // to the sample, in rows
  std::string last_file_;
};

}  // namespace rectool
