#include "cli/job/settings.h"

#include <set>

namespace rectool {
namespace {

const std::vector<ScopeRule>& all_scope_rules() {
  static const std::vector<ScopeRule> rules = [] {
    std::vector<ScopeRule> all{{"model", kModelScope}, {"output", kLocationScope.not_inherited_by(kContinuing)}};
    for (const ScopeRules section : {word2vec_scopes(), data_scopes(), train_scopes(), eval_scopes(), cluster_scopes()})
      all.insert(all.end(), section.begin(), section.end());
    return all;
  }();
  return rules;
}

// A run that continues another may add slots.
Job without_new_slots(Job job, const Job& parent) {
  const auto remove = [&](const char* key, auto& slots, const auto& before) {
    const Names names = names_of(before);
    const std::set<std::string> known(names.begin(), names.end());
    std::erase_if(slots, [&](const auto& slot) {
      const bool is_new = slot.is_added && !known.contains(slot.name);
      if (is_new) job.resolved.child("data").child(key).items.erase(slot.name);
      return is_new;
    });
  };
  remove("sparse", job.data.schema.sparse, parent.data.schema.sparse);
  remove("dense", job.data.schema.dense, parent.data.schema.dense);
  return job;
}

}  // namespace

Scope scope_of(std::string_view key) {
  for (const ScopeRule& rule : all_scope_rules()) {
    if (rule.matches(key)) return rule.scope;
  }
  return kTrainingScope;
}

Names keys_open_to_scoring() {
  Names keys;
  for (const ScopeRule& rule : all_scope_rules()) {
    if ((rule.scope.changed_by & kScoring) != 0) keys.emplace_back(rule.key);
  }
  return keys;
}

Node inherited_config(Node saved, RunUse use) {
  for (const ScopeRule& rule : all_scope_rules()) {
    if ((rule.scope.inherited_by & use) == 0) saved.erase_dotted(rule.key);
  }
  return saved;
}

Settings settings_of(const Job& job) {
  Settings settings = job.resolved.flatten();
  std::erase_if(settings, [](const auto& entry) { return scope_of(entry.first).differs_by_worker; });
  if (job.train.gpu) settings["train.device"] = "cuda";  // each worker may name its own card
  if (!job.data.reading.columns.empty()) settings["data.columns"] = list_names(job.data.reading.columns, SIZE_MAX);
  // The order of slots and labels is part of a model.
  for (const auto& [key, names] : {std::pair("data.label", names_of(job.data.schema.labels)),
                                   std::pair("data.sparse", names_of(job.data.schema.sparse)),
                                   std::pair("data.dense", names_of(job.data.schema.dense))}) {
    settings[key] = "[" + list_names(names, names.size()) + "]";
  }
  return settings;
}

void add_files(Settings& settings, const Job& job, const JobFiles& files) {
  for (const auto& [key, each] : files) {
    const uint64_t hash = digest_of(each);  // It is taken now even if it is not compared, before any file can change.
    // A vocabulary belongs to the model, so it is the same even where each worker has its own data.
    const bool is_vocabulary = key.ends_with(".vocab") || key.starts_with("data.word_");
    if (job.cluster.data_split == DataSplit::kNone && !is_vocabulary) continue;
    uint64_t bytes = 0;
    for (const DataFile& file : each) bytes += file.digest().bytes;
    settings[key] = fmt::format("{}, {}, hash {:016x}", count_of(each.size(), "file"), count_of(bytes, "byte"), hash);
  }
}

std::optional<std::string> forbidden_change(const Job& saved, const Job& job, RunUse use) {
  const Settings before = settings_of(saved);
  const Settings now = use == kContinuing ? settings_of(without_new_slots(job, saved)) : settings_of(job);
  Names keys{"model.type"};  // first, as other keys follow from it
  for (const Settings* settings : {&before, &now}) {
    for (const auto& entry : *settings) keys.push_back(entry.first);
  }
  for (const std::string& key : keys) {
    const auto value = [&](const Settings& settings) {
      return settings.contains(key) ? printable(settings.at(key)) : "not set";
    };
    if (value(before) != value(now) && (scope_of(key).changed_by & use) == 0)
      return fmt::format("{} was {} and is now {}", printable(key), value(before), value(now));
  }
  return std::nullopt;
}

}  // namespace rectool
