#include "core/train/label_means.h"

#include "core/data/values/moments.h"

namespace rectool {
namespace {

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

double mean_of(const BatchContents& rows, size_t label) {
  Moments values;
  for (size_t row = 0; row < rows.rows; ++row) values.add(rows.labels[label][row], rows.weights[row]);
  return values.mean();
}

}  // namespace

void start_at_label_means(const RunContext& context, const Graph& graph, const Batch& sample) {
  std::map<size_t, size_t> offsets;  // by label
  for (const Operator& op : graph.operators) {
    const auto* head = std::get_if<HeadOp>(&op);
    if (head == nullptr || head->loss != LossKind::kSquaredError) continue;
    if (const std::optional<TensorId> bias = bias_of(graph, head->input))
      offsets[head->label] = graph.layout.dense[*graph.tensors[*bias].parameter].offset;
  }
  if (offsets.empty()) return;
  if (context.group.is_leader()) {
    std::vector<float> planes = context.store.export_dense();
    for (const auto& [label, offset] : offsets) planes[offset] = static_cast<float>(mean_of(*sample, label));
    context.store.import_dense(planes, 0);
  }
  context.store.share_imported();
}

}  // namespace rectool
