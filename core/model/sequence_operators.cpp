#include "core/model/sequence_operators.h"

#include <array>
#include "core/model/workspace.h"

namespace rectool {
namespace {

// Gives the entries that stand for one field, which are one for each row of the batch.
Matrix entries_of_field(Matrix entries, size_t field, size_t fields) {
  return {entries.row(field), entries.rows / fields, entries.cols, entries.stride * fields};
}

void reshape(size_t fields, bool to_entries, Matrix from, Target to, Backend& backend) {
  const size_t dim = to_entries ? to.matrix.cols : from.cols;
  for (size_t field = 0; field < fields; ++field) {
    if (to_entries) {
      backend.copy(from.columns(field * dim, dim), {entries_of_field(to.matrix, field, fields), to.accumulate});
    } else {
      backend.copy(entries_of_field(from, field, fields), to.columns(field * dim, dim));
    }
  }
}

Bag places_of(const PositionsOp& op, Workspace& work) {
  const SequenceIndex& index = work.sequence(op.sequence);
  return {.indices = op.from_end ? index.places_from_end : index.places,
          .rows = work.value(op.vectors),
          .gradients = work.gradient(op.vectors),
          .entries = work.value(op.output).rows};
}

Attention attention_of(const AttentionOp& op, Workspace& work) {
  return {
      work.sequence(op.sequence).segments, op.heads, op.causal, op.scale, work.value(op.input), work.value(op.output)};
}

}  // namespace

void forward(const MoveRowsOp& op, Workspace& work) {
  using enum MoveRowsOp::Kind;
  Backend& backend = work.backend();
  const SequenceIndex& index = work.sequence(op.sequence);
  const Matrix x = work.value(op.input);
  const Target y = assign(work.value(op.output));
  switch (op.kind) {
    case kRepeat: return backend.gather(index.segments.owners, x, y);
    case kToLast: return backend.gather(index.rows_of_last, x, y);
    case kLast: return backend.gather(index.last_entries, x, y);
    case kExtend: return backend.gather(index.source_entries, x, y);
    case kSum: return backend.sum_segments(index.segments, x, y);
    case kMean: backend.sum_segments(index.segments, x, y); return backend.multiply({y.matrix, index.shares, y});
  }
}

void backward(const MoveRowsOp& op, Workspace& work) {
  using enum MoveRowsOp::Kind;
  if (!work.trainable(op.input)) return;
  Backend& backend = work.backend();
  const SequenceIndex& index = work.sequence(op.sequence);
  const Matrix dy = work.gradient(op.output);
  const Target dx = work.gradient_target(op.input);
  switch (op.kind) {
    case kRepeat: return backend.sum_segments(index.segments, dy, dx);
    case kToLast: return backend.gather(index.last_entries, dy, dx);
    case kLast: return backend.gather(index.rows_of_last, dy, dx);
    case kExtend: return backend.gather(index.entries_of_source, dy, dx);
    case kMean: backend.multiply({dy, index.shares, assign(dy)}); [[fallthrough]];
    case kSum: return backend.gather(index.segments.owners, dy, dx);
  }
}

void forward(const ReshapeOp& op, Workspace& work) {
  reshape(op.fields, op.to_entries, work.value(op.input), assign(work.value(op.output)), work.backend());
}

void backward(const ReshapeOp& op, Workspace& work) {
  if (!work.trainable(op.input)) return;
  reshape(op.fields, !op.to_entries, work.gradient(op.output), work.gradient_target(op.input), work.backend());
}

void forward(const PositionsOp& op, Workspace& work) {
  work.backend().embed(std::array{places_of(op, work)}, work.value(op.output));
}

void backward(const PositionsOp& op, Workspace& work) {
  work.backend().zero(work.gradient(op.vectors));
  work.backend().embed_backward(std::array{places_of(op, work)}, work.gradient(op.output));
}

void forward(const SegmentSoftmaxOp& op, Workspace& work) {
  work.backend().segment_softmax(work.sequence(op.sequence).segments, work.value(op.input).data,
                                 work.value(op.output).data);
}

// dx = y dy - y (the sum of y dy over the segment)
void backward(const SegmentSoftmaxOp& op, Workspace& work) {
  if (!work.trainable(op.input)) return;
  Backend& backend = work.backend();
  const Segments& segments = work.sequence(op.sequence).segments;
  const Matrix y = work.value(op.output);
  const Matrix dy = work.gradient(op.output);
  const Matrix sums = work.scratch(segments.count, 1);
  backend.multiply({dy, y, assign(dy)});
  backend.copy(dy, work.gradient_target(op.input));
  backend.sum_segments(segments, dy, assign(sums));
  backend.gather(segments.owners, sums, assign(dy));
  backend.multiply({dy, y, work.gradient_target(op.input), -1});
}

void forward(const AttentionOp& op, Workspace& work) {
  if (work.lacks_entries(op.output)) return work.backend().zero(work.value(op.output));
  work.backend().attention(attention_of(op, work));
}

void backward(const AttentionOp& op, Workspace& work) {
  const Matrix d_input = work.gradient_target(op.input).matrix;
  if (work.lacks_entries(op.output)) return work.backend().zero(d_input);
  work.backend().attention_backward(attention_of(op, work), work.gradient(op.output), d_input);
}

}  // namespace rectool
