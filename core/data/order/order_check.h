#pragma once

#include <optional>
#include <string>

#include "core/data/order/row_sample.h"

namespace rectool {

// Training shuffles within windows, which is enough unless one part of the files differs from another. This gives the
// name of a column that shows such an order. It gives none for data in the order of its time, which is the order that
// a model should meet it in.
std::optional<std::string> find_ordered_column(const RowSample& sample);

}  // namespace rectool
