#include "cli/output/time_report.h"

#include <nlohmann/json.hpp>

#include "core/base/machine.h"
#include "core/base/text_table.h"

namespace rectool {

StageReport::StageReport(const Trainer& trainer, uint64_t steps, Cluster& cluster, const RunContext& context,
                         bool word2vec)
    : workers_(context.group.gather_values(Worker{trainer.stages(), context.group.traffic(), trainer.resource_use()})),
      rank_(context.group.rank()),
      slowest_(std::ranges::max_element(workers_, {}, [](const Worker& worker) { return worker.stages.own_work(); }) -
               workers_.begin()),
      servers_(cluster.client() != nullptr ? cluster.client()->servers() : 0),
      steps_(std::max<uint64_t>(steps, 1)),
      oversubscribed_(cluster.placement().on_this_host > usable_cores() &&
                      cluster.placement().kind == Placement::Kind::kParent),
      word2vec_(word2vec),
      kernels_(context.backend.kernel_times()) {
  for (const Worker& worker : workers_) {
    traffic_ = {traffic_.sent + worker.traffic.sent, traffic_.received + worker.traffic.received};
    resource_use_ = {resource_use_.cpu_seconds + worker.resource_use.cpu_seconds,
                     resource_use_.bytes_moved + worker.resource_use.bytes_moved};
  }
}

// The others' waiting is the slowest worker's doing, so its largest cost is the job's.
std::string StageReport::advice() const {
  struct Cost {
    double seconds;
    const char* doing;
    const char* remedy;
  };
  const StageSeconds& stages = workers_[slowest_].stages;
  const std::array<Cost, 6> costs{{
      {stages[Stage::kRead], "reading data",
       workers_.size() > 1
           ? "put the files on a faster disk, or set cluster.data_split to files so that no worker reads them all"
           : "put the files on a faster disk, use zstd and not gzip, or add threads"},
      {stages.computing(), "in forward and backward passes",
       word2vec_ ? "to go faster, add threads, or lower model.subsample, window or embedding_dim"
                 : "to go faster, add threads or workers, or narrow the network"},
      {stages.exchanging(), "pulling and pushing parameters",
       servers_ > 0 ? "raise train.batch_size, add servers, or try cluster.mode geo"
                    : "to go faster, raise train.batch_size or lower the embedding's dimension"},
      {stages[Stage::kWait], "waiting for other processes", "raise train.batch_size, or try cluster.mode async or geo"},
      {stages[Stage::kEvaluate], "evaluating", "use less validation data"},
      {stages[Stage::kSave], "saving checkpoints",
       "on a long run, use a faster disk or a longer train.checkpoint_every"},
  }};
  const Cost& largest = *std::ranges::max_element(costs, {}, &Cost::seconds);
  return fmt::format("{} spent {:.0f}% of its time {}; {}",
                     workers_.size() > 1 ? fmt::format("worker {}, the slowest,", slowest_) : "the run",
                     100 * largest.seconds / stages.total(), largest.doing,
                     oversubscribed_ ? "this machine has fewer cores than workers, so use fewer" : largest.remedy);
}

std::string StageReport::describe() const {
  const StageSeconds& own = workers_[rank_].stages;
  TextTable table("<>>>");
  table.add({"stage", "seconds", "share", workers_.size() > 1 ? fmt::format("slowest (worker {})", slowest_) : ""});
  for (size_t stage = 0; stage < kStageNames.size(); ++stage) {
    if (servers_ == 0 && static_cast<Stage>(stage) == Stage::kWait) continue;
    table.add({std::string(kStageNames[stage]), fmt::format("{:.2f}", own.seconds[stage]),
               fmt::format("{:.0f}%", 100 * own.seconds[stage] / own.total()),
               workers_.size() > 1 ? fmt::format("{:.2f}", workers_[slowest_].stages.seconds[stage]) : ""});
  }
  std::string text = table.str();
  if (servers_ > 0) {
    const auto sent = static_cast<double>(traffic_.sent);
    const auto received = static_cast<double>(traffic_.received);
    text += fmt::format("\n  the workers sent {} and received {}: {} a step", format_bytes(sent),
                        format_bytes(received), format_bytes((sent + received) / static_cast<double>(steps_)));
  }
  if (!kernels_.empty()) {
    TextTable kernels("<>>");
    kernels.add({"kernel", "launches", "seconds"});
    for (const KernelTime& kernel : kernels_)
      kernels.add({kernel.name, with_commas(kernel.launches), fmt::format("{:.4f}", kernel.seconds)});
    text += "\n" + kernels.str();
  }
  return text + "\n" + advice();
}

void StageReport::write(Json& result) const {
  for (size_t stage = 0; stage < kStageNames.size(); ++stage)
    result["stages"][kStageNames[stage]] = workers_[rank_].stages.seconds[stage];
  result["cpu_seconds"] = resource_use_.cpu_seconds;
  const ResourceUse& own = workers_[rank_].resource_use;
  result["serial_share"] = own.seconds > 0 ? Json(own.serial_seconds / own.seconds) : Json();
  result["reader_seconds"] = own.reader_seconds;
  for (const KernelTime& kernel : kernels_)
    result["kernels"].push_back({{"name", kernel.name}, {"launches", kernel.launches}, {"seconds", kernel.seconds}});
  result["advice"] = advice();
  if (servers_ == 0) return;
  result["cluster"] = {{"workers", workers_.size()},
                       {"servers", servers_},
                       {"slowest_worker", slowest_},
                       {"bytes_sent", traffic_.sent},
                       {"bytes_received", traffic_.received},
                       {"bytes_per_step", (traffic_.sent + traffic_.received) / steps_},
                       {"bytes_in_training", resource_use_.bytes_moved}};
}

}  // namespace rectool
