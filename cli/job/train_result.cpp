#include "cli/job/train_result.h"

#include "core/base/machine.h"

namespace rectool {
namespace {

// A held-out row is found to be bad only when it is validated.
uint64_t bad_held_out_rows(const TrainState& state) {
  return state.latest ? std::min(std::max(state.current.held_out, state.previous.held_out), state.latest->skipped) : 0;
}

}  // namespace

TimeSpent TimeSpent::gather(const Trainer& trainer, uint64_t steps, Cluster& cluster, const RunContext& context) {
  struct Worker {
    StageSeconds stages;
    Traffic traffic;
    ResourceUse use;
  };
  Collective& group = cluster.group();
  const Placement& placement = cluster.placement();
  TimeSpent time{
      .rank = group.rank(),
      .mode = context.cluster.mode,
      .servers = cluster.client() != nullptr ? cluster.client()->servers() : 0,
      .steps = std::max<uint64_t>(steps, 1),
      .oversubscribed = placement.kind == Placement::Kind::kParent && placement.on_this_host > usable_cores(),
      .own_use = trainer.resource_use(),
      .kernels = context.backend.kernel_times()};
  for (const Worker& worker : group.gather_values(Worker{trainer.stages(), group.traffic(), trainer.resource_use()})) {
    time.stages.push_back(worker.stages);
    time.traffic.sent += worker.traffic.sent;
    time.traffic.received += worker.traffic.received;
    time.cpu_seconds += worker.use.cpu_seconds;
    time.bytes_in_training += worker.use.bytes_moved;
  }
  time.slowest = std::ranges::max_element(time.stages, {}, &StageSeconds::own_work) - time.stages.begin();
  return time;
}

MetricValues TrainResult::metrics() const {
  return state.validation_of(state.result_step()).value_or(Validation()).metrics;
}

uint64_t TrainResult::rows_skipped() const {
  return std::max(state.current.skipped, state.previous.skipped) + bad_held_out_rows(state);
}

uint64_t TrainResult::rows_held_out() const {
  return std::max(state.current.held_out, state.previous.held_out) - bad_held_out_rows(state);
}

std::optional<uint64_t> TrainResult::kept_epoch() const {
  return state.stop_reason == StopReason::kEarlyStopping ? std::optional(state.best->epoch) : std::nullopt;
}

}  // namespace rectool
