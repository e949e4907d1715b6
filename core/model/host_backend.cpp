#include "core/model/host_backend.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/machine.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/reference/reference_backend.h"

namespace rectool {

Names supported_instruction_sets() {
  Names names;
  for (const InstructionSet& set : instruction_sets()) {
    if (set.supported) names.emplace_back(set.name);
  }
  return names;
}

std::unique_ptr<Backend> make_backend(ThreadPool& pool) {
  const Names supported = supported_instruction_sets();
  const std::string name = environment("RECTOOL_ISA").value_or(supported.front());
  if (name == "reference") return std::make_unique<ReferenceBackend>();
  if (std::ranges::count(supported, name) == 0) {
    throw ConfigError("RECTOOL_ISA: this machine cannot run {}\n  unset it, or choose reference, {}", quote(name),
                      list_names(supported));
  }
  const std::vector<InstructionSet> sets = instruction_sets();
  return make_cpu_backend(pool, sets[*find_named(sets, name)]);
}

}  // namespace rectool
