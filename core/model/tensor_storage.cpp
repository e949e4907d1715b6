#include "core/model/tensor_storage.h"

#include <algorithm>

namespace rectool {
namespace {

// A narrower tensor is cheap to copy, and faster to work on when it is packed.
constexpr size_t kNarrowestInPlace = 16;
// A tensor's rows should start on 16 bytes, wherever it lies.
constexpr size_t kColumnAlignment = 4;

// An operator that reads a tensor twice is listed twice.
using Readers = std::vector<const Operator*>;

std::vector<Readers> find_readers(const Graph& graph) {
  std::vector<Readers> readers(graph.tensors.size());
  for (const Operator& op : graph.operators) {
    const auto note_inputs = [&]<class Op>(const Op& each) {
      if constexpr (std::is_same_v<Op, CombineOp>) {
        for (const CombineOp::Term& term : each.terms) {
          readers[term.a.tensor].push_back(&op);
          if (term.b) readers[term.b->tensor].push_back(&op);
        }
      } else if constexpr (requires { each.input; }) {
        readers[each.input].push_back(&op);
      }
    };
    std::visit(note_inputs, op);
  }
  return readers;
}

// Whether the term is the only one in its columns, and fills them with a whole tensor of the batch's rows.
bool is_plain_copy(const Graph& graph, const CombineOp& op, size_t index) {
  const CombineOp::Term& term = op.terms[index];
  const Tensor& tensor = graph.tensors[term.a.tensor];
  const bool is_added = (index > 0 && op.terms[index - 1].column == term.column) ||
                        (index + 1 < op.terms.size() && op.terms[index + 1].column == term.column);
  return !is_added && !term.b && term.a.width == tensor.width && term.width == tensor.width && !tensor.fixed_rows &&
         term.a.tensor != graph.dense_input;
}

// The backward pass comes to the last reader first, so the other readers can add their gradients to its own.
bool reads_last_and_once(const Readers& readers, const Operator& op) {
  return readers.back() == &op && std::ranges::count(readers, &op) == 1;
}

}  // namespace

std::vector<TensorStorage> plan_storage(const Graph& graph, bool bf16) {
  const std::vector<Readers> readers = find_readers(graph);
  std::vector<TensorStorage> plan(graph.tensors.size());
  for (const Operator& op : graph.operators) {
    if (const auto* linear = std::get_if<LinearOp>(&op); linear != nullptr && bf16 && linear->relu && linear->bias) {
      const Readers& next = readers[linear->output];
      if (next.size() == 1 && std::holds_alternative<LinearOp>(*next.front()))
        plan[linear->output].storage = Storage::kBf16;
    }
    const auto* combine = std::get_if<CombineOp>(&op);
    for (size_t i = 0; combine != nullptr && i < combine->terms.size(); ++i) {
      const CombineOp::Term& term = combine->terms[i];
      if (term.width >= kNarrowestInPlace && term.column % kColumnAlignment == 0 && is_plain_copy(graph, *combine, i) &&
          reads_last_and_once(readers[term.a.tensor], op))
        plan[term.a.tensor].within = Slice{combine->output, term.column, term.width};
    }
  }
  return plan;
}

}  // namespace rectool
