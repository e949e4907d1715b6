#include "core/data/text/text_decoder.h"

#include "core/base/digits.h"

namespace rectool {
namespace {

std::optional<size_t> find_class(const Label& label, std::string_view text) {
  const std::optional<double> number = parse_number(text);
  if (number && *number >= 0 && *number < static_cast<double>(label.classes.size())) {
    const auto index = static_cast<size_t>(*number);
    if (label.classes[index] == text || parse_number(label.classes[index]) == number) return index;
  }
  for (size_t i = 0; i < label.classes.size(); ++i) {
    if (label.classes[i] == text || (number && parse_number(label.classes[i]) == number)) return i;
  }
  return std::nullopt;
}

}  // namespace

TextDecoder::TextDecoder(const Dataset& dataset, RowWriter& writer)
    : dataset_(dataset), schema_(dataset.schema), writer_(writer) {
  for (const Column& column : dataset.columns.all()) usual_.push_back(usual_for(column));
}

TextDecoder::Usual TextDecoder::usual_for(const Column& column) const {
  // With raw values kept, every field takes the general way, and the tests compare the two ways by that.
  if (column.kept || column.groups || dataset_.keep_raw_values) return Usual::kOther;
  if (column.role == Role::kSparse) {
    const SparseSlot& slot = schema_.sparse[column.index];
    return slot.separator.empty() && !slot.buckets && !slot.weighted ? Usual::kId : Usual::kOther;
  }
  const bool is_number = column.role == Role::kDense &&
                         schema_.dense[column.index].separator.find_first_of("0123456789.") == std::string::npos;
  return is_number ? Usual::kNumber : Usual::kOther;
}

bool TextDecoder::try_id(size_t column, std::string_view text) {
  if (text.size() - 1 >= DigitWord::kMaxDigits) return false;
  const DigitWord word(text);
  const bool has_leading_zero = text.front() == '0' && text.size() > 1;
  return word.all_digits() && !has_leading_zero && writer_.try_add_id(column, word.value());
}

bool TextDecoder::try_number(size_t column, std::string_view text) {
  if (usual_[column] != Usual::kNumber || text.size() - 1 >= DigitWord::kMaxDigits) return false;
  DigitWord word(text);
  const double scale = word.take_point();
  return word.all_digits() && writer_.try_add_number(column, static_cast<float>(word.value() / scale));
}

// It is flattened, because a call for each value would cost as much as reading the value.
[[gnu::flatten]] void TextDecoder::add_fields() {
  const Columns& columns = dataset_.columns;
  for (const Field& field : fields_.items) {
    const uint32_t index = columns.index_of(field.name);
    if (index == Columns::kNoColumn) {
      if (dataset_.profiled && names_its_fields_) writer_.note_unknown_name(field.name);
      continue;
    }
    const bool added = usual_[index] == Usual::kId ? try_id(index, field.text) : try_number(index, field.text);
    if (!added) add_field(columns.all()[index], field.text);
  }
}

void TextDecoder::decode_row() {
  const Record& record = writer_.record();
  const Parser& parser = *record.source->parser;
  names_its_fields_ = parser.columns() == nullptr;
  repeats_names_ = parser.repeats_names();
  fields_.clear();
  parser.split(record.text, fields_);
  if (!fields_.malformed.empty()) return writer_.reject(nullptr, fields_.malformed);
  values_ = fields_.items.size();
  add_fields();
}

void TextDecoder::add_field(const Column& column, std::string_view text) {
  if (column.kept) writer_.keep(column, text);
  if (column.groups) writer_.set_group(key_of(text));
  switch (column.role) {
    case Role::kNone: return;
    case Role::kSparse: return add_bag(column, text);
    case Role::kDense: return add_vector(column, text);
    case Role::kLabel: return add_label(column, text);
    case Role::kWeight: return writer_.add_number(column, read_number(column, text), text);
  }
}

// Returns false once the row has more values than its limit.
bool TextDecoder::count_piece() {
  ++values_;
  if (values_ == kMaxRowValues + 1) writer_.reject(nullptr, Fields::too_many_values());
  return values_ <= kMaxRowValues;
}

void TextDecoder::add_bag(const Column& column, std::string_view text) {
  if (text.empty()) {
    if (names_its_fields_)
      writer_.reject(&column, at_column(text) + "no value after the colon", "leave the token out to mean 'missing'");
    return;
  }
  const std::string& separator = schema_.sparse[column.index].separator;
  if (separator.empty()) return add_value(column, text);
  --values_;
  for_each_piece(text, separator, [&](std::string_view piece) {
    if (!trim(piece).empty() && count_piece()) add_value(column, trim(piece));
  });
}

void TextDecoder::add_value(const Column& column, std::string_view text) {
  float weight = 1;
  if (schema_.sparse[column.index].weighted) {
    const size_t colon = text.rfind(':');
    if (colon == 0 || colon == std::string_view::npos)
      return writer_.reject(&column, quote(text) + " is not id:weight");
    const std::string_view number = text.substr(colon + 1);
    weight = writer_.to_float(column, read_number(column, number), number);
    text = text.substr(0, colon);
  }
  if (names_its_fields_ && std::ranges::count(text, ':') > 0) {
    return writer_.reject(&column, fmt::format("{}the value {} has a colon in it", at_column(text), quote(text)),
                          "if a space is not missing, give the slot `weighted: true` for id:weight, or ignore it");
  }
  writer_.add_text(column, text, weight);
}

[[gnu::flatten]] void TextDecoder::add_vector(const Column& column, std::string_view text) {
  const std::string& separator = schema_.dense[column.index].separator;
  if (separator.empty()) return add_dense(column, text);
  // Where the vector is one field, a missing field stands for the whole vector.
  if (!repeats_names_ && is_missing_number(text)) return;
  const size_t index = &column - dataset_.columns.all().data();
  --values_;
  for_each_piece(text, separator, [&](std::string_view piece) {
    if (count_piece() && !try_number(index, piece)) add_dense(column, trim(piece));
  });
}

void TextDecoder::add_dense(const Column& column, std::string_view text) {
  const bool starts_as_number = !text.empty() && text.front() <= '9';
  if (!starts_as_number && is_missing_number(text)) return writer_.add_missing_number(column);
  writer_.add_number(column, read_number(column, text), text);
}

void TextDecoder::add_label(const Column& column, std::string_view text) {
  const Label& label = schema_.labels[column.index];
  if (label.kind == LabelKind::kNumber) return writer_.add_number(column, read_number(column, text), text);
  if (label.kind == LabelKind::kClass) {
    if (const std::optional<size_t> index = find_class(label, text)) return writer_.add_class(column, *index);
    return writer_.reject(&column,
                          fmt::format("{} is not one of the classes {}", quote(text), list_names(label.classes)));
  }
  const BinaryLabel parsed = parse_binary_label(text);
  const LabelStyles styles = dataset_.label_styles[column.index];
  if ((parsed.styles & styles) != 0) return writer_.add_class(column, parsed.positive ? 1 : 0);
  writer_.reject(
      &column,
      parsed.styles == 0 ? quote(text) + " is not a binary label"
                         : fmt::format("{} does not fit the data's other labels, {}", quote(text), describe(styles)),
      fmt::format("a binary label is one of {}, not a mixture; for other values, give data.label `classes` or "
                  "`type: number`",
                  describe(kAnyLabelStyle)));
}

// Text that is not a number rejects the row, and gives 0.
double TextDecoder::read_number(const Column& column, std::string_view text) {
  if (const std::optional<double> number = parse_number(text)) return *number;
  writer_.reject(&column, quote(text) + " is not a number",
                 column.role == Role::kDense
                     ? "write it plainly, without units or thousands separators, and a missing value "
                       "as NA or nothing; for decimal commas in CSV, set data.decimal to \",\""
                     : "");
  return 0;
}

std::string TextDecoder::at_column(std::string_view piece) const {
  return fmt::format("column {}: ", piece.data() - writer_.record().text.data() + 1);
}

}  // namespace rectool
