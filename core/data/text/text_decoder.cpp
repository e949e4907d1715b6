#include "core/data/text/text_decoder.h"

#include "core/data/values/pieces.h"

namespace rectool {

TextDecoder::TextDecoder(const Dataset& dataset, RowWriter& writer)
    : dataset_(dataset), schema_(dataset.schema), writer_(writer) {
  for (const Column& column : dataset.columns.all()) usual_.push_back(usual_for(dataset, column));
}

[[gnu::always_inline]] inline bool TextDecoder::try_usual(size_t column, std::string_view text) {
  return text.size() - 1 < DigitWord::kMaxDigits &&
         try_add_usual(writer_, column, usual_[column], text, DigitWord(text));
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
    if (!try_usual(index, field.text)) add_field(columns.all()[index], field);
  }
}

void TextDecoder::split_rest(const Record& record, size_t scanned) {
  Record rest = record;
  rest.text.remove_prefix(scanned);
  rest.split(fields_);
  // The message must count its columns from the start of the record.
  if (scanned > 0 && !fields_.malformed.empty()) record.split(fields_);
}

void TextDecoder::decode_row() {
  const Record& record = writer_.record();
  const Parser& parser = *record.source->parser;
  names_its_fields_ = parser.columns() == nullptr;
  repeats_names_ = parser.repeats_names();
  format_ = record.source->format;
  if (parser.splits_slot_tokens() && !scanner_) scanner_.emplace(dataset_, writer_);
  const size_t scanned = parser.splits_slot_tokens() ? scanner_->scan(record.text) : 0;
  if (scanned > 0 && scanned == record.text.size()) return;
  split_rest(record, scanned);
  if (!fields_.malformed.empty()) return writer_.reject(nullptr, fields_.malformed);
  values_ = fields_.items.size();
  writer_.set_unmatched(fields_.unmatched);
  add_fields();
}

void TextDecoder::add_field(const Column& column, const Field& field) {
  if (field.form == Field::Form::kNested)
    return writer_.reject(&column, "a list of lists or of objects cannot be read",
                          "leave the column out with --ignore");
  if (column.kept) writer_.keep(column, field.text);
  if (column.groups) writer_.set_group(field.text);
  switch (column.role) {
    case Role::kNone: return;
    case Role::kSparse: return add_bag(column, field);
    case Role::kDense: return add_vector(column, field);
    case Role::kLabel: return add_label(column, field.text);
    case Role::kWeight: return writer_.add_number(column, read_number(column, field.text), field.text);
    case Role::kTime: return add_time(column, field.text);
    case Role::kKeyWeights: return add_key_weights(column, field);
  }
}

// Calls add(value) for each value of a field that may hold several, until the row has too many.
template <class Add>
void TextDecoder::for_each_value(std::string_view text, const std::string& separator, const Add& add) {
  --values_;
  const auto add_counted = [&](std::string_view piece) {
    const bool has_room = count_piece();
    if (has_room) add(piece);
    return has_room;
  };
  if (schema_.spelling.normalizes() && is_bracketed_list(text)) return for_each_list_item(text, add_counted);
  for_each_piece(text, separator, add_counted);
}

// Returns false once the row has more values than its limit.
bool TextDecoder::count_piece() {
  ++values_;
  if (values_ == kMaxRowValues + 1) writer_.reject(nullptr, Fields::too_many_values());
  return values_ <= kMaxRowValues;
}

void TextDecoder::add_bag(const Column& column, const Field& field) {
  const std::string_view text = field.text;
  const bool is_token = names_its_fields_ && has_tokens(format_) && field.form == Field::Form::kCell;
  const SparseSlot& slot = schema_.sparse[column.index];
  if (text.empty() && is_token)
    return writer_.reject(&column, at_column(text) + "no value after the colon",
                          "leave the token out to mean 'missing'");
  // In a sequence, a missing entry keeps its place, but a missing cell has no entries.
  const bool is_entry = field.form == Field::Form::kItem || is_token;
  if (text.empty() && !(slot.sequence && is_entry)) return;
  if (slot.sequence && !is_entry && schema_.spelling.normalizes() &&
      std::ranges::count(schema_.spelling.missing(), text) > 0)
    return;
  if (slot.time_feature && field.form == Field::Form::kAdded && !parse_canonical(text))
    return reject_time(column, text, "2026-01-31 09:30:00, or as seconds since 1970");
  if (slot.separator.empty() || field.form == Field::Form::kItem) return add_value(column, text, is_token);
  // The separator may be a part of "N/A".
  if (schema_.spelling.normalizes() && std::ranges::count(schema_.spelling.missing(), text) > 0) return;
  for_each_value(text, slot.separator, [&](std::string_view piece) {
    if (!trim(piece).empty() || (slot.sequence && !trim(slot.separator).empty()))
      add_value(column, trim(piece), is_token);
  });
}

// They are cut as their slot's values are.
void TextDecoder::add_key_weights(const Column& column, const Field& field) {
  const std::string& separator = schema_.sparse[column.index].separator;
  const auto add = [&](std::string_view text) {
    if (!text.empty()) writer_.add_number(column, read_number(column, text), text);
  };
  if (field.form != Field::Form::kItem && schema_.spelling.is_missing_number(field.text)) return;
  if (separator.empty() || field.form == Field::Form::kItem) return add(field.text);
  for_each_value(field.text, separator, [&](std::string_view piece) { add(trim(piece)); });
}

void TextDecoder::add_value(const Column& column, std::string_view text, bool is_token) {
  float weight = 1;
  const SparseSlot& slot = schema_.sparse[column.index];
  if (slot.weighted && !slot.weight_column) {
    const size_t colon = text.rfind(':');
    if (colon == std::string_view::npos && !is_token && schema_.spelling.is_missing_number(text))
      return writer_.add_text(column, "");
    if (colon == 0 || colon == std::string_view::npos)
      return writer_.reject(&column, quote(text) + " is not id:weight");
    const std::string_view number = text.substr(colon + 1);
    weight = writer_.to_float(column, read_number(column, number), number);
    text = text.substr(0, colon);
  }
  if (is_token && std::ranges::count(text, ':') > 0) {
    return writer_.reject(&column, fmt::format("{}the value {} has a colon in it", at_column(text), quote(text)),
                          "if a space is not missing, give the slot `weighted: true` for id:weight, or ignore it");
  }
  // libsvm's index is a number, and not a name.
  const bool is_index = is_token && (format_ == Format::kLibsvm || format_ == Format::kLibffm);
  while (is_index && schema_.spelling.normalizes() && text.size() > 1 && text.front() == '0') text.remove_prefix(1);
  writer_.add_text(column, text, weight);
}

[[gnu::flatten]] void TextDecoder::add_vector(const Column& column, const Field& field) {
  const std::string_view text = field.text;
  const std::string& separator = schema_.dense[column.index].separator;
  if (field.form == Field::Form::kItem || (separator.empty() && !is_bracketed_list(text)))
    return add_dense(column, text);
  // Where the vector is one field, a missing field stands for the whole vector.
  if ((!repeats_names_ || field.form == Field::Form::kAdded) && schema_.spelling.is_missing_number(text)) return;
  const size_t index = &column - dataset_.columns.all().data();
  for_each_value(text, separator.empty() ? "," : separator, [&](std::string_view piece) {
    if (!try_usual(index, piece)) add_dense(column, trim(piece));
  });
}

void TextDecoder::add_dense(const Column& column, std::string_view text) {
  const std::optional<double> number = parse_number(text);
  const bool is_plain = number && !std::isnan(*number) && !schema_.spelling.has_missing_numbers();
  if (is_plain) return writer_.add_number(column, *number, text);
  if (schema_.spelling.is_missing_number(text)) return writer_.add_missing_number(column);
  if (const std::optional<bool> truth = parse_boolean(text, true)) return writer_.add_number(column, *truth ? 1 : 0);
  writer_.add_number(column, read_number(column, text), text);
}

void TextDecoder::add_time(const Column& column, std::string_view text) {
  if (const std::optional<double> time = parse_time(text)) return writer_.set_time(*time);
  if (!schema_.spelling.is_missing_number(text)) reject_time(column, text, "2026-01-31 09:30:00, or as a number");
}

void TextDecoder::reject_time(const Column& column, std::string_view text, std::string_view forms) {
  writer_.reject(&column, quote(text) + " is not a time",
                 fmt::format("write it as in {}; if it stands for a missing time, add it to data.missing", forms));
}

void TextDecoder::add_label(const Column& column, std::string_view text) {
  const Label& label = schema_.labels[column.index];
  if (label.kind == LabelKind::kNumber) return writer_.add_number(column, read_number(column, text), text);
  const LabelStyles styles = dataset_.label_styles[column.index];
  if (const std::optional<double> index = parse_label(label, styles, text))
    return writer_.add_class(column, static_cast<size_t>(*index));

  if (label.kind == LabelKind::kClass)
    return writer_.reject(&column,
                          fmt::format("{} is not one of the classes {}", quote(text), list_names(label.classes)));
  if (label.positive_from) return writer_.reject(&column, quote(text) + " is not a finite number");
  writer_.reject(&column,
                 parse_binary_label(text).styles == 0
                     ? quote(text) + " is not a binary label"
                     : fmt::format("{} does not fit the data's other labels, {}", quote(text), describe(styles)),
                 fmt::format("a binary label is one of {}, not a mixture; for other values, give data.label `classes`, "
                             "`positive_from` or `type: number`",
                             describe(kAnyLabelStyle)));
}

// Text that is not a number rejects the row, and gives 0.
double TextDecoder::read_number(const Column& column, std::string_view text) {
  if (const std::optional<double> number = parse_number(text)) return *number;
  writer_.reject(
      &column, quote(text) + " is not a number",
      column.role == Role::kDense
          ? "write it plainly, without units or thousands separators; if it stands for a missing value, add it to "
            "data.missing; for decimal commas in CSV, set data.decimal to \",\""
          : "");
  return 0;
}

std::string TextDecoder::at_column(std::string_view piece) const {
  return fmt::format("column {}: ", piece.data() - writer_.record().text.data() + 1);
}

}  // namespace rectool
