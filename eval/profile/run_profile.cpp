#include "eval/profile/run_profile.h"

#include <nlohmann/json.hpp>

#include "core/base/atomic_file.h"
#include "core/train/expiry.h"

namespace rectool {
namespace {

constexpr size_t kBatchesPerJob = 4;

}  // namespace

std::optional<RunProfile> RunProfile::load(const RunDirectory& run) {
  constexpr uint64_t kMaxProfileBytes = uint64_t{256} << 20;
  if (!std::filesystem::exists(run.profile_file())) return std::nullopt;
  const std::string text = read_file(run.profile_file(), kMaxProfileBytes);
  try {
    const Json json = parse_json(text);
    return RunProfile{json.at("complete"), json.get<SampledStatistics>(), json.at("new_key_shares")};
  } catch (const std::exception& error) {
    throw IoError("{} is damaged: {}\n  delete it; only `check-data --run` needs it", shown(run.profile_file()),
                  printable(error.what()));
  }
}

RunProfiler::RunProfiler(const RunContext& context, const Admission& admission, const RunDirectory& run, bool resumed)
    : context_(context), admission_(admission), run_(run) {
  const std::optional<RunProfile> found = resumed && context.group.is_leader() ? RunProfile::load(run) : std::nullopt;
  if (found) earlier_ = found->data;
  if (context.group.gather_values(found && found->complete ? 1 : 0).front() == 0)
    sampler_ = std::make_shared<StatisticsSampler>(*admission.data, nullptr, context.group.size());
}

void RunProfiler::after_step(const StepResult& step, const TrainState& /*state*/) {
  if (!sampler_ || (*step.batch)->rows == 0) return;
  waiting_.push_back(*step.batch);
  if (waiting_.size() == kBatchesPerJob) sample_waiting_batches();
}

void RunProfiler::sample_waiting_batches() {
  if (job_.valid()) context_.pool.await(std::move(job_));
  // The batches go with the call, not with the future.
  job_ = context_.pool.submit([sampler = sampler_, batches = std::exchange(waiting_, {})]() mutable {
    for (const Batch& batch : std::exchange(batches, {})) sampler->add(batch, 0, batch->rows);
  });
}

void RunProfiler::save(const TrainState& state, bool complete) {
  if (!sampler_) return;
  sample_waiting_batches();
  context_.pool.await(std::move(job_));
  const Schema& schema = admission_.data->schema;
  const Collective::Parts parts = context_.group.gather(to_text(sampler_->summary(), -1), Collective::To::kFirst);
  sampler_.reset();
  if (!context_.group.is_leader()) return;
  SampledStatistics data = earlier_;
  for (const std::string& part : parts) data.merge(parse_json(part).get<SampledStatistics>());

  std::vector<double> values(schema.tables.size());
  for (const SparseSlot& slot : schema.sparse) values[slot.table] += data.find(slot.name, kValuesPerRow).sum;
  const std::vector<TableGrowth> growth = growth_of(state, context_.store);
  Json json = data;
  json["complete"] = complete;
  Json& shares = json["new_key_shares"] = Json::object();
  for (size_t table = 0; table < values.size(); ++table) {
    const auto added = static_cast<double>(growth[table].added) + admission_.rare_shares[table] * values[table];
    shares[schema.tables[table]] = added < values[table] ? added / values[table] : 1;
  }
  write_file(run_.profile_file(), to_text(json, -1));
}

}  // namespace rectool
