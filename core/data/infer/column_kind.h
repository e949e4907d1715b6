#pragma once

#include <string>
#include <string_view>

#include "core/base/log.h"
#include "core/config/node.h"
#include "core/data/infer/column_sample.h"

namespace rectool {

enum class ColumnKind { kId, kQuantity, kList, kVector, kText, kTime, kLeftOut };

std::string_view name_of(ColumnKind kind);

// What inference has made of one column.
struct ColumnChoice {
  std::string name;
  ColumnKind kind = ColumnKind::kId;
  std::string reason;
  Node options = Node::map();  // of its slot
  bool has_numbers = false;

  bool is_dense() const { return kind == ColumnKind::kQuantity || kind == ColumnKind::kVector; }
  // Gives the option that would read it in the next most likely way.
  std::string alternative() const;
};

ColumnChoice choose_kind(const ColumnSample& column, const DataSample& sample, const SpellingRules& spelling, Log& log);

}  // namespace rectool
