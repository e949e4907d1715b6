#include "net/params/replica_sums.h"

#include "net/params/model_messages.h"

namespace rectool {

std::string ReplicaSums::add(std::span<ByteReader> changes) {
  ByteWriter reply;
  reply.reserve(changes.front().left());
  std::vector<const std::vector<float>*> named;
  for (ByteReader& change : changes) {
    const bool replaces = change.get_up_to(true);
    while (!change.done()) {
      std::vector<float>& run = runs_[change.get<uint64_t>()];
      if (replaces) {
        run = change.get_array<std::vector<float>>();
      } else {
        change.expect_length(run.size());
        add_floats(change, run);
      }
      if (&change == &changes.front()) named.push_back(&run);
    }
  }
  for (const std::vector<float>* run : named) reply.append(std::span(*run));
  return reply.take();
}

}  // namespace rectool
