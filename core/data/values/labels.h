#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// This file reads single values as data files write them.
namespace rectool {

// A missing number is written as nothing, NA, N/A, NULL or \N.
bool is_missing_number(std::string_view text);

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

}  // namespace rectool
