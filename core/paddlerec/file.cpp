#include "core/paddlerec/file.h"

#include "core/config/yaml.h"

namespace rectool {
namespace {

// PaddleRec reads YAML 1.1, in which `no` is false, 1_000 is a number, and 010 is eight.
void read_as_yaml_1_1(Node& node) {
  for (Node& item : node.items) read_as_yaml_1_1(item);
  std::string& text = node.text;
  if (const std::string word = lower_case(text); word == "yes" || word == "on" || word == "no" || word == "off")
    text = word == "yes" || word == "on" ? "true" : "false";
  if (text.find_first_of("0123456789") != 0) return;
  std::string digits = text;
  std::erase(digits, '_');
  char* end = nullptr;
  const uint64_t whole = std::strtoull(digits.c_str(), &end, 0);
  if (*end == '\0') {
    text = std::to_string(whole);
  } else if (parse_number(digits)) {
    text = digits;
  }
}

}  // namespace

PaddleRecFile::PaddleRecFile(const Path& path, Node config, const Names& overrides)
    : name_(shown(path)),
      directory_(std::filesystem::absolute(path).lexically_normal().parent_path()),
      config_(std::move(config)),
      written_(config_.flatten()) {
  for (const std::string& assignment : overrides) {
    if (owns(assignment)) parse_assignment(assignment).apply_to(config_);
  }
  as_written_ = config_;
  read_as_yaml_1_1(config_);
}

const Node* PaddleRecFile::find(std::string_view key) {
  asked_.emplace(key);
  return config_.find_dotted(key);
}

const Node& PaddleRecFile::require(std::string_view key) {
  const Node* node = find(key);
  if (node == nullptr) refuse(key, "required for this model\n  if it is another, say which with --model");
  return *node;
}

std::string PaddleRecFile::text(std::string_view key, const std::string& fallback) {
  const Node* node = find(key);
  return node != nullptr ? node->text : fallback;
}

std::string PaddleRecFile::path_text(std::string_view key, const std::string& fallback) {
  return find(key) != nullptr ? as_written_.find_dotted(key)->text : fallback;
}

uint64_t PaddleRecFile::count(std::string_view key) {
  const std::optional<uint64_t> value = parse_canonical(require(key).text);
  if (!value) refuse(key, "expected a whole number, found {}", quote(require(key).text));
  return *value;
}

double PaddleRecFile::number(std::string_view key) {
  const std::optional<double> value = parse_number(require(key).text);
  if (!value) refuse(key, "expected a number, found {}", quote(require(key).text));
  return *value;
}

bool PaddleRecFile::flag(std::string_view key, bool fallback) {
  const std::string word = lower_case(text(key, fallback ? "1" : "0"));
  if (word != "true" && word != "false" && word != "1" && word != "0")
    refuse(key, "expected True or False, found {}", quote(word));
  return word == "true" || word == "1";
}

Node PaddleRecFile::data_path(std::string_view key) {
  require(key);
  Node path = *as_written_.find_dotted(key);
  if (path.kind != Node::Kind::kScalar)
    refuse(key, "expected one directory; a list is for streaming, which rectool does not do");
  path.text = (directory_ / path.text).lexically_normal();
  return path;
}

Names PaddleRecFile::unused() const {
  Names keys;
  for (const auto& entry : config_.flatten()) {
    const std::string& key = entry.first;
    if (asked_.contains(key)) continue;
    // The prefixes make all keys look alike, so it is their last parts that are compared.
    const auto last_part = [](const std::string& text) { return text.substr(text.rfind('.') + 1); };
    for (const std::string& known : asked_) {
      if (written_.contains(key) || suggestion(last_part(key), Names{last_part(known)}).empty()) continue;
      refuse(key, "unknown key; did you mean {}?", quote(known));
    }
    keys.push_back(key);
  }
  return keys;
}

}  // namespace rectool
