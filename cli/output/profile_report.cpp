#include "cli/output/profile_report.h"

#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/job/runtime.h"
#include "core/base/text_table.h"
#include "eval/profile/memory_estimate.h"

namespace rectool {
namespace {

constexpr std::array kRoleNames{"", "sparse", "dense", "label", "weight"};
constexpr size_t kClassesShown = 8;

double ratio(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

// One column's figures, as JSON and as a phrase.
struct Facts {
  Json json;
  Names phrases;

  std::string text() const { return fmt::format("{}", fmt::join(phrases, "; ")); }
};

void add_sparse_facts(const ColumnProfile& column, const DataProfile& profile, Facts& facts) {
  const size_t index = column.column.index;
  const SparseSlot& slot = profile.schema().sparse[index];
  const SlotProfile& found = profile.slots[index];
  facts.json.update({{"distinct", found.keys.distinct()},
                     {"distinct_is_exact", found.keys.is_exact()},
                     {"ids_per_row", ratio(column.values, column.rows)},
                     {"max_ids_per_row", found.max_per_row}});
  facts.phrases.push_back(
      fmt::format("{}{} distinct", found.keys.is_exact() ? "" : "about ", with_commas(found.keys.distinct())));
  if (found.max_per_row > 1)
    facts.phrases.push_back(
        fmt::format("{:.1f} per row, at most {}", ratio(column.values, column.rows), found.max_per_row));
  if (const std::optional<uint64_t> largest = profile.largest_id(slot)) {
    facts.json.update({{"size", *slot.size},
                       {"max_id", *largest},
                       {"size_needed", *largest == UINT64_MAX ? Json() : Json(*largest + 1)}});
    facts.phrases.push_back(
        fmt::format("largest id {}: needs size {}, has {}", *largest, __uint128_t{*largest} + 1, *slot.size));
  }
  if (const std::optional<double> share = profile.collision_share(index)) {
    facts.json["collision_share"] = *share;
    facts.phrases.push_back(fmt::format("{:.1f}% collide", 100 * *share));
  }
  if (const std::optional<double> share = profile.unseen_share(index)) {
    facts.json["unseen_share"] = *share;
    if (*share > 0) facts.phrases.push_back(fmt::format("{:.1f}% of validation keys unseen", 100 * *share));
  }
}

void add_balance(const ColumnProfile& column, const Label& label, Facts& facts) {
  if (label.kind == LabelKind::kBinary) {
    facts.json["positive_share"] = ratio(column.classes[1], column.rows);
    facts.phrases.push_back(fmt::format("{:.3g}% positive", 100 * ratio(column.classes[1], column.rows)));
    return;
  }
  for (size_t i = 0; i < column.classes.size(); ++i) {
    facts.json["classes"][label.classes[i]] = column.classes[i];
    if (i < kClassesShown)
      facts.phrases.push_back(
          fmt::format("{} {:.3g}%", printable(label.classes[i]), 100 * ratio(column.classes[i], column.rows)));
  }
  if (column.classes.size() > kClassesShown) facts.phrases.emplace_back("...");
}

Facts facts_of(const ColumnProfile& column, const DataProfile& profile) {
  const Role role = column.column.role;
  Facts facts{{{"kind", kRoleNames.at(static_cast<size_t>(role))},
               {"rows", column.rows},
               {"coverage", ratio(column.rows, profile.valid_rows())},
               {"values", column.values},
               {"errors", column.errors}}};
  if (role == Role::kSparse) add_sparse_facts(column, profile, facts);
  if (column.min > column.max) return facts;
  const double mean = column.sum / static_cast<double>(column.values);
  facts.json.update({{"min", column.min}, {"max", column.max}, {"mean", mean}});
  if (!column.classes.empty()) {
    add_balance(column, profile.schema().labels[column.column.index], facts);
    return facts;
  }
  facts.phrases.push_back(fmt::format("{:g} to {:g}, mean {:.4g}", column.min, column.max, mean));
  const uint64_t missing = profile.valid_rows() - column.rows;
  if (role == Role::kDense) facts.json["missing"] = missing;
  if (missing > 0) facts.phrases.push_back(with_commas(missing) + " missing");
  return facts;
}

void report_memory(const DataProfile& profile, const Job& job, Report& report, Page& page) {
  const MemoryEstimate memory = estimate_memory(profile, *job.model.graph, job.train, thread_count(job));
  struct MemoryPart {
    const char* key;
    const char* name;
    double bytes;
  };
  const std::array<MemoryPart, 5> parts{{{"tables", "tables", memory.tables},
                                         {"dense", "dense weights", memory.dense},
                                         {"batch", "a batch", memory.batch},
                                         {"reading", "reading", memory.reading},
                                         {"other", "the rest", memory.other}}};
  Names phrases;
  std::vector<Bar> bars;
  for (const MemoryPart& part : parts) {
    report.json["memory"][part.key] = static_cast<uint64_t>(part.bytes);
    phrases.push_back(fmt::format("{} {}", part.name, format_bytes(part.bytes)));
    bars.push_back({part.name, part.bytes, format_bytes(part.bytes)});
  }
  report.json["memory"]["total"] = static_cast<uint64_t>(memory.total());
  const std::string need = fmt::format("{} will need about {}", job.model.type, format_bytes(memory.total()));
  report.text += fmt::format("training {}: {}\n", need, fmt::join(phrases, ", "));
  page.start_section("Memory");
  page.add_bars("Training " + need, bars);
}

void add_slot_bars(const DataProfile& profile, Page& page) {
  std::vector<Bar> coverage;
  std::vector<Bar> keys;
  for (const ColumnProfile& column : profile.columns) {
    const std::string name = printable(column.column.name);
    const double share = ratio(column.rows, profile.valid_rows());
    coverage.push_back({name, share, fmt::format("{:.1f}%", 100 * share)});
    if (column.column.role != Role::kSparse) continue;
    const uint64_t distinct = profile.slots[column.column.index].keys.distinct();
    keys.push_back({name, std::log1p(distinct), with_commas(distinct)});
  }
  page.add_bars("Rows that have a value", coverage);
  page.add_bars("Distinct keys, on a logarithmic scale", keys);
}

}  // namespace

void report_profile(const DataProfile& profile, const Job& job, Report& report, Page& page) {
  TextTable table("<<>>><");
  table.add({"slot", "kind", "rows", "coverage", "errors", "values"});
  report.json["slots"] = Json::object();
  for (const ColumnProfile& column : profile.columns) {
    const Facts facts = facts_of(column, profile);
    report.json["slots"][column.column.name] = facts.json;
    table.add({printable(column.column.name), facts.json["kind"], with_commas(column.rows),
               fmt::format("{:.1f}%", 100 * ratio(column.rows, profile.valid_rows())), with_commas(column.errors),
               facts.text()});
  }
  report.text += table.str() + "\n\n";
  page.start_section("Slots");
  page.add_table(table);
  add_slot_bars(profile, page);
  report_memory(profile, job, report, page);
}

std::string describe_values(const ColumnProfile& column, const DataProfile& profile) {
  return facts_of(column, profile).text();
}

}  // namespace rectool
