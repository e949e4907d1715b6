#include "eval/profile/shift_detector.h"

#include <cmath>

namespace rectool {
namespace {

constexpr double kMinSamples = 30;
constexpr double kStandardErrors = 5;
// A class's odds, or a number's typical size, must change by this factor to count as a shift.
constexpr double kMinRatio = 1.5;
// The share of known values may fall this far below what the run's rate of new keys predicts.
constexpr double kMaxExtraUnseen = 0.15;

bool beyond_chance(const SampleMoments& before, const SampleMoments& now) {
  if (std::min(before.samples(), now.samples()) < kMinSamples) return false;
  const double variance = std::max(before.variance(), now.variance());
  return std::abs(now.mean() - before.mean()) >
         kStandardErrors * std::sqrt(variance * (1 / before.samples() + 1 / now.samples()));
}

std::string percent(double share) { return fmt::format("{:.3g}%", 100 * share); }

class Comparison {
 public:
  Comparison(const RunProfile& profile, const SampledStatistics& now,
             const std::map<std::pair<std::string, std::string>, std::string>& examples)
      : profile_(profile), before_(profile.data), now_(now), examples_(examples) {}

  std::vector<Shift> run(const Schema& schema, const Names& ignored) {
    for (const SparseSlot& slot : schema.sparse) {
      if (!has_emptied(slot.name) && !is_respelt(slot.name)) check_keys(slot.name, schema.tables[slot.table]);
    }
    for (const DenseSlot& slot : schema.dense) {
      if (!has_emptied(slot.name)) check_number("slot", slot.name);
    }
    for (const Label& label : schema.labels)
      label.kind == LabelKind::kNumber ? check_number("label", label.name) : check_classes(label);
    for (const std::string& name : now_.unused_names) {
      if (before_.unused_names.contains(name) || std::ranges::count(ignored, name) > 0) continue;
      shifts_.push_back(
          {"shift_new_column", name, fmt::format("'{}' is a new column, which the model does not read", name)});
    }
    return std::move(shifts_);
  }

 private:
  bool has_emptied(const std::string& slot) {
    const SampleMoments before = before_.find(slot, kPresentShare);
    const SampleMoments now = now_.find(slot, kPresentShare);
    if (now.mean() >= before.mean() / 2 || !beyond_chance(before, now)) return false;
    shifts_.push_back({"shift_empty", slot,
                       fmt::format("slot {} has a value in {} of rows, and had one in {}", quote(slot),
                                   percent(now.mean()), percent(before.mean()))});
    return true;
  }

  bool is_respelt(const std::string& slot) {
    const double values_before = before_.find(slot, kValuesPerRow).sum;
    const double values_now = now_.find(slot, kValuesPerRow).sum;
    for (const auto& [name, now] : now_.columns.at(slot)) {
      if (!name.starts_with(kSpellingPrefix) || now.samples() < kMinSamples || values_before == 0) continue;
      const double was = before_.find(slot, name).sum / values_before;
      const double is = now.sum / values_now;
      // A file may well hold only one of a slot's rare values, but then the model knows it.
      if (was > 0.01 || is < 0.1 || (was > 0 && now_.find(slot, kUnseenShare).mean() < is / 2)) continue;
      shifts_.push_back(
          {"shift_encoding", slot,
           fmt::format("{} of the values of slot {} are {}, such as {}, and {} were; another spelling is another key",
                       percent(is), quote(slot), name.substr(kSpellingPrefix.size()), quote(examples_.at({slot, name})),
                       percent(was))});
      return true;
    }
    return false;
  }

  void check_keys(const std::string& slot, const std::string& table) {
    const SampleMoments unseen = now_.find(slot, kUnseenShare);
    if (!profile_.new_key_shares.contains(table) || unseen.samples() < kMinSamples) return;
    const double usual = profile_.new_key_shares.at(table);
    const double limit = std::lerp(usual, 1.0, kMaxExtraUnseen);
    if (unseen.mean() <= limit + kStandardErrors * std::sqrt(limit * (1 - limit) / unseen.samples())) return;
    shifts_.push_back({"shift_unseen", slot,
                       fmt::format("{} of the values of slot {} are unknown to the model; in training {} were new",
                                   percent(unseen.mean()), quote(slot), percent(usual))});
  }

  // A change of unit moves the logarithms and keeps their spread. A file of one hour, say, narrows it.
  void check_number(std::string_view kind, const std::string& name) {
    const SampleMoments before = before_.find(name, kLogMagnitude);
    const SampleMoments now = now_.find(name, kLogMagnitude);
    const double move = std::abs(now.mean() - before.mean());
    const double spread = std::sqrt(before.variance());
    const bool large = move > std::clamp(spread / 2, std::log(kMinRatio), 3 * std::log(kMinRatio));
    if (large && (4 * now.variance() >= before.variance() || move > 4 * spread) && beyond_chance(before, now)) {
      shifts_.push_back(
          {"shift_scale", name,
           fmt::format("{} {} is typically {:.3g}, and was {:.3g}: {:.3g} times that; is it in another unit?", kind,
                       quote(name), std::exp(now.mean()), std::exp(before.mean()),
                       std::exp(now.mean() - before.mean()))});
    }
    const SampleMoments was_negative = before_.find(name, kNegativeShare);
    const SampleMoments is_negative = now_.find(name, kNegativeShare);
    if (std::abs(is_negative.mean() - was_negative.mean()) > 0.75 && beyond_chance(was_negative, is_negative)) {
      shifts_.push_back({"shift_sign", name,
                         fmt::format("{} of the values of {} {} are negative, and {} were", percent(is_negative.mean()),
                                     kind, quote(name), percent(was_negative.mean()))});
    }
    const SampleMoments was_nonzero = before_.find(name, kNonzeroShare);
    const SampleMoments is_nonzero = now_.find(name, kNonzeroShare);
    if (was_nonzero.mean() > 0.98 && is_nonzero.mean() < 0.5 && beyond_chance(was_nonzero, is_nonzero)) {
      shifts_.push_back({"shift_empty", name,
                         fmt::format("{} of the values of {} {} are 0, and {} were", percent(1 - is_nonzero.mean()),
                                     kind, quote(name), percent(1 - was_nonzero.mean()))});
    }
  }

  void check_classes(const Label& label) {
    if (!now_.columns.contains(label.name)) return;
    for (const auto& [name, now] : now_.columns.at(label.name)) {
      const SampleMoments before = before_.find(label.name, name);
      const double gained = now.mean() * (1 - before.mean());
      const double lost = before.mean() * (1 - now.mean());
      if (std::max(gained, lost) <= kMinRatio * std::min(gained, lost) || !beyond_chance(before, now)) continue;
      shifts_.push_back(
          {"shift_label", label.name,
           fmt::format("label {} is {} in {} of rows, and was in {}", quote(label.name),
                       label.kind == LabelKind::kBinary ? "positive" : quote(name.substr(kClassPrefix.size())),
                       percent(now.mean()), percent(before.mean()))});
      return;
    }
  }

  const RunProfile& profile_;
  const SampledStatistics& before_;
  const SampledStatistics& now_;
  const std::map<std::pair<std::string, std::string>, std::string>& examples_;
  std::vector<Shift> shifts_;
};

}  // namespace

ShiftDetector::ShiftDetector(const RunProfile& profile, const Dataset& data, const KeySets& known_keys,
                             const Names& ignored)
    : profile_(profile), data_(data), ignored_(ignored), sampler_(data, &known_keys) {}

void ShiftDetector::add(const Batch& batch) {
  for (size_t first = 0, end = 0; first < batch->rows; first = end) {
    const Source* source = batch->record_of(first).source;
    while (end < batch->rows && batch->record_of(end).source == source) ++end;
    if (source->name != file_) {
      close_file();
      file_ = source->name;
      sampler_.restart();
    }
    sampler_.add(batch, first, end);
  }
}

void ShiftDetector::close_file() {
  if (file_.empty()) return;
  const SampledStatistics& summary = sampler_.summary();
  note(Comparison(profile_, summary, sampler_.examples()).run(data_.schema, ignored_), file_);
  all_.merge(summary);
  examples_.insert(sampler_.examples().begin(), sampler_.examples().end());
}

void ShiftDetector::note(std::vector<Shift> found, const std::optional<std::string>& file) {
  for (Shift& shift : found) {
    // What a file shows needs no second explanation from the whole.
    const auto known = std::ranges::find_if(
        shifts_, [&](const Shift& each) { return each.column == shift.column && (!file || each.code == shift.code); });
    Shift& kept = known != shifts_.end() ? *known : shifts_.emplace_back(std::move(shift));
    if (file) kept.files.push_back(*file);
  }
}

// Files that are each too small to judge may be enough together.
std::vector<Shift> ShiftDetector::finish() {
  close_file();
  if (all_.rows > 0) note(Comparison(profile_, all_, examples_).run(data_.schema, ignored_), std::nullopt);
  return std::move(shifts_);
}

void warn_of_shifts(const std::vector<Shift>& shifts, Log& log) {
  constexpr size_t kFilesNamed = 3;
  for (const Shift& shift : shifts) {
    log.warn(
        shift.code, "{}: {}{}", shift.files.empty() ? "all files together" : shift.files.front(), shift.message,
        shift.files.size() > 1 ? "\n  likewise " + list_names(std::span(shift.files).subspan(1), kFilesNamed) : "");
  }
}

}  // namespace rectool
