#include "core/train/label_means.h"

namespace rectool {
namespace {

constexpr size_t kSampledRows = 10'000;

// The bias that the operator which computes `output` adds last.
std::optional<TensorId> bias_of(const Graph& graph, TensorId output) {
  for (const Operator& op : graph.operators) {
    const auto* linear = std::get_if<LinearOp>(&op);
    if (linear != nullptr && linear->output == output) return linear->bias;
    const auto* sum = std::get_if<CombineOp>(&op);
    if (sum == nullptr || sum->output != output) continue;
    const CombineOp::Term& last = sum->terms.back();
    if (!last.b && graph.tensors[last.a.tensor].parameter) return last.a.tensor;
  }
  return std::nullopt;
}

// Gives each label's mean. Bad rows are left for training to report.
std::vector<double> sample_means(const RunContext& context, Dataset data) {
  data.bad_rows.skip = true;
  data.cache = nullptr;
  std::vector<double> means(data.schema.labels.size());
  BatchStream batches(std::make_shared<const Dataset>(std::move(data)), {.batch_size = 100, .shuffle_seed = 0},
                      context.pool);
  double weight = 0;
  while (!batches.done() && batches.position() < kSampledRows) {
    const Batch batch = batches.next();
    for (size_t row = 0; row < batch->rows; ++row) {
      weight += batch->weights[row];
      for (size_t label = 0; label < means.size() && weight > 0; ++label)
        means[label] += (batch->labels[label][row] - means[label]) * batch->weights[row] / weight;
    }
  }
  return means;
}

}  // namespace

void start_at_label_means(const RunContext& context, const Graph& graph, const Dataset& train) {
  std::map<size_t, size_t> offsets;  // by label
  for (const Operator& op : graph.operators) {
    const auto* head = std::get_if<HeadOp>(&op);
    if (head == nullptr || head->loss != LossKind::kSquaredError) continue;
    if (const std::optional<TensorId> bias = bias_of(graph, head->input))
      offsets[head->label] = graph.layout.dense[*graph.tensors[*bias].parameter].offset;
  }
  if (offsets.empty() || is_piped_in(train.files)) return;
  if (context.group.is_leader()) {
    const std::vector<double> means = sample_means(context, train);
    std::vector<float> planes = context.store.export_dense();
    for (const auto& [label, offset] : offsets) planes[offset] = static_cast<float>(means[label]);
    context.store.import_dense(planes, 0);
  }
  context.store.share_imported();
}

}  // namespace rectool
