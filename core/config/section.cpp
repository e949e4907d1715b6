#include "core/config/section.h"

#include <algorithm>
#include <cmath>

#include <set>
#include "core/base/machine.h"

namespace rectool {
namespace {

std::string describe(const Node& node) {
  if (node.kind == Node::Kind::kScalar) return quote(node.text);
  if (node.kind == Node::Kind::kNull) return "nothing";
  return node.kind == Node::Kind::kList ? "a list" : "a map";
}

std::string describe(Count range) {
  if (range.most == Count().most) return fmt::format("a whole number, {} or more", range.least);
  return fmt::format("a whole number from {} to {}", range.least, range.most);
}

std::string describe(Interval range) {
  if (range.high == Interval().high)
    return fmt::format("a finite number {} {}", range.open_low ? ">" : ">=", range.low);
  return fmt::format("a number in {}{}, {}{}", range.open_low ? '(' : '[', range.low, range.high,
                     range.open_high ? ')' : ']');
}

bool contains(Interval range, double value) {
  return (range.open_low ? value > range.low : value >= range.low) &&
         (range.open_high ? value < range.high : value <= range.high);
}

// The shell does not expand a ~ in a file, or after `--set key=`.
Path path_of(const Node& node) {
  const std::optional<std::string> home = node.text.starts_with("~/") ? environment("HOME") : std::nullopt;
  return std::filesystem::absolute(node.base / (home ? *home + node.text.substr(1) : node.text)).lexically_normal();
}

// `beta1` and `l1` are near other keys on purpose.
bool is_typo(const std::string& key, const Names& known) {
  return !key.empty() && std::isdigit(static_cast<unsigned char>(key.back())) == 0 && !suggestion(key, known).empty();
}

Names keys_of(const Node& map) {
  Names keys;
  for (const Node& item : map.items) keys.push_back(item.key);
  return keys;
}

}  // namespace

Section::Section(const Node& given, Node& resolved, std::string path)
    : given_(&given), resolved_(&resolved), path_(std::move(path)) {
  if (given.kind != Node::Kind::kMap && given.kind != Node::Kind::kNull) {
    fail("", "expected `key: value` pairs, found {}", describe(given));
  }
  resolved.kind = Node::Kind::kMap;
}

Section Section::adopt(std::string_view key, Node given) {
  given.key = key;
  auto owner = std::make_shared<const Node>(std::move(given));
  Section section(*owner, resolved_->child(key), dotted(key));
  section.owner_ = std::move(owner);
  return section;
}

Section Section::section(std::string_view key) {
  const Node* node = ask(key);
  return adopt(key, node != nullptr ? *node : Node());
}

Section Section::typed_section(std::string_view key) {
  const Node* node = ask(key);
  if (node == nullptr || node->kind != Node::Kind::kScalar) return section(key);
  return adopt(key, node->as_typed());
}

std::vector<Section> Section::entries(std::string_view key) {
  const Node* node = ask(key);
  if (node == nullptr) return {};
  if (node->kind != Node::Kind::kMap) {
    std::set<std::string_view> names;
    for (const Node* item : scalars(key, *node)) {
      if (!names.insert(item->text).second) fail(key, "{} is given twice", quote(item->text));
    }
  }
  Section parent = adopt(key, node->as_entries());
  std::vector<Section> sections;
  for (const Node& item : parent.given_->items) sections.push_back(parent.adopt(item.key, item));
  return sections;
}

const Node* Section::ask(std::string_view key) {
  if (std::ranges::find(asked_, key) == asked_.end()) asked_.emplace_back(key);
  return std::ranges::count(dropped_, key) > 0 ? nullptr : given_->find(key);
}

bool Section::is_overruled(const Node& item, std::string_view cause) const {
  const Node* found = given_->items.find(cause);
  return found != nullptr && found->layer > item.layer;
}

void Section::drop_if_overruled(std::string_view key, std::initializer_list<std::string_view> causes) {
  const Node* item = given_->find(key);
  if (item != nullptr &&
      std::ranges::any_of(causes, [&](std::string_view cause) { return is_overruled(*item, cause); }))
    dropped_.emplace_back(key);
}

bool Section::has(std::string_view key) { return ask(key) != nullptr; }

void Section::require(std::string_view key, std::string_view advice) {
  if (has(key)) return;
  for (const std::string& given : keys_of(*given_)) {
    const std::string hint = suggestion(given, Names{std::string(key)});
    if (given != key && !hint.empty()) fail(given, "unknown key{}", hint);
  }
  fail(key, "required{}{}", advice.empty() ? "" : "\n  ", advice);
}

const std::string& Section::scalar(std::string_view key, const Node& node) const {
  if (node.kind != Node::Kind::kScalar) fail(key, "expected a single value, found {}", describe(node));
  return node.text;
}

std::vector<const Node*> Section::scalars(std::string_view key, const Node& node) const {
  std::vector<const Node*> items;
  if (node.kind != Node::Kind::kList) items.push_back(&node);
  for (const Node& item : node.items) items.push_back(&item);
  for (const Node* item : items) {
    if (scalar(key, *item).empty()) fail(key, "must not be empty");
  }
  return items;
}

size_t Section::to_count(std::string_view key, const Node& node, Count range) const {
  const std::optional<uint64_t> value = parse_canonical(scalar(key, node));
  if (!value || *value < range.least || *value > range.most) {
    fail(key, "expected {}, found {}{}", describe(range), describe(node),
         !value && parse_number(node.text) ? "\n  write digits only, without a leading zero" : "");
  }
  return *value;
}

std::optional<size_t> Section::count(std::string_view key, Count range) {
  const Node* node = ask(key);
  if (node == nullptr) return std::nullopt;
  return keep(key, to_count(key, *node, range));
}

size_t Section::count(std::string_view key, size_t fallback, Count range) {
  return keep(key, count(key, range).value_or(fallback));
}

std::vector<size_t> Section::counts(std::string_view key, const std::vector<size_t>& fallback, Count range) {
  const Node* node = ask(key);
  if (node == nullptr) return keep(key, fallback);
  std::vector<size_t> values;
  for (const Node* item : scalars(key, *node)) values.push_back(to_count(key, *item, range));
  return keep(key, values);
}

std::optional<double> Section::number(std::string_view key, Interval range) {
  const Node* node = ask(key);
  if (node == nullptr) return std::nullopt;
  const std::optional<double> value = parse_number(scalar(key, *node));
  if (!value || !contains(range, *value)) fail(key, "expected {}, found {}", describe(range), describe(*node));
  return keep(key, *value);
}

double Section::number(std::string_view key, double fallback, Interval range) {
  return keep(key, number(key, range).value_or(fallback));
}

bool Section::flag(std::string_view key, bool fallback) {
  const Node* node = ask(key);
  if (node == nullptr) return keep(key, fallback);
  const std::string word = lower_case(scalar(key, *node));
  const bool yes = word == "true" || word == "yes" || word == "on";
  if (!yes && word != "false" && word != "no" && word != "off") {
    fail(key, "expected true or false, found {}", describe(*node));
  }
  return keep(key, yes);
}

std::optional<std::string> Section::text(std::string_view key) {
  const Node* node = ask(key);
  if (node == nullptr) return std::nullopt;
  if (scalar(key, *node).empty()) fail(key, "must not be empty");
  return keep(key, node->text);
}

std::string Section::text(std::string_view key, const std::string& fallback) {
  return keep(key, text(key).value_or(fallback));
}

Names Section::names(std::string_view key, const Names& fallback) {
  const Node* node = ask(key);
  if (node == nullptr) return fallback.empty() ? fallback : keep(key, fallback);
  Names values;
  for (const Node* item : scalars(key, *node)) values.push_back(item->text);
  return keep(key, values);
}

Names Section::texts(std::string_view key, const Names& fallback) {
  const Node* node = ask(key);
  if (node == nullptr) return keep(key, fallback);
  Names values;
  if (node->kind != Node::Kind::kList) values.push_back(scalar(key, *node));
  for (const Node& item : node->items) {
    if (item.kind == Node::Kind::kNull) fail(key, "YAML reads a bare null as nothing\n  put it in quotes");
    values.push_back(scalar(key, item));
  }
  return keep(key, values);
}

std::vector<Path> Section::paths(std::string_view key) {
  const Node* node = ask(key);
  if (node == nullptr) return {};
  Names values;
  for (const Node* item : scalars(key, *node)) {
    values.push_back(is_standard_input(item->text) && key != "output" ? item->text : path_of(*item).string());
  }
  resolved_->set(key, values.size() == 1 ? Node(values.front()) : Node(values));
  return {values.begin(), values.end()};
}

std::optional<Path> Section::path(std::string_view key) {
  if (!text(key)) return std::nullopt;
  return paths(key).front();
}

size_t Section::choose(std::string_view key, const Names& choices, std::string_view fallback) {
  constexpr size_t kChoicesShown = 64;
  if (fallback.empty()) require(key, "one of " + list_names(choices, kChoicesShown));
  const std::string name = text(key, std::string(fallback));
  const auto found = std::ranges::find(choices, name);
  if (found == choices.end()) {
    fail(key, "unknown value {}{}\n  one of {}", quote(name), suggestion(name, choices),
         list_names(choices, kChoicesShown));
  }
  return found - choices.begin();
}

void Section::finish(std::string_view subject, std::string_view chosen_by,
                     std::span<const std::string_view> known) const {
  for (const Node& item : given_->items) {
    if (std::ranges::find(asked_, item.key) != asked_.end()) continue;
    const bool may_be_known = known.empty() ? !is_typo(item.key, asked_) : std::ranges::count(known, item.key) > 0;
    if (may_be_known && is_overruled(item, chosen_by)) continue;
    fail(item.key, "{}{}\n  the keys here are {}",
         subject.empty() ? "unknown key" : fmt::format("not a key of {}", subject), suggestion(item.key, asked_),
         list_names(asked_, SIZE_MAX));
  }
}

std::string Section::dotted(std::string_view key) const {
  return path_ + (path_.empty() || key.empty() ? "" : ".") + printable(key);
}

std::string Section::place(std::string_view key) const {
  const Node* item = given_->items.find(key);
  const std::string& origin = item == nullptr || item->origin.empty() ? given_->origin : item->origin;
  return origin.empty() ? dotted(key) : origin + ": " + dotted(key);
}

}  // namespace rectool
