#include "core/data/text/json_parser.h"

#include <fmt/format.h>
#include <simdjson.h>

#include "core/data/record.h"

namespace rectool {
namespace {

namespace json = simdjson::ondemand;

struct MalformedJson : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Python writes NaN and Infinity, although JSON does not have them. They are left for their column to judge.
std::string_view scalar_text(std::string_view token) {
  token = trim_space(token);
  if (token == "null") return "";
  const bool is_number = !token.empty() && token.find_first_not_of("+-.0123456789eE") == std::string_view::npos;
  if (is_number || token == "true" || token == "false" || token == "NaN" || token.ends_with("Infinity")) return token;
  throw MalformedJson(quote(token) + " is no value");
}

class ObjectFlattener {
 public:
  // The texts of a record are no longer than the record, so they fit in one buffer that never moves.
  ObjectFlattener(size_t record_bytes, Fields& fields) : fields_(fields), texts_(fields.rewritten.emplace_front()) {
    texts_.reserve(record_bytes);
  }

  void add_members(json::object object, std::string_view prefix, size_t depth) {
    if (depth > kMaxJsonDepth)
      throw MalformedJson(fmt::format("objects are nested deeper than the limit of {}", kMaxJsonDepth));
    for (json::field member : object) {
      const std::string_view key = member.unescaped_key();
      const std::string_view name = prefix.empty() ? keep(key) : dotted(prefix, key);
      json::value value = member.value();
      if (starts_with(value, '{')) {
        add_members(value.get_object(), name, depth + 1);
      } else if (starts_with(value, '[')) {
        add_items(value.get_array(), name);
      } else {
        add(name, text_of(value), Field::Form::kCell);
      }
    }
  }

 private:
  static constexpr size_t kMaxDottedBytes = 1024;

  static bool starts_with(json::value& value, char opening) { return value.raw_json_token().starts_with(opening); }

  void add_items(json::array items, std::string_view name) {
    const size_t before = fields_.items.size();
    for (json::value item : items) {
      const bool is_nested = starts_with(item, '{') || starts_with(item, '[');
      add(name, is_nested ? "" : text_of(item), is_nested ? Field::Form::kNested : Field::Form::kItem);
    }
    if (fields_.items.size() == before) add(name, "", Field::Form::kCell);
  }

  std::string_view text_of(json::value& value) {
    return keep(starts_with(value, '"') ? trim(value.get_string().value()) : scalar_text(value.raw_json_token()));
  }
  std::string_view keep(std::string_view text) {
    const size_t start = texts_.size();
    return std::string_view(texts_.append(text)).substr(start);
  }
  // Each member repeats its prefix, so without a limit a short record could fill the memory.
  std::string_view dotted(std::string_view prefix, std::string_view key) {
    if (prefix.size() + key.size() >= kMaxDottedBytes)
      throw MalformedJson(fmt::format("a dotted name is longer than the limit of {} bytes", kMaxDottedBytes));
    return fields_.keep(fmt::format("{}.{}", prefix, key));
  }
  void add(std::string_view name, std::string_view text, Field::Form form) {
    if (!fields_.add(name, text, form)) throw MalformedJson(fields_.malformed);
  }

  Fields& fields_;
  std::string& texts_;
};

std::string describe_json_error(simdjson::error_code code, std::string_view text) {
  if (code == simdjson::UTF8_ERROR) return "the line is not UTF-8; set data.encoding to the file's encoding";
  return fmt::format("{} is not one whole JSON object; each row must be one, on a line of its own", quote(text));
}

class JsonParser final : public Parser {
 public:
  void split(const Record& record, Fields& fields) const override {
    thread_local json::parser parser;
    thread_local std::string padded;
    const std::string_view text = trim(record.text);
    padded.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    try {
      json::document document = parser.iterate(padded.data(), text.size(), padded.size());
      ObjectFlattener(text.size(), fields).add_members(document.get_object(), "", 1);
      if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
        fields.malformed = describe_json_error(simdjson::TRAILING_CONTENT, text);
    } catch (const simdjson::simdjson_error& error) {
      fields.malformed = describe_json_error(error.error(), text);
    } catch (const MalformedJson& error) {
      fields.malformed = error.what();
    }
  }
  bool repeats_names() const override { return false; }
};

void append_json_string(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    const bool is_special = c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ';
    is_special ? out += fmt::format("\\u{:04x}", static_cast<int>(c)) : out += c;
  }
  out += '"';
}

}  // namespace

std::unique_ptr<Parser> make_json_parser() { return std::make_unique<JsonParser>(); }

// An item becomes a list of its own, since a name may repeat.
std::string as_json_record(const Fields& fields) {
  std::string text = "{";
  for (const Field& field : fields.items) {
    const bool is_item = field.form == Field::Form::kItem;
    if (text.size() > 1) text += ',';
    append_json_string(field.name, text);
    text += is_item ? ":[" : ":";
    append_json_string(field.text, text);
    if (is_item) text += ']';
  }
  return text + "}";
}

}  // namespace rectool
