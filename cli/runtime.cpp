#include "cli/runtime.h"

#include <csignal>
#include <cstdlib>

#include "core/base/machine.h"
#include "core/params/local_store.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/reference/reference_backend.h"

namespace rectool {
namespace {

// A signal handler can reach nothing but a global.
std::atomic<int> stop_signal = 0;

Names supported_instruction_sets() {
  Names names;
  for (const InstructionSet& set : instruction_sets()) {
    if (set.supported) names.emplace_back(set.name);
  }
  return names;
}

std::unique_ptr<Backend> make_backend(ThreadPool& pool) {
  const Names supported = supported_instruction_sets();
  const char* forced = std::getenv("RECTOOL_ISA");  // NOLINT(concurrency-mt-unsafe): nothing sets the environment
  const std::string name = forced != nullptr && *forced != '\0' ? forced : supported.front();
  if (name == "reference") return std::make_unique<ReferenceBackend>();
  if (std::ranges::count(supported, name) == 0) {
    throw ConfigError("RECTOOL_ISA: this machine cannot run {}\n  unset it, or choose reference, {}", quote(name),
                      list_names(supported));
  }
  const std::vector<InstructionSet> sets = instruction_sets();
  return make_cpu_backend(pool, sets[*find_named(sets, name)]);
}

}  // namespace

size_t thread_count(const Job& job) { return job.train.threads.value_or(usable_cores()); }

Runtime::Runtime(const Job& job, Access access, Log& log)
    : pool_(thread_count(job)),
      backend_(make_backend(pool_)),
      store_(std::make_unique<LocalStore>(job.model.graph->layout,
                                          access == Access::kTrain ? job.train.optimizers : Optimizers(),
                                          job.train.seed, *backend_, pool_)),
      model_(job.model.graph, *backend_, job.train.batch_size),
      engine_{model_, *store_, pool_, log, job.train.batch_size, stop_signal} {}

std::string Runtime::describe() const {
  return fmt::format("{}, {}", count_of(pool_.size(), "thread"), backend_->name());
}

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { stop_signal = signal; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

std::string describe_build() {
  return fmt::format(
      "rectool {}\n  instruction sets: {} (this machine: {})\n  devices: cpu\n  compression: gzip, zstd\n  checkpoint "
      "format: {}\n",
      RECTOOL_VERSION, list_names(names_of(instruction_sets())), supported_instruction_sets().front(),
      kCheckpointFormat);
}

}  // namespace rectool
