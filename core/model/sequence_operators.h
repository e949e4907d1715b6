#pragma once

#include "core/model/operators.h"

// The two passes of the operators that know where sequences start and end.
namespace rectool {

void forward(const MoveRowsOp& op, Workspace& work);
void backward(const MoveRowsOp& op, Workspace& work);
void forward(const ReshapeOp& op, Workspace& work);
void backward(const ReshapeOp& op, Workspace& work);
void forward(const PositionsOp& op, Workspace& work);
void backward(const PositionsOp& op, Workspace& work);
void forward(const SegmentSoftmaxOp& op, Workspace& work);
void backward(const SegmentSoftmaxOp& op, Workspace& work);
void forward(const AttentionOp& op, Workspace& work);
void backward(const AttentionOp& op, Workspace& work);

}  // namespace rectool
