#pragma once

#include "core/data/format.h"

namespace rectool {

// `name:value` tokens between spaces or tabs. The value is everything after the first colon.
class SlotParser final : public Parser {
 public:
  void split(std::string_view record, Fields& fields) const override;
};

}  // namespace rectool
