#pragma once

#include "core/params/local_store.h"
#include "net/params/routing.h"
#include "net/transport/client.h"

namespace rectool {

// A whole replica of the model that trains on its own. Every `geo_step` batches the workers send what they have changed
// to the servers, which merge it by key, and all replicas become the same again. Optimizer state stays each worker's
// own, and a checkpoint is rank 0's replica.
class GeoStore final : public LocalStore {
 public:
  GeoStore(const ShardSetup& model, size_t geo_step, Client& client, Backend& backend, ThreadPool& pool);

  Parameters& pull(const KeySets& keys, Access access) override;
  void push(const Update& update) override;
  void drain() override;
  uint64_t drop_idle_rows(size_t table, uint64_t steps) override;
  void share_imported() override;

 private:
  // Lists, for each table, the numbers in `rows_before_` of the rows of one message.
  using MessageRows = std::vector<std::vector<uint32_t>>;

  void start_period();
  void remember(size_t table, std::span<const Key> keys, ConstMatrix rows);
  void exchange();
  std::string extract_delta(const MessageRows& part, DenseRange range, uint64_t step);
  void add_merged(ByteReader reader, DenseRange range, uint64_t step);

  Client& client_;
  size_t geo_step_;
  size_t batches_ = 0;  // in this period
  bool trained_ = false;
  // The batches of all workers up to the last exchange of any rows. Those are stamped with it, so replicas age alike.
  uint64_t job_step_ = 0;
  // The weights at the start of the period: all the dense ones, and the rows touched since.
  std::vector<float> dense_before_;
  std::vector<Table> rows_before_;
  std::vector<float*> found_;
  std::vector<float> change_;
};

}  // namespace rectool
