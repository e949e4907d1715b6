#include "cli/output/time_report.h"

#include <nlohmann/json.hpp>

#include "core/base/text_table.h"

namespace rectool {

// The other workers wait for the slowest one, so its largest cost is the job's largest cost.
std::string advice_on_time(const TrainResult& result) {
  const TimeSpent& time = result.time;
  struct Cost {
    double seconds;
    const char* doing;
    const char* remedy;
  };
  const StageSeconds& stages = time.stages[time.slowest];
  const std::array<Cost, 6> costs{{
      {stages[Stage::kRead], "reading data",
       time.stages.size() > 1
           ? "put the files on a faster disk; if they are not plain text, set cluster.data_split to files"
           : "put the files on a faster disk, use zstd and not gzip, or add threads"},
      {stages.computing(), "in forward and backward passes",
       result.words ? "to go faster, add threads, or lower model.subsample, window or embedding_dim"
                    : "to go faster, add threads or workers, or narrow the network"},
      {stages.exchanging(), "pulling and pushing parameters",
       time.servers > 0 ? "raise train.batch_size, add servers, or try cluster.mode geo"
                        : "to go faster, raise train.batch_size or lower the embedding's dimension"},
      {stages[Stage::kWait], "waiting for other processes", "raise train.batch_size, or try cluster.mode async or geo"},
      {stages[Stage::kEvaluate], "evaluating", "use less validation data"},
      {stages[Stage::kSave], "saving checkpoints",
       "on a long run, use a faster disk or a longer train.checkpoint_every"},
  }};
  const Cost& largest = *std::ranges::max_element(costs, {}, &Cost::seconds);
  return fmt::format("{} spent {:.0f}% of its time {}; {}",
                     time.stages.size() > 1 ? fmt::format("worker {}, the slowest,", time.slowest) : "the run",
                     100 * largest.seconds / stages.total(), largest.doing,
                     time.oversubscribed ? "this machine has fewer cores than workers, so use fewer" : largest.remedy);
}

std::string describe_time(const TrainResult& result) {
  const TimeSpent& time = result.time;
  const StageSeconds& own = time.own();
  TextTable table("<>>>");
  table.add(
      {"stage", "seconds", "share", time.stages.size() > 1 ? fmt::format("slowest (worker {})", time.slowest) : ""});
  for (size_t stage = 0; stage < kStageNames.size(); ++stage) {
    if (time.servers == 0 && static_cast<Stage>(stage) == Stage::kWait) continue;
    table.add({std::string(kStageNames[stage]), fmt::format("{:.2f}", own.seconds[stage]),
               fmt::format("{:.0f}%", 100 * own.seconds[stage] / own.total()),
               time.stages.size() > 1 ? fmt::format("{:.2f}", time.stages[time.slowest].seconds[stage]) : ""});
  }
  std::string text = table.str();
  if (time.servers > 0) {
    const auto sent = static_cast<double>(time.traffic.sent);
    const auto received = static_cast<double>(time.traffic.received);
    text += fmt::format("\n  the workers sent {} and received {}: {} per step", format_bytes(sent),
                        format_bytes(received), format_bytes((sent + received) / static_cast<double>(time.steps)));
  }
  if (!time.kernels.empty()) {
    TextTable kernels("<>>");
    kernels.add({"kernel", "launches", "seconds"});
    for (const KernelTime& kernel : time.kernels)
      kernels.add({kernel.name, with_commas(kernel.launches), fmt::format("{:.4f}", kernel.seconds)});
    text += "\n" + kernels.str();
  }
  return text + "\n" + advice_on_time(result);
}

void write_time(const TrainResult& result, Json& json) {
  const TimeSpent& time = result.time;
  for (size_t stage = 0; stage < kStageNames.size(); ++stage)
    json["stages"][kStageNames[stage]] = time.own().seconds[stage];
  json["cpu_seconds"] = time.cpu_seconds;
  const ResourceUse& own = time.own_use;
  json["serial_share"] = own.seconds > 0 ? Json(own.serial_seconds / own.seconds) : Json();
  json["reader_seconds"] = own.reader_seconds;
  for (const KernelTime& kernel : time.kernels)
    json["kernels"].push_back({{"name", kernel.name}, {"launches", kernel.launches}, {"seconds", kernel.seconds}});
  json["advice"] = advice_on_time(result);
  if (time.servers == 0) return;
  json["cluster"] = {{"workers", time.stages.size()},
                     {"servers", time.servers},
                     {"mode", name_of(time.mode)},
                     {"slowest_worker", time.slowest},
                     {"bytes_sent", time.traffic.sent},
                     {"bytes_received", time.traffic.received},
                     {"bytes_per_step", (time.traffic.sent + time.traffic.received) / time.steps},
                     {"bytes_in_training", time.bytes_in_training}};
}

}  // namespace rectool
