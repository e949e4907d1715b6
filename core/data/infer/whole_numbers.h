#pragma once

#include <span>
#include <string_view>

#include "core/data/infer/name_hints.h"

namespace rectool {

struct LabelledNumber {
  double value = 0;
  double label = 0;  // It is NaN if the row has none.
};

struct NumberVerdict {
  bool is_quantity = false;
  std::string_view reason;
};

// Decides whether a column of whole numbers measures something or names something. In doubt it says ids, since an id
// that is read as a quantity loses nearly all that it could tell, and a quantity that is read as an id only a part.
NumberVerdict judge_whole_numbers(std::span<const LabelledNumber> numbers, const NameHints& name);

}  // namespace rectool
