#pragma once

#include "net/params/routing.h"
#include "net/params/server_parts.h"
#include "net/transport/client.h"

namespace rectool {

// Gives every server its part of a model. All workers call it.
void set_up_servers(Client& client, const ShardSetup& model);

// Parameters that are sharded over the servers. A worker holds the dense weights, and the rows of one batch. A pull or
// a push is one request to each server.
class RemoteStore final : public ParameterStore {
 public:
  RemoteStore(const ShardSetup& model, Client& client, Backend& backend);

  Parameters& pull(const KeySets& keys, Access access) override;
  void push(const Update& update) override;
  void drain() override;
  uint64_t drop_idle_rows(size_t table, uint64_t steps) override;
  void share_imported() override;
  PartServers* part_servers() override { return &parts_; }

  std::vector<float> export_dense() override;
  uint64_t row_count(size_t table) override;
  void export_rows(size_t table, const std::function<void(const RowBlock&)>& take) override;
  void import_dense(std::span<const float> planes, uint64_t step) override;
  void import_rows(size_t table, const RowBlock& rows) override;

 private:
  using Tickets = std::vector<Client::Ticket>;  // by server

  template <class Write>
  Tickets ask_all(MessageType type, const Write& write);
  void await_all(Tickets& tickets);
  void finish_push();
  Payload fetch_rows(size_t server, size_t table, uint64_t first, size_t count);

  Client& client_;
  RemoteParts parts_{client_};
  Backend& backend_;
  bool synchronous_;
  bool has_team_;  // whether its pushes are summed with those of others
  std::vector<float> dense_;
  std::vector<float> dense_gradient_;
  std::vector<uint64_t> dense_versions_;  // by server: weights that have not changed are not sent again
  Parameters parameters_;

  std::optional<Routing> routing_;  // of the last pull
  Tickets push_;
  Tickets apply_;
  uint64_t pushes_sent_ = 0;
};

}  // namespace rectool
