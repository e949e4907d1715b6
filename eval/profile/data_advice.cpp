#include "eval/profile/data_advice.h"

#include <cmath>
#include <set>

#include "core/data/infer/list_detection.h"
#include "eval/metrics/health.h"
#include "eval/metrics/metric.h"
#include "eval/profile/label_leak.h"

namespace rectool {
namespace {

// A feature this large swamps the others, and saturates a sigmoid from the first step.
constexpr double kLargeValue = 100;
constexpr double kMinRowsForConstant = 10;
// Fewer rows than this can show any pattern by chance.
constexpr uint64_t kMinRowsForUnique = 100;

// Names such as C1 and C2 are meant to be alike.
std::string typo_hint(const std::string& name, Names known) {
  const auto letters = [](std::string text) {
    std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
    return text;
  };
  std::erase_if(known, [&](const std::string& other) { return letters(other) == letters(name); });
  return suggestion(name, known);
}

bool is_unique(const ColumnProfile& found, const SlotProfile& slot) {
  size_t singles = 0;
  for (size_t number = 0; number < slot.keys.size(); ++number)
    singles += slot.keys.tally(number).label.count == 1 ? 1 : 0;
  return found.rows >= kMinRowsForUnique && slot.max_per_row == 1 && 100 * singles >= 99 * slot.keys.size() &&
         2 * slot.keys.distinct() > found.rows;
}

class Adviser {
 public:
  Adviser(const DataProfile& profile, Log& log) : profile_(profile), schema_(profile.schema()), log_(log) {}

  void judge(const ColumnProfile& found) const {
    const Column& column = found.column;
    if (found.rows == 0) {
      if (found.errors == 0)
        log_.warn("empty_slot", "{} has no value in any row; leave it out with --ignore", describe(column));
    } else if (column.role == Role::kLabel && found.min == found.max && found.errors == 0) {
      log_.warn("single_class", "{} is the same in every row; check that it is the right column", describe(column));
    } else if (column.role == Role::kDense) {
      judge_dense(found, schema_.dense[column.index]);
    } else if (column.role == Role::kSparse) {
      judge_sparse(found, profile_.slots[column.index]);
    }
  }

  void judge_names(const Names& ignored) const {
    Names common;
    for (const ColumnProfile& found : profile_.columns) {
      if (10 * found.rows >= profile_.valid_rows()) common.push_back(found.column.name);
    }
    for (const auto& [name, place] : profile_.unknown_names) {
      if (const std::string hint = std::ranges::count(ignored, name) > 0 ? "" : typo_hint(name, common);
          !hint.empty()) {
        log_.warn("misspelt_slot", "{}: {} is no slot, and is not read{} If not, add it to data.ignore", place,
                  quote(name), hint);
      }
    }
    // Inference makes a slot even of a misspelt name.
    for (const ColumnProfile& found : profile_.columns) {
      const bool rare = found.rows > 0 && 100 * found.rows < profile_.valid_rows();
      if (const std::string hint = rare ? typo_hint(found.column.name, common) : ""; !hint.empty()) {
        log_.warn("misspelt_slot", "{} is in only {}{} If so, correct the data", describe(found.column),
                  count_of(found.rows, "row"), hint);
      }
    }
  }

  // Training warns of the same, from its validation. A column of unique values has a warning of its own.
  void judge_unseen_keys(size_t batch_size) const {
    Names slots;
    for (const ColumnProfile& found : profile_.columns) {
      if (found.column.role != Role::kSparse || is_unique(found, profile_.slots[found.column.index])) continue;
      if (const std::optional<double> share = profile_.unseen_share_in_batches(found.column.index, batch_size);
          share > 0.5)
        slots.push_back(fmt::format("{} ({:.0f}%)", found.column.name, 100 * *share));
    }
    if (!slots.empty()) warn_of_unseen_keys(slots, "validation", log_);
  }

  // Where rows have few features, some are alike by chance: as many as are within the training data.
  void judge_overlap() const {
    const std::optional<double> fresh = profile_.validation_rows.share_not_in(profile_.training_rows);
    double rows = 0;
    double repeated = 0;
    for (size_t number = 0; number < profile_.training_rows.size(); ++number) {
      const auto count = static_cast<double>(profile_.training_rows.tally(number));
      rows += count;
      repeated += count > 1 ? count : 0;
    }
    const double noise = 3 / std::sqrt(static_cast<double>(profile_.validation_rows.size()));
    if (!fresh || 1 - *fresh <= 0.01 + 1.5 * repeated / rows + noise * std::sqrt(repeated / rows)) return;
    log_.warn("shared_rows",
              "{:.0f}% of the validation rows are also training rows, so their metrics will flatter the model; split "
              "the data again, without overlap",
              100 * (1 - *fresh));
  }

 private:
  void warn_if_constant(const ColumnProfile& found, bool constant) const {
    if (!constant || static_cast<double>(profile_.valid_rows()) < kMinRowsForConstant) return;
    log_.warn("constant_feature", "{} is the same in every row, and so says nothing; leave it out with --ignore",
              describe(found.column));
  }

  void judge_dense(const ColumnProfile& found, const DenseSlot& slot) const {
    warn_if_constant(found, !found.varies);
    if (!slot.log1p && !slot.by_quantiles && std::max(-found.min, found.max) > kLargeValue) {
      log_.warn("unscaled_dense", "{} runs from {:g} to {:g}, which will saturate the model; give it `transform: {}`",
                describe(found.column), found.min, found.max, slot.dim == 1 ? "quantile" : "log1p");
    }
  }

  void judge_sparse(const ColumnProfile& found, const SlotProfile& slot) const {
    const std::string& name = found.column.name;
    warn_if_constant(found, slot.keys.distinct() == 1 && found.values == profile_.valid_rows() &&
                                found.rows == found.values && !found.varies);
    const std::optional<char> separator = guess_separator(slot.first_values);
    const SparseSlot& options = schema_.sparse[found.column.index];
    if (separator && options.separator.empty() && !options.splits_words) {
      log_.warn(
          "looks_like_list",
          "{} seems to hold lists, and each whole list is one key; split them with --set 'data.sparse.{}.separator={}'",
          describe(found.column), printable(name), *separator == ' ' ? "\" \"" : std::string{*separator});
    } else if (is_unique(found, slot)) {
      log_.warn("unique_column",
                "{} is different in nearly every row, so a model can only learn it by heart; leave it out with "
                "--ignore, or make it dense if it is a quantity",
                describe(found.column));
    }
  }

  const DataProfile& profile_;
  const Schema& schema_;
  Log& log_;
};

}  // namespace

void warn_of_data(const DataProfile& profile, const Names& ignored, size_t batch_size, Log& log) {
  if (profile.valid_rows() == 0) return;
  const Adviser adviser(profile, log);
  for (const ColumnProfile& column : profile.columns) adviser.judge(column);
  warn_of_label_leaks(profile, log);
  adviser.judge_names(ignored);
  adviser.judge_unseen_keys(batch_size);
  adviser.judge_overlap();
}

}  // namespace rectool
