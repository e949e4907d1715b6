#include "eval/profile/data_advice.h"

#include <cmath>
#include <set>

#include "eval/metrics/health.h"
#include "eval/metrics/metric.h"

namespace rectool {
namespace {

// A feature this large swamps the others, and saturates a sigmoid from the first step.
constexpr double kLargeValue = 100;
// Fewer rows than this can show any pattern by chance.
constexpr double kRowsToJudge = 100;
constexpr double kRowsOfEachClass = 10;
// A feature gives a label away if it leaves less than this of its variance, or of its ranking, unexplained.
constexpr double kUnexplained = 0.02;

// It judges by the rows that share a key. Keys that occur once say nothing, so an id column is not a leak.
bool keys_leak_label(const SlotProfile& slot, size_t label) {
  Moments repeated;
  double all = 0;
  double within = 0;
  for (size_t number = 0; number < slot.keys.size(); ++number) {
    const Moments& key = slot.keys.tally(number, label).label;
    all += key.count;
    if (key.count < 2) continue;
    repeated.merge(key);
    within += key.scatter() * key.count / (key.count - 1);
  }
  return repeated.count >= std::max(kRowsToJudge, all / 2) && repeated.scatter() >= kRowsOfEachClass / 2 &&
         within < kUnexplained * repeated.scatter();
}

// As the time of a purchase does, which only buyers have.
bool presence_leaks_label(const Moments& present, const Moments& all) {
  const Moments absent{all.count - present.count, all.sum - present.sum, all.squares - present.squares};
  return all.count >= kRowsToJudge && std::min(present.count, absent.count) >= kRowsOfEachClass &&
         present.scatter() + absent.scatter() < kUnexplained * all.scatter();
}

// For two classes it judges by the AUC of the value alone, and otherwise by its correlation.
bool number_leaks_label(const std::vector<std::pair<float, float>>& rows, bool binary) {
  Moments values;
  Moments labels;
  double products = 0;
  for (const auto& [value, label] : rows) {
    values.add(value);
    labels.add(label);
    products += double{value} * label;
  }
  if (labels.count < kRowsToJudge) return false;
  if (!binary) {
    const double covariance = products - values.sum * labels.sum / labels.count;
    return values.scatter() > 0 && labels.scatter() > 0 &&
           covariance * covariance > (1 - kUnexplained / 4) * values.scatter() * labels.scatter();
  }
  const double negatives = labels.count - labels.sum;
  if (std::min(labels.sum, negatives) < kRowsOfEachClass) return false;
  std::vector<RankedRow> ranked;
  for (const auto& [value, label] : rows) ranked.push_back({value, label > 0 ? 1.0F : -1.0F});
  return std::abs(2 * *area_under_roc(ranked) - 1) > 1 - kUnexplained / 2;
}

// Splitting a list leaves far fewer different pieces than there were values. Splitting a name does not.
std::optional<char> list_separator(const Names& values) {
  const std::set<std::string_view> whole(values.begin(), values.end());
  for (const char separator : {'|', ';', ',', ' '}) {
    std::set<std::string_view> pieces;
    size_t lists = 0;
    for (const std::string_view value : whole) {
      lists += value.find(separator) != std::string_view::npos ? 1 : 0;
      for_each_piece(value, {&separator, 1}, [&](std::string_view piece) { pieces.insert(trim(piece)); });
    }
    if (lists >= 10 && 2 * lists > whole.size() && 3 * pieces.size() < 2 * whole.size()) return separator;
  }
  return std::nullopt;
}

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
  return static_cast<double>(found.rows) >= kRowsToJudge && slot.max_per_row == 1 &&
         100 * singles >= 99 * slot.keys.size() && 2 * slot.keys.distinct() > found.rows;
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
  void warn_of_leak(const Column& column, size_t label) const {
    log_.warn(
        "label_leak",
        "{} alone tells label {} almost perfectly; unless it is known when predicting, leave it out with --ignore",
        describe(column), quote(schema_.labels[label].name));
  }

  void warn_if_constant(const ColumnProfile& found, bool constant) const {
    if (!constant || static_cast<double>(profile_.valid_rows()) < kRowsOfEachClass) return;
    log_.warn("constant_feature", "{} is the same in every row, and so says nothing; leave it out with --ignore",
              describe(found.column));
  }

  void judge_dense(const ColumnProfile& found, const DenseSlot& slot) const {
    warn_if_constant(found, !found.varies);
    if (!slot.log1p && std::max(-found.min, found.max) > kLargeValue) {
      log_.warn("unscaled_dense",
                "{} runs from {:g} to {:g}, which will saturate the model; give it `transform: log1p`",
                describe(found.column), found.min, found.max);
    }
    for (size_t label = 0; label < schema_.labels.size(); ++label) {
      for (size_t column = slot.column; column < slot.column + slot.dim; ++column) {
        std::vector<std::pair<float, float>> rows;
        for (const std::vector<float>& row : profile_.sampled_rows)
          rows.emplace_back(row[column], row[schema_.dense_width() + label]);
        if (number_leaks_label(rows, schema_.labels[label].kind == LabelKind::kBinary))
          warn_of_leak(found.column, label);
      }
    }
  }

  void judge_sparse(const ColumnProfile& found, const SlotProfile& slot) const {
    const std::string& name = found.column.name;
    warn_if_constant(found, slot.keys.distinct() == 1 && found.values == profile_.valid_rows() &&
                                found.rows == found.values && !found.varies);
    const std::optional<char> separator = list_separator(slot.first_values);
    if (separator && schema_.sparse[found.column.index].separator.empty()) {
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
    for (size_t label = 0; label < schema_.labels.size(); ++label) {
      if (keys_leak_label(slot, label) || presence_leaks_label(slot.when_present[label], profile_.labels[label]))
        warn_of_leak(found.column, label);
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
  adviser.judge_names(ignored);
  adviser.judge_unseen_keys(batch_size);
  adviser.judge_overlap();
}

}  // namespace rectool
