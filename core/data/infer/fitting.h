#pragma once

#include "core/config/node.h"
#include "core/data/infer/column_sample.h"
#include "core/data/schema.h"

namespace rectool {

// These write what they find to the `data` section, so that it is saved with the run and is the same wherever the
// model is used.

// Gives edges to the quantile slots that have none.
void fit_edges(const Schema& schema, const DataSample& sample, Node& data);

// Gives a center and a scale to the number labels that lack them.
void fit_label_scales(const Schema& schema, const DataSample& sample, Node& data);

}  // namespace rectool
