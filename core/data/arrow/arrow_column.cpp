#include "core/data/arrow/arrow_column.h"

#include <charconv>
#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "core/base/text.h"

namespace rectool {
namespace {

using Kind = ArrowType::Kind;
using Extent = ArrowType::Extent;

int leading_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// The metadata is a count, and then keys and values that each start with their length.
std::string_view extension_name(const ArrowSchema& field) {
  const char* at = field.metadata;
  const auto take_number = [&] {
    int32_t number = 0;
    std::memcpy(&number, std::exchange(at, at + sizeof number), sizeof number);
    return number;
  };
  const auto take_text = [&] {
    const int32_t size = take_number();
    return std::string_view(std::exchange(at, at + size), size);
  };
  for (int32_t left = at != nullptr ? take_number() : 0; left > 0; --left) {
    const std::string_view key = take_text();
    const std::string_view value = take_text();
    if (key == "ARROW:extension:name") return value;
  }
  return "";
}

// Its format is "d:PRECISION,SCALE", and then perhaps ",BITS".
std::optional<ArrowType> decimal_type(std::string_view format) {
  std::vector<int> numbers;
  for_each_piece(format.substr(2), ",", [&](std::string_view piece) { numbers.push_back(leading_number(piece)); });
  const int bits = numbers.size() > 2 ? numbers[2] : 128;
  if (bits > 128 || numbers.at(1) < 0 || numbers.at(1) > 38) return std::nullopt;
  return ArrowType{.kind = Kind::kDecimal, .width = bits / 8, .scale = numbers[1]};
}

std::optional<ArrowType> scalar_type(std::string_view format) {
  static const std::map<std::string_view, ArrowType> kTypes{
      {"n", {Kind::kNull}},
      {"b", {Kind::kBoolean}},
      {"c", {Kind::kSigned, Extent::kFixed, 1}},
      {"s", {Kind::kSigned, Extent::kFixed, 2}},
      {"i", {Kind::kSigned, Extent::kFixed, 4}},
      {"l", {Kind::kSigned, Extent::kFixed, 8}},
      {"C", {Kind::kUnsigned, Extent::kFixed, 1}},
      {"S", {Kind::kUnsigned, Extent::kFixed, 2}},
      {"I", {Kind::kUnsigned, Extent::kFixed, 4}},
      {"L", {Kind::kUnsigned, Extent::kFixed, 8}},
      {"e", {Kind::kFloat, Extent::kFixed, 2}},
      {"f", {Kind::kFloat, Extent::kFixed, 4}},
      {"g", {Kind::kFloat, Extent::kFixed, 8}},
      {"u", {Kind::kText, Extent::kOffsets, 4}},
      {"U", {Kind::kText, Extent::kOffsets, 8}},
      {"vu", {Kind::kText, Extent::kView}},
      {"z", {Kind::kBinary, Extent::kOffsets, 4}},
      {"Z", {Kind::kBinary, Extent::kOffsets, 8}},
      {"vz", {Kind::kBinary, Extent::kView}},
      {"tdD", {Kind::kTimestamp, Extent::kFixed, 4, 0, 86'400}},
      {"tdm", {Kind::kTimestamp, Extent::kFixed, 8, 3}},
  };
  if (const auto found = kTypes.find(format); found != kTypes.end()) return found->second;
  if (format.starts_with("d:")) return decimal_type(format);
  if (format.starts_with("w:")) return ArrowType{Kind::kBinary, Extent::kFixed, leading_number(format.substr(2))};

  // The third letter of a time's format is its unit. A timestamp is in UTC, whatever zone follows.
  const size_t unit = format.size() >= 3 ? std::string_view("smun").find(format[2]) : std::string_view::npos;
  if (unit == std::string_view::npos) return std::nullopt;
  const int scale = 3 * static_cast<int>(unit);
  if (format.starts_with("ts")) return ArrowType{Kind::kTimestamp, Extent::kFixed, 8, scale};
  if (format.starts_with("tt")) return ArrowType{Kind::kTimeOfDay, Extent::kFixed, unit < 2 ? 4 : 8, scale};
  if (format.starts_with("tD")) return ArrowType{Kind::kDecimal, Extent::kFixed, 8, scale};  // a duration, in seconds
  return std::nullopt;
}

std::optional<ArrowType> list_type(std::string_view format) {
  if (format == "+l" || format == "+L") return ArrowType{Kind::kList, Extent::kOffsets, format == "+l" ? 4 : 8};
  if (format.starts_with("+w:")) return ArrowType{Kind::kList, Extent::kFixed, leading_number(format.substr(3))};
  return std::nullopt;
}

// The other extensions, such as geometries, are binary data that would make no sense as ids.
bool is_known_extension(std::string_view name) {
  return !name.starts_with("geoarrow.") && name != "arrow.parquet.variant" && name != "parquet.variant";
}

std::optional<ArrowType> type_of(const ArrowSchema& field) {
  if (!is_known_extension(extension_name(field))) return std::nullopt;
  std::optional<ArrowType> type = list_type(field.format);
  if (!type) type = scalar_type(field.format);
  if (!type) return std::nullopt;
  if (extension_name(field) == "arrow.uuid" && type->width == 16) type->kind = Kind::kUuid;

  const ArrowSchema* inner = type->kind == Kind::kList ? field.children[0] : field.dictionary;
  if (inner == nullptr) return type;
  const std::optional<ArrowType> inner_type = type_of(*inner);
  if (!inner_type || inner_type->kind == Kind::kList) return std::nullopt;
  type->inner = std::make_shared<const ArrowType>(*inner_type);
  if (type->kind == Kind::kList) return type;
  type->has_signed_index = type->kind == Kind::kSigned;
  type->kind = Kind::kDictionary;
  return type;
}

std::string describe_type(const ArrowSchema& field) {
  const std::string_view format = field.format;
  if (!is_known_extension(extension_name(field))) return printable(extension_name(field));
  if (field.dictionary != nullptr) return describe_type(*field.dictionary);
  if (list_type(format)) return "list of " + describe_type(*field.children[0]);
  if (format == "+s") return "struct";
  if (format == "+m") return "map";
  if (format.starts_with("d:")) return "decimal of more than 38 digits";
  if (format.starts_with("ti")) return "interval";
  return scalar_type(format) ? "values" : "Arrow format " + quote(format);
}

void add_columns(const ArrowSchema& parent, const ArrowColumn& above, std::vector<ArrowColumn>& columns) {
  for (int index = 0; index < parent.n_children; ++index) {
    const ArrowSchema& field = *parent.children[index];
    ArrowColumn column{above.name + (above.path.empty() ? "" : ".") + (field.name != nullptr ? field.name : ""),
                       above.path};
    column.path.push_back(index);
    if (std::string_view(field.format) == "+s" && is_known_extension(extension_name(field))) {
      add_columns(field, column, columns);
      continue;
    }
    const std::optional<ArrowType> type = type_of(field);
    column.type = type.value_or(ArrowType());
    if (!type) column.unsupported = describe_type(field);
    columns.push_back(std::move(column));
  }
}

}  // namespace

std::vector<ArrowColumn> list_arrow_columns(const ArrowSchema& schema) {
  std::vector<ArrowColumn> columns;
  add_columns(schema, {}, columns);
  return columns;
}

}  // namespace rectool
