#include "eval/run_profile.h"

#include <nlohmann/json.hpp>

#include "core/train/table_upkeep.h"

namespace rectool {

std::optional<RunProfile> RunProfile::load(const RunDirectory& run) {
  constexpr uint64_t kMaxProfileBytes = uint64_t{256} << 20;
  if (!std::filesystem::exists(run.profile_file())) return std::nullopt;
  const std::string text = read_file(run.profile_file(), kMaxProfileBytes);
  try {
    const Json json = parse_json(text);
    return RunProfile{json.at("complete"), json.get<DataSummary>(), json.at("new_key_shares")};
  } catch (const std::exception& error) {
    throw IoError("{} is damaged: {}\n  delete it; only `check-data --run` needs it", shown(run.profile_file()),
                  printable(error.what()));
  }
}

Profiler::Profiler(const Engine& engine, const Dataset& data, const RunDirectory& run, bool resumed)
    : engine_(engine), schema_(data.schema), run_(run) {
  const std::optional<RunProfile> found = resumed && engine.group.leads() ? RunProfile::load(run) : std::nullopt;
  if (found) earlier_ = found->data;
  if (engine.group.gather_values(found && found->complete ? 1 : 0).front() == 0) summarizer_.emplace(data);
}

void Profiler::after_step(const StepResult& step) {
  if (summarizer_ && (*step.batch)->rows > 0) summarizer_->add(*step.batch, 0, (*step.batch)->rows);
}

void Profiler::save(const TrainState& state, bool complete) {
  if (!summarizer_) return;
  const Collective::Parts parts = engine_.group.gather(to_text(summarizer_->summary(), -1), Collective::To::kFirst);
  summarizer_.reset();
  if (!engine_.group.leads()) return;
  DataSummary data = earlier_;
  for (const std::string& part : parts) data.merge(parse_json(part).get<DataSummary>());

  std::vector<double> values(schema_.tables.size());
  for (const SparseSlot& slot : schema_.sparse) values[slot.table] += data.find(slot.name, kValuesPerRow).sum;
  const std::vector<TableGrowth> growth = growth_of(state, engine_.store);
  Json json = data;
  json["complete"] = complete;
  Json& shares = json["new_key_shares"] = Json::object();
  for (size_t table = 0; table < values.size(); ++table) {
    const auto added = static_cast<double>(growth[table].added);
    shares[schema_.tables[table]] = added < values[table] ? added / values[table] : 1;
  }
  write_file(run_.profile_file(), to_text(json, -1));
}

}  // namespace rectool
