#include "core/data/events/entities.h"

namespace rectool {
namespace {

void write_texts(const Names& texts, ByteWriter& out) {
  out.put<uint64_t>(texts.size());
  for (const std::string& text : texts) out.put_array(text);
}

Names read_texts(ByteReader& in) {
  Names texts(in.get_length(sizeof(uint64_t)));
  for (std::string& text : texts) text = in.get_text();
  return texts;
}

}  // namespace

std::optional<Key> key_of_id(std::string_view id, const SpellingRules& spelling) {
  std::string scratch;
  const std::string_view canonical = spelling.canonical(id, false, scratch).value_or(id);
  return canonical.empty() ? std::nullopt : std::optional(key_of(canonical));
}

std::optional<uint32_t> Entities::find(Key key) const {
  const uint32_t* number = numbers_.find(key);
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

uint32_t Entities::add(Key key, std::string_view id) {
  uint32_t& number = numbers_[key];
  if (numbers_.size() > ids_.size()) {
    number = ids_.size();
    ids_.emplace_back(id);
  }
  return number;
}

void Entities::describe(uint32_t number, std::span<const Field> fields) {
  ByteWriter packed;
  packed.put<uint32_t>(fields.size());
  for (const Field& field : fields) {
    const size_t column = std::ranges::find(columns_, field.name) - columns_.begin();
    if (column == columns_.size()) columns_.emplace_back(field.name);
    packed.put<uint32_t>(column).put(static_cast<uint8_t>(field.form)).put_array(field.text);
  }
  descriptions_.resize(ids_.size());
  descriptions_[number] = packed.take();
}

void Entities::add_description(uint32_t number, Fields& fields) const {
  if (!is_described(number)) return;
  ByteReader packed(descriptions_[number]);
  for (auto left = packed.get<uint32_t>(); left > 0; --left) {
    const std::string& name = columns_.at(packed.get<uint32_t>());
    const auto form = static_cast<Field::Form>(packed.get<uint8_t>());
    fields.add(name, packed.take_bytes(packed.get_length(1)), form);
  }
}

std::string Entities::text_of(uint32_t number, std::string_view column) const {
  Fields fields;
  add_description(number, fields);
  std::string text;
  for (const Field& field : fields.items) {
    if (field.name == column) text.append(text.empty() ? "" : " ").append(field.text);
  }
  return text;
}

void Entities::write(ByteWriter& out) const {
  write_texts(ids_, out);
  for (const auto& entry : numbers_.entries()) out.put(entry.key);
  write_texts(columns_, out);
  write_texts(descriptions_, out);
}

Entities Entities::read(ByteReader& in) {
  Entities entities;
  for (const std::string& id : read_texts(in)) entities.add(in.get<Key>(), id);
  entities.columns_ = read_texts(in);
  entities.descriptions_ = read_texts(in);
  return entities;
}

}  // namespace rectool
