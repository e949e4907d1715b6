#include "cli/serve/prometheus.h"

namespace rectool {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string escaped;
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return fmt::format("{}=\"{}\"", name, is_utf8(escaped) ? escaped : "?");
}

class Exposition {
 public:
  void start(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("rectool_{}", name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }
  template <class Number>
  void add(Number value, const std::string& labels = "", std::string_view suffix = "") {
    text += fmt::format("{}{}{} {}\n", name_, suffix, labels.empty() ? "" : "{" + labels + "}", value);
  }

  std::string text;

 private:
  std::string name_;
};

// A share of nothing is undefined, and is left out.
void add_share(Exposition& out, const std::string& slot, uint64_t part, uint64_t whole) {
  if (whole > 0) out.add(static_cast<double>(part) / static_cast<double>(whole), label("slot", slot));
}

void add_unseen(Exposition& out, std::vector<SlotCounts::Slot> slots) {
  std::erase_if(slots, [](const SlotCounts::Slot& slot) { return !slot.is_sparse; });
  out.start("slot_values_total", "counter", "Values that the slot was given.");
  for (const SlotCounts::Slot& slot : slots) out.add(slot.values, label("slot", slot.name));
  out.start("slot_unseen_total", "counter", "Values that training never saw.");
  for (const SlotCounts::Slot& slot : slots) out.add(slot.unseen, label("slot", slot.name));
  out.start("slot_unseen_share", "gauge", "Their share, since the model was loaded.");
  for (const SlotCounts::Slot& slot : slots) add_share(out, slot.name, slot.unseen, slot.values);
}

void add_rows(Exposition& out, const SlotCounts::Totals& counts) {
  out.start("rows_total", "counter", "Rows that were scored.");
  out.add(counts.rows);
  out.start("bad_rows_total", "counter", "Rows that were refused.");
  out.add(counts.bad_rows);
  out.start("slot_missing_total", "counter", "Scored rows without a value for the slot.");
  for (const SlotCounts::Slot& slot : counts.slots) out.add(slot.missing, label("slot", slot.name));
  out.start("slot_missing_share", "gauge", "Their share, since the model was loaded.");
  for (const SlotCounts::Slot& slot : counts.slots) add_share(out, slot.name, slot.missing, counts.rows);
  add_unseen(out, counts.slots);
}

void add_lists(Exposition& out, const ListService& service) {
  const ListService::Counts counts = service.counts();
  out.start("lists_total", "counter", "Lists that were made.");
  out.add(counts.lists - counts.fallbacks, label("source", "model"));
  out.add(counts.fallbacks, label("source", "recent"));
  std::vector<SlotCounts::Slot> slots;
  for (const Side side : kSides)
    slots.push_back(
        {service.schema().id_column(side), true, 0, counts.ids.at(id_slot(side)), counts.unseen.at(id_slot(side))});
  add_unseen(out, slots);
}

}  // namespace

void ServerMetrics::add(std::string_view route, unsigned status, double seconds) {
  Route& counts = routes_[std::string(route)];
  ++counts.by_status[status];
  ++counts.count;
  counts.seconds += seconds;
  for (size_t i = 0; i < kBounds.size(); ++i) counts.within.at(i) += seconds <= kBounds.at(i) ? 1 : 0;
}

std::string ServerMetrics::text(const RunWatcher::Status& status) const {
  Exposition out;
  out.start("requests_total", "counter", "Answers, by route and status.");
  for (const auto& [route, counts] : routes_) {
    for (const auto& [code, count] : counts.by_status)
      out.add(count, label("route", route) + "," + label("status", std::to_string(code)));
  }
  out.start("request_seconds", "histogram", "The time from a request's first byte until its answer is ready.");
  for (const auto& [route, counts] : routes_) {
    const std::string own = label("route", route);
    for (size_t i = 0; i < kBounds.size(); ++i)
      out.add(counts.within.at(i), own + "," + label("le", fmt::to_string(kBounds.at(i))), "_bucket");
    out.add(counts.count, own + "," + label("le", "+Inf"), "_bucket");
    out.add(counts.seconds, own, "_sum");
    out.add(counts.count, own, "_count");
  }
  out.start("model_info", "gauge", "The model that is served.");
  out.add(1, label("checkpoint", status.model->checkpoint()));
  out.start("reloads_total", "counter", "Models that have replaced the first.");
  out.add(status.reloads);
  out.start("reload_failing", "gauge", "1 while the directory has a run that cannot be served.");
  out.add(status.problem.empty() ? 0 : 1);
  status.model->retrieves() ? add_lists(out, status.model->lists()) : add_rows(out, status.model->rows().counts());
  return std::move(out.text);
}

}  // namespace rectool
