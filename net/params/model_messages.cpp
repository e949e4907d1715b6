#include "net/params/model_messages.h"

#include <cstring>

namespace rectool {
namespace {

// Far above any model that fits in memory, and low enough that no sum or product of sizes overflows.
constexpr size_t kMaxSide = size_t{1} << 24;
constexpr size_t kMaxItems = size_t{1} << 15;

}  // namespace

void put_optimizer(ByteWriter& writer, const Optimizer& o) {
  writer.put(static_cast<uint64_t>(o.kind))
      .put(std::array{o.lr, o.l1, o.l2, o.beta1, o.beta2, o.epsilon})
      .put<uint64_t>(o.lazy ? 1 : 0);
}

Optimizer get_optimizer(ByteReader& reader) {
  const OptimizerKind kind = reader.get_up_to(OptimizerKind::kFtrl);
  const auto [lr, l1, l2, beta1, beta2, epsilon] = reader.get<std::array<double, 6>>();
  return {kind, lr, l1, l2, beta1, beta2, epsilon, reader.get_up_to(true)};
}

std::string encode(const ShardSetup& setup) {
  ByteWriter writer;
  writer.put<uint64_t>(setup.layout.dense.size());
  for (const DenseParameter& parameter : setup.layout.dense) {
    writer.put_array(parameter.name).put<uint64_t>(parameter.rows).put<uint64_t>(parameter.cols);
    writer.put(static_cast<uint64_t>(parameter.role)).put(parameter.initializer);
  }
  writer.put<uint64_t>(setup.layout.tables.size());
  for (const TableLayout& table : setup.layout.tables) {
    writer.put_array(table.name).put<uint64_t>(table.segments.size());
    for (const TableSegment& segment : table.segments)
      writer.put_array(segment.name).put<uint64_t>(segment.dim).put(segment.initializer);
  }
  put_optimizer(writer, setup.optimizers.dense);
  put_optimizer(writer, setup.optimizers.sparse);
  writer.put(setup.optimizers.clip_norm.value_or(0))
      .put(setup.seed)
      .put<uint64_t>(setup.servers - 1)
      .put<uint64_t>(setup.server);
  return writer.put<uint64_t>(setup.teams - 1).take();
}

ShardSetup decode_setup(const Payload& payload) {
  ByteReader reader = payload.reader();
  ShardSetup setup;
  Layout& layout = setup.layout;
  for (size_t left = reader.get_up_to(kMaxItems); left > 0; --left) {
    layout.dense.push_back({reader.get_text(), reader.get_up_to(kMaxSide), reader.get_up_to(kMaxSide),
                            reader.get_up_to(ParameterRole::kStatistic), reader.get<Initializer>(),
                            layout.dense_size()});
  }
  for (size_t left = reader.get_up_to(kMaxItems); left > 0; --left) {
    TableLayout& table = layout.tables.emplace_back(TableLayout{reader.get_text()});
    for (size_t segments = reader.get_up_to(kMaxItems); segments > 0; --segments) {
      table.segments.push_back(
          {reader.get_text(), table.width(), reader.get_up_to(kMaxSide - table.width()), reader.get<Initializer>()});
    }
  }
  setup.optimizers = {get_optimizer(reader), get_optimizer(reader)};
  if (const auto clip_norm = reader.get<double>(); clip_norm > 0) setup.optimizers.clip_norm = clip_norm;
  setup.seed = reader.get<uint64_t>();
  setup.servers = reader.get_up_to(kMaxWorkers) + 1;
  setup.server = reader.get_up_to(setup.servers - 1);
  setup.teams = reader.get_up_to(kMaxWorkers) + 1;
  reader.finish();
  return setup;
}

void put_keys(ByteWriter& writer, const KeySets& keys) {
  for (const std::vector<Key>& table : keys) writer.put_array(table);
}

KeySets get_keys(ByteReader& reader, const Layout& layout) {
  KeySets keys;
  size_t bytes = 0;
  for (const TableLayout& table : layout.tables) {
    bytes += keys.emplace_back(reader.get_array<std::vector<Key>>()).size() * table.width() * sizeof(float);
    if (bytes > kMaxPayloadBytes)
      throw ClusterError(
          "the rows of one request are over the limit of a message\n  use more servers, or a smaller batch");
  }
  return keys;
}

void add_floats(ByteReader& reader, std::span<float> sums) {
  const char* bytes = reader.take_bytes(sums.size_bytes()).data();
  for (size_t i = 0; i < sums.size(); ++i) {
    float addend = 0;
    std::memcpy(&addend, bytes + i * sizeof addend, sizeof addend);
    sums[i] += addend;
  }
}

void put_rows(ByteWriter& writer, const RowBlock& block) {
  writer.put_array(block.keys).put_array(block.steps).put_array(block.values);
}

RowBlock get_rows(ByteReader& reader, size_t row_floats) {
  RowBlock block{reader.get_array<std::vector<Key>>(), reader.get_array<std::vector<uint64_t>>(),
                 reader.get_array<std::vector<float>>()};
  if (block.steps.size() != block.keys.size() || block.values.size() != block.keys.size() * row_floats) {
    throw ClusterError("malformed message: the rows do not fit their table");
  }
  return block;
}

}  // namespace rectool
