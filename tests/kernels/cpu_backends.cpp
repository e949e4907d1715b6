#include "kernels/cpu/cpu_backend.h"
#include "tests/support/backends.h"

namespace rectool::test {

std::optional<std::string> reason_to_skip() { return std::nullopt; }

void for_each_backend(const std::function<void(Backend&, Backend&)>& test) {
  ThreadPool one(1);
  ThreadPool three(3);
  for (const InstructionSet& isa : instruction_sets()) {
    if (isa.supported) test(*make_cpu_backend(one, isa), *make_cpu_backend(three, isa));
  }
}

}  // namespace rectool::test
