#pragma once

#include "core/params/local_store.h"
#include "net/client.h"
#include "net/model_messages.h"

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
  void share_imported() override;

 private:
  void start_period();
  void exchange();
  KeySets rewind_rows(BatchRows& changes);
  void add_merged(ByteReader reader, DenseRange range);

  Client& client_;
  size_t geo_step_;
  size_t batches_ = 0;  // in this period
  bool trained_ = false;
  // The weights at the start of the period: all the dense ones, and the rows touched since.
  std::vector<float> dense_before_;
  std::vector<Table> rows_before_;
  std::vector<float*> found_;
};

}  // namespace rectool
