#include "net/params/server.h"

#include "core/train/cluster_config.h"
#include "net/params/geo_merge.h"
#include "net/params/replica_sums.h"
#include "net/params/server_parts.h"

namespace rectool {
namespace {

// Requests that are answered together, one from each worker of a team.
class Barrier {
 public:
  Barrier(size_t team, size_t workers, size_t teams) {
    for (size_t worker = 0; worker < workers; ++worker) {
      if (team_of(worker, workers, teams) == team) queues_[worker];
    }
  }

  // The requests by rank, if this was the last.
  std::vector<Request> arrive(Request request) {
    std::deque<Request>& own = queues_.at(request.worker);
    present_ += own.empty() ? 1 : 0;
    own.push_back(std::move(request));
    if (present_ < queues_.size()) return {};
    std::vector<Request> all;
    for (auto& [worker, queue] : queues_) {
      all.push_back(std::move(queue.front()));
      queue.pop_front();
      present_ -= queue.empty() ? 1 : 0;
    }
    return all;
  }

  std::vector<size_t> missing() const {
    std::vector<size_t> workers;
    if (present_ == 0) return workers;
    for (const auto& [worker, queue] : queues_) {
      if (queue.empty()) workers.push_back(worker);
    }
    return workers;
  }

 private:
  std::map<size_t, std::deque<Request>> queues_;  // by worker
  size_t present_ = 0;
};

class Server {
 public:
  Server(Listener& listener, std::span<const Path> checkpoint_roots, Backend& backend, ThreadPool& pool)
      : listener_(listener), checkpoint_roots_(checkpoint_roots), backend_(backend), pool_(pool) {}

  void handle(Request request) {
    const MessageType type = request.type;
    pushes_applied_.resize(listener_.workers());
    const std::vector<Request> requests = wait_for_team(std::move(request));
    std::vector<size_t> awaited;
    for (auto barrier = barriers_.begin(); barrier != barriers_.end() && awaited.empty(); ++barrier)
      awaited = barrier->second.missing();
    listener_.set_awaited(std::move(awaited));
    if (requests.empty()) return;

    try {
      if (type == MessageType::kGather) return gather(requests);
      const Payload reply = answer(requests);
      for (const Request& each : requests) listener_.reply(each, reply);
    } catch (const Error& error) {
      for (const Request& each : requests) listener_.refuse(each, error);
    } catch (const std::bad_alloc&) {
      for (const Request& each : requests) listener_.refuse(each, ClusterError("out of memory\n  use more servers"));
    }
  }

 private:
  // Gives the requests that can now be answered.
  std::vector<Request> wait_for_team(Request request) {
    const MessageType type = request.type;
    const bool needs_all =
        type == MessageType::kGather || type == MessageType::kExchange || type == MessageType::kAddTogether;
    if (!needs_all && (type != MessageType::kPush || !setup_)) return {std::move(request)};
    const size_t workers = pushes_applied_.size();
    const size_t teams = needs_all ? 1 : setup_->teams;
    const size_t team = team_of(request.worker, workers, teams);
    return barriers_.try_emplace({type, team}, team, workers, teams).first->second.arrive(std::move(request));
  }

  void gather(const std::vector<Request>& requests) {
    ByteWriter parts;
    parts.put<uint64_t>(requests.size());
    Collective::To receivers = Collective::To::kAll;
    for (const Request& request : requests) {
      ByteReader reader = request.payload.reader();
      receivers = reader.get_up_to(Collective::To::kFirst);
      parts.put_array(reader.get_text());
    }
    const Payload all = parts.take();
    const Payload none = ByteWriter().put<uint64_t>(0).take();
    for (const Request& request : requests)
      listener_.reply(request, receivers == Collective::To::kAll || request.worker == 0 ? all : none);
  }

  std::string answer(const std::vector<Request>& requests) {
    const Request& request = requests.front();
    ByteReader reader = request.payload.reader();
    switch (request.type) {
      case MessageType::kSetup: return set_up(request.payload);
      case MessageType::kPull: return pull(reader);
      case MessageType::kPush: return push(requests);
      case MessageType::kApply: return apply(reader.get<double>());
      case MessageType::kExchange: return exchange(requests);
      case MessageType::kAddTogether:
      case MessageType::kAddAlone: return add_to_replica(requests);
      case MessageType::kAudit: return ByteWriter().put(pushes_applied_[request.worker]).take();
      case MessageType::kExportDense: return export_dense();
      case MessageType::kExportRows: return export_rows(reader);
      case MessageType::kImportDense: return import_dense(reader);
      case MessageType::kImportRows: return import_rows(reader);
      case MessageType::kWritePart: return write_own_part(reader, checkpoint_roots_, setup(), shard());
      case MessageType::kLoadParts: return load_own_parts(reader, checkpoint_roots_, setup(), shard());
      case MessageType::kDropRows: return drop_rows(reader);
      case MessageType::kDropVelocities: return drop_velocities(reader);
      default:
        throw ClusterError("malformed message: there is no request of type {}", static_cast<uint32_t>(request.type));
    }
  }

  const ShardSetup& setup() const {
    if (!setup_) throw ClusterError("this server has not been given a model");
    return *setup_;
  }

  // Made on first use, since a server that only merges geo changes holds no parameters.
  Shard& shard() {
    if (!shard_) shard_.emplace(setup().layout, setup().optimizers, setup().seed, setup().range(), backend_, pool_);
    return *shard_;
  }

  size_t get_table(ByteReader& reader) const {
    const auto table = reader.get<uint64_t>();
    if (table >= setup().layout.tables.size()) throw ClusterError("malformed message: there is no table {}", table);
    return table;
  }

  std::string set_up(const Payload& payload) {
    if (setup_) throw ClusterError("this server already has a model");
    setup_ = decode_setup(payload);
    return {};
  }

  std::string pull(ByteReader& reader) {
    const Access access = reader.get_up_to(Access::kRead);
    // A gradient is worth more if it is taken where the weights will be when it arrives (Kosson et al. 2021).
    const uint64_t lead = access == Access::kTrain ? setup().teams - 1 : 0;
    const uint64_t version = 2 * dense_version_ + (lead > 0 ? 1 : 0);
    const bool stale = reader.get<uint64_t>() != version;
    const KeySets keys = get_keys(reader, setup().layout);
    reader.finish();
    std::vector<uint64_t> unseen;
    pulled_.reshape(setup().layout, keys);
    shard().pull(keys, access, pulled_, unseen, lead);

    const std::span<const float> dense = stale ? shard().read_dense(lead) : std::span<const float>();
    ByteWriter writer;
    writer.reserve(dense.size_bytes() + pulled_.all_weights().size_bytes() + (keys.size() + 4) * sizeof(uint64_t));
    return writer.put(version).put_array(dense).put_array(unseen).append(pulled_.all_weights()).take();
  }

  // A synchronous step that is clipped waits for the norm of the whole gradient, which only the workers can add up.
  std::string push(const std::vector<Request>& requests) {
    std::vector<ByteReader> changes;
    update_ = {};
    double squares = 0;
    for (const Request& request : requests) {
      ByteReader& reader = changes.emplace_back(request.payload.reader());
      update_.rate_factor = reader.get<double>();
      update_.weight += reader.get<double>();
      squares += reader.get<double>();
    }
    pushers_.clear();
    sum_.set(changes, setup().layout, setup().range());
    for (const Request& request : requests) pushers_.push_back(request.worker);
    if (setup().teams > 1 || !setup().optimizers.clip_norm) return apply(squares);
    return ByteWriter()
        .put(gradient_squares(backend_, setup().layout, setup().range(), sum_.dense.data(), sum_.rows))
        .take();
  }

  // Each worker sends the norm, and the first to do so sets the step off.
  std::string apply(double squares) {
    if (!pushers_.empty() && update_.weight > 0) {
      shard().select(sum_.keys, sum_.rows);
      shard().apply(update_, sum_.dense.data(), sum_.rows, squares);
      ++dense_version_;
    }
    for (const size_t worker : std::exchange(pushers_, {})) ++pushes_applied_[worker];
    return {};
  }

  // Merges the changes that geo workers have made to their replicas.
  std::string exchange(const std::vector<Request>& requests) {
    std::vector<ByteReader> changes;
    uint32_t trained = 0;
    uint64_t step = 0;
    for (const Request& request : requests) {
      trained += changes.emplace_back(request.payload.reader()).get_up_to(1U);
      step = std::max(step, changes.back().get<uint64_t>());
    }
    pushers_.clear();
    sum_.set(changes, setup().layout, setup().range());

    if (!geo_) geo_.emplace(setup().layout, setup().range());
    geo_->merge(sum_, trained, step);
    ByteWriter writer;
    put_keys(writer.put_array(sum_.dense), sum_.keys);
    return writer.append(std::span(sum_.rows.all_gradients().data, sum_.rows.all_gradients().cols)).take();
  }

  std::string add_to_replica(const std::vector<Request>& requests) {
    std::vector<ByteReader> changes;
    for (const Request& request : requests) changes.push_back(request.payload.reader());
    return replica_.add(changes);
  }

  std::string export_dense() {
    const Matrix dense = shard().dense();
    ByteWriter writer;
    for (size_t plane = 0; plane < dense.rows; ++plane) writer.put_array(std::span(dense.row(plane), dense.cols));
    return writer.take();
  }

  std::string import_dense(ByteReader& reader) {
    const Matrix dense = shard().dense();
    shard().set_step(reader.get<uint64_t>());
    for (size_t plane = 0; plane < dense.rows; ++plane) reader.get_into(std::span(dense.row(plane), dense.cols));
    ++dense_version_;
    return {};
  }

  // The table's size, and `count` of its rows from the `first` in order of key.
  std::string export_rows(ByteReader& reader) {
    const size_t index = get_table(reader);
    const Table& table = shard().table(index);
    const size_t first = reader.get_up_to(table.size());
    const size_t count = std::min(reader.get_up_to(rows_per_block(table.row_floats())), table.size() - first);
    if (count > 0 && (sorted_table_ != index || order_.size() != table.size())) {
      order_ = table.sorted();
      sorted_table_ = index;
    }
    const RowBlock block = count > 0 ? shard().copy_rows(index, std::span(order_).subspan(first, count)) : RowBlock();
    ByteWriter writer;
    put_rows(writer.put<uint64_t>(table.size()), block);
    return writer.take();
  }

  std::string import_rows(ByteReader& reader) {
    const size_t table = get_table(reader);
    shard().import_rows(table, get_rows(reader, shard().table(table).row_floats()));
    return {};
  }

  std::string drop_rows(ByteReader& reader) {
    Table& table = shard().table(get_table(reader));
    order_.clear();
    return ByteWriter().put<uint64_t>(table.drop_idle(shard().step(), reader.get<uint64_t>())).take();
  }

  std::string drop_velocities(ByteReader& reader) {
    const size_t table = get_table(reader);
    const auto now = reader.get<uint64_t>();
    if (geo_) geo_->drop_idle(table, now, reader.get<uint64_t>());
    return {};
  }

  Listener& listener_;
  std::span<const Path> checkpoint_roots_;
  Backend& backend_;
  ThreadPool& pool_;
  std::map<std::pair<MessageType, size_t>, Barrier> barriers_;  // by type and team
  std::optional<ShardSetup> setup_;
  std::optional<Shard> shard_;
  std::optional<GeoMerge> geo_;
  ReplicaSums replica_;
  uint64_t dense_version_ = 1;
  BatchRows pulled_;

  // The step that is summed and not yet applied.
  ChangeSum sum_;
  Update update_;
  std::vector<size_t> pushers_;
  std::vector<uint64_t> pushes_applied_;  // by worker

  size_t sorted_table_ = 0;
  std::vector<uint32_t> order_;
};

}  // namespace

void serve(Listener& listener, std::span<const Path> checkpoint_roots, Backend& backend, ThreadPool& pool) {
  Server server(listener, checkpoint_roots, backend, pool);
  while (std::optional<Request> request = listener.next()) server.handle(std::move(*request));
}

}  // namespace rectool
