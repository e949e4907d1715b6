#include "core/data/text/token_parsers.h"

#include <fmt/format.h>

#include <algorithm>

#include <array>
#include "core/data/record.h"
#include "kernels/cpu/byte_marks.h"

namespace rectool {
namespace {

// A record's tokens in turn, each cut at its first colon.
class Tokens {
 public:
  Tokens(std::string_view record, Fields& fields)
      : start_(record.data()), at_(start_), end_(start_ + record.size()), fields_(fields) {
    find_marks(record, ':', fields.marks);
    mark_ = fields.marks.data();
  }

  // Returns false at the end, and if the record is malformed.
  bool next() {
    while (at_ != end_) {
      token_ = token_ == nullptr ? start_ : at_ + 1;
      colon_ = at_ = start_ + *mark_++;
      while (at_ != end_ && *at_ == ':') at_ = start_ + *mark_++;
      if (at_ != end_ && !is_blank(*at_)) return refuse("holds a control character");
      if (token_ != at_) return true;
    }
    return false;
  }

  std::string_view whole() const { return {token_, at_}; }
  bool has_colon() const { return colon_ != at_; }
  std::string_view before() const { return {token_, colon_}; }
  std::string_view after() const { return {has_colon() ? colon_ + 1 : at_, at_}; }

  // Always false.
  bool refuse(std::string_view complaint) {
    complain(fields_, token_ - start_, {token_, end_}, complaint);
    return false;
  }

 private:
  // Static, so that the members can stay in registers.
  [[gnu::cold, gnu::noinline]] static void complain(Fields& fields, ptrdiff_t offset, std::string_view rest,
                                                    std::string_view complaint) {
    fields.malformed =
        fmt::format("column {}: {} {}", offset + 1, quote(rest.substr(0, rest.find_first_of(" \t"))), complaint);
  }

  const char* start_;
  const char* at_;
  const char* end_;
  const char* token_ = nullptr;
  const char* colon_ = nullptr;
  const uint32_t* mark_ = nullptr;
  Fields& fields_;
};

// name:value
class SlotParser final : public Parser {
 public:
  [[gnu::flatten]] void split(const Record& record, Fields& fields) const override {
    for (Tokens tokens(record.text, fields); tokens.next();) {
      const bool named = tokens.has_colon() && !tokens.before().empty();
      if (!(named ? fields.add(tokens.before(), tokens.after()) : tokens.refuse("is not of the form name:value")))
        return;
    }
  }
  bool splits_slot_tokens() const override { return true; }
};

// value:name
class FeasignParser final : public Parser {
 public:
  [[gnu::flatten]] void split(const Record& record, Fields& fields) const override {
    for (Tokens tokens(record.text, fields); tokens.next();) {
      const bool named =
          !tokens.before().empty() && !tokens.after().empty() && tokens.after().find(':') == std::string_view::npos;
      if (!(named ? fields.add(tokens.after(), tokens.before()) : tokens.refuse("is not of the form feasign:slot")))
        return;
    }
  }
};

// A label and then index:value or, with fields, field:index:value. A comment starts with #.
class LibsvmParser final : public Parser {
 public:
  explicit LibsvmParser(bool with_fields) : with_fields_(with_fields) {}

  [[gnu::flatten]] void split(const Record& record, Fields& fields) const override {
    Tokens tokens(record.text.substr(0, record.text.find('#')), fields);
    if (!tokens.next()) return;
    // Rows to be scored may have no label.
    bool more = tokens.has_colon() || (fields.add("label", tokens.whole()) && tokens.next());
    while (more) more = add_feature(tokens, fields) && tokens.next();
  }

 private:
  bool add_feature(Tokens& tokens, Fields& fields) const {
    if (tokens.before() == kLibsvmQuery && !tokens.after().empty()) return fields.add(kLibsvmQuery, tokens.after());
    const std::string_view pair = with_fields_ ? tokens.after() : tokens.whole();
    if (tokens.before().empty() || std::ranges::count(pair, ':') != 1 || pair.starts_with(':') || pair.ends_with(':')) {
      return tokens.refuse(with_fields_ ? "is not of the form field:index:value" : "is not of the form index:value");
    }
    return fields.add(with_fields_ ? tokens.before() : kLibsvmSlot, pair);
  }

  bool with_fields_;
};

// Commas separate a sample's id, its click, its conversion, and then any number of field:id.
class AliCcpParser final : public Parser {
 public:
  void split(const Record& record, Fields& fields) const override {
    constexpr std::array<std::string_view, 3> kFirst{"sample_id", "click", "conversion"};
    size_t place = 0;
    for_each_piece(trim(record.text), ",", [&](std::string_view cell) {
      const size_t colon = cell.find(':');
      if (place < kFirst.size()) {
        fields.add(kFirst.at(place), trim(cell));
      } else if (colon != std::string_view::npos) {
        fields.add(trim(cell.substr(0, colon)), trim(cell.substr(colon + 1)));
      } else if (place > kFirst.size() && !trim(cell).empty()) {
        // The fourth cell may be the number of the user's features, which some copies of the data keep.
        fields.malformed = quote(cell) + " is not of the form field:id";
      }
      ++place;
    });
  }
};

// Each column is written as a count, followed by that many values.
class MultislotParser final : public Parser {
 public:
  explicit MultislotParser(Names columns) : columns_(std::move(columns)) {}

  [[gnu::flatten]] void split(const Record& record, Fields& fields) const override {
    Tokens tokens(record.text, fields);
    const auto next_of = [&](const std::string& column) {
      if (tokens.next()) return true;
      if (fields.malformed.empty())
        fields.malformed = fmt::format("the row ends within {}; check data.columns", quote(column));
      return false;
    };
    for (const std::string& column : columns_) {
      if (!next_of(column)) return;
      std::optional<uint64_t> left = parse_canonical(tokens.whole());
      if (!left)
        tokens.refuse(fmt::format("is not a count, with which {} must start; check data.columns", quote(column)));
      for (; left > 0U && next_of(column) && fields.add(column, tokens.whole());) --*left;
      if (!fields.malformed.empty()) return;
    }
    if (tokens.next()) tokens.refuse("comes after the last of data.columns");
  }

 private:
  Names columns_;
};

}  // namespace

std::unique_ptr<Parser> make_token_parser(Format format, const Names& columns) {
  if (format == Format::kFeasign) return std::make_unique<FeasignParser>();
  if (format == Format::kLibsvm || format == Format::kLibffm)
    return std::make_unique<LibsvmParser>(format == Format::kLibffm);
  if (format == Format::kAliCcp) return std::make_unique<AliCcpParser>();
  if (format == Format::kMultislot) return std::make_unique<MultislotParser>(columns);
  return std::make_unique<SlotParser>();
}

}  // namespace rectool
