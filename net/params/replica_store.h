#pragma once

#include <vector>

#include "core/params/local_store.h"
#include "net/params/model_messages.h"
#include "net/transport/client.h"

namespace rectool {

// word2vec's two tables on a cluster. Each worker trains a whole replica in place, and the servers add up the changes.
// A row is exchanged when it has moved enough, so common rows travel after every step and rare ones once an epoch (Ji
// et al. 2016). All workers know how often each row is used, so no keys are sent. A checkpoint is rank 0's replica.
class ReplicaStore final : public LocalStore {
 public:
  // With a `geo_step`, the workers exchange together, after that many steps. With 0, none waits for another.
  ReplicaStore(const ShardSetup& model, size_t geo_step, Client& client, Backend& backend, ThreadPool& pool);

  void create_rows(const KeySets& keys, const RowFrequencies& frequencies) override;
  void commit_rows(double summed_rate) override;
  void drain() override;
  void share_imported() override;

 private:
  // Consecutive rows of one table that are about equally common. They travel together, and always to the same server.
  struct RowRun {
    size_t table = 0;
    size_t first = 0;
    size_t count = 0;
    double frequency = 0;
    double movement = 0;  // since its last exchange
  };
  struct Replica {
    std::vector<float*> rows;
    std::vector<float> exchanged;  // the rows as the servers last gave them
    std::vector<float*> typical;   // a sample of the rows, each drawn by its frequency
    std::vector<float> direction;  // of that sample's mean
  };
  // The runs of one request.
  struct Message {
    size_t server = 0;
    std::vector<size_t> runs;
    size_t bytes = 0;
  };
  enum class Sending { kChanges, kWholeRows };

  size_t width() const { return layout().tables.front().width(); }
  void cut_into_runs(size_t table, std::span<const double> frequencies);
  double choose_least_movement() const;
  std::vector<Message> plan_messages(double least_movement) const;
  void exchange(double least_movement, MessageType type, Sending sending);
  std::string encode_runs(const Message& message, Sending sending) const;
  void take_sums(const Message& message, ByteReader reader);

  Client& client_;
  ThreadPool& pool_;
  size_t geo_step_;
  size_t steps_ = 0;  // since the last exchange
  std::vector<Replica> replicas_;
  std::vector<RowRun> runs_;
};

}  // namespace rectool
