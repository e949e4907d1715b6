#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/data/schema.h"

namespace rectool {

// A set of the four ways to write a binary label, one bit each: 0/1, -1/1, true/false, yes/no.
using LabelStyles = uint8_t;
inline constexpr LabelStyles kAnyLabelStyle = 0b1111;

struct BinaryLabel {
  bool positive = false;
  LabelStyles styles = 0;  // those that have this spelling; none if it is no label
};

BinaryLabel parse_binary_label(std::string_view text);
// Gives text such as "0/1 or -1/1".
std::string describe(LabelStyles styles);

// Gives the value that a batch has for a label: a number, or the index of a class. For a binary label the positive
// class is 1, and only the spellings of the `styles` count.
std::optional<double> parse_label(const Label& label, LabelStyles styles, std::string_view text);

}  // namespace rectool
