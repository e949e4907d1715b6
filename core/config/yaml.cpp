#include "core/config/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <sstream>
#include <unordered_map>

#include "core/base/error.h"

namespace rectool {
namespace {

constexpr uint64_t kMaxBytes = uint64_t{4} << 20;
constexpr size_t kMaxValues = 200'000;  // after aliases are expanded
constexpr size_t kMaxDepth = 16;

// Builds Nodes straight from the parser's events, which lets it refuse repeated keys and runaway aliases as they come.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string source, Path base) : source_(std::move(source)), base_(std::move(base)) {}

  Node take() { return std::move(root_); }
  std::string origin(const YAML::Mark& mark) const {
    return source_.starts_with("--") ? source_ : fmt::format("{}:{}", source_, mark.line + 1);
  }

  void OnDocumentStart(const YAML::Mark&) override { ++documents_; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (documents_ == 1) add(make(Node::Kind::kNull, mark), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw ConfigError("{}: an alias refers to the value that holds it", origin(mark));
    charge(found->second, open_.size(), mark);
    add(found->second, YAML::NullAnchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor, const std::string& text) override {
    if (!is_utf8(text)) throw ConfigError("{}: {} is not UTF-8\n  save the file as UTF-8", origin(mark), quote(text));
    Node node = make(Node::Kind::kScalar, mark);
    node.text = text;
    add(std::move(node), anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open_.push_back({make(Node::Kind::kList, mark), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open_.push_back({make(Node::Kind::kMap, mark), anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key;                               // waiting for its value
    std::unordered_map<std::string, std::string> origins;  // of the keys so far
  };

  Node make(Node::Kind kind, const YAML::Mark& mark) {
    if (documents_ > 1) throw ConfigError("{}: a config is one YAML document, and a second starts here", origin(mark));
    Node node;
    node.kind = kind;
    node.origin = origin(mark);
    node.base = base_;
    charge(node, open_.size(), mark);
    return node;
  }

  void charge(const Node& node, size_t depth, const YAML::Mark& mark) {
    if (depth > kMaxDepth) throw ConfigError("{}: nested deeper than the limit of {}", origin(mark), kMaxDepth);
    values_ += 1 + node.text.size() / 64;
    if (values_ > kMaxValues) {
      throw ConfigError("{}: more than the limit of {} values, aliases included", origin(mark),
                        with_commas(kMaxValues));
    }
    for (const Node& item : node.items) charge(item, depth + 1, mark);
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    add(std::move(done.node), done.anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    Open& parent = open_.back();
    if (parent.node.kind == Node::Kind::kList) {
      parent.node.items.push_back(std::move(node));
    } else if (parent.key) {
      node.key = parent.key->text;
      node.origin = parent.key->origin;
      parent.key.reset();
      parent.node.items.push_back(std::move(node));
    } else {
      if (node.kind != Node::Kind::kScalar)
        throw ConfigError("{}: a key must be a name; put it in quotes", node.origin);
      const auto [first, added] = parent.origins.emplace(node.text, node.origin);
      if (!added) throw ConfigError("{}: {} is given twice, first at {}", node.origin, quote(node.text), first->second);
      parent.key = std::move(node);
    }
  }

  std::string source_;
  Path base_;
  Node root_;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Node> anchors_;
  size_t values_ = 0;
  int documents_ = 0;
};

void emit(YAML::Emitter& out, const Node& node, size_t depth) {
  // Sections take a line per key; a slot, a layer or an optimizer fits on one.
  const bool has_maps = std::ranges::any_of(node.items, [](const Node& item) { return item.kind == Node::Kind::kMap; });
  switch (node.kind) {
    case Node::Kind::kNull: out << YAML::Null; break;
    case Node::Kind::kScalar: out << node.text; break;
    case Node::Kind::kList:
      out << YAML::Flow << YAML::BeginSeq;
      for (const Node& item : node.items) emit(out, item, depth + 1);
      out << YAML::EndSeq;
      break;
    case Node::Kind::kMap:
      if (node.items.empty() || (depth >= 2 && !has_maps)) out << YAML::Flow;
      out << YAML::BeginMap;
      for (const Node& item : node.items) {
        out << YAML::Key << item.key << YAML::Value;
        emit(out, item, depth + 1);
      }
      out << YAML::EndMap;
      break;
  }
}

// What breaks a file and cannot be seen in it. The parser blames a later line, or none.
std::string hidden_cause(std::string_view text) {
  if (const size_t at = text.find(":\u00a0"); at != std::string_view::npos) {
    return fmt::format("\n  line {} has a no-break space after its colon; type a plain one",
                       1 + std::ranges::count(text.substr(0, at), '\n'));
  }
  const bool returns_only = text.find('\r') != std::string_view::npos && text.find('\n') == std::string_view::npos;
  return returns_only ? "\n  its lines end in carriage returns; save it with LF or CRLF" : "";
}

}  // namespace

Node parse_yaml(const std::string& text, const std::string& source, const Path& base) {
  TreeBuilder builder(source, base);
  std::istringstream stream(text);
  try {
    YAML::Parser parser(stream);
    // Not a loop: on some malformed input the parser finds empty documents for ever.
    if (parser.HandleNextDocument(builder)) parser.HandleNextDocument(builder);
  } catch (const YAML::Exception& error) {
    // Escaped, the line shows what an editor hides: tabs, no-break spaces, carriage returns.
    std::istringstream lines(text);
    std::string line;
    for (int number = 0; number <= error.mark.line; ++number) std::getline(lines, line);
    throw ConfigError("{}: not valid YAML: {}, in {}{}", builder.origin(error.mark), printable(error.msg), quote(line),
                      line.starts_with('\t') ? "\n  indent with spaces, not tabs" : hidden_cause(text));
  }
  return builder.take();
}

Node load_yaml(const Path& file) {
  std::string text;
  try {
    text = read_file(file, kMaxBytes);
  } catch (const IoError& error) {
    throw ConfigError("{}", error.what());
  }
  Node config = parse_yaml(text, shown(file), std::filesystem::absolute(file).parent_path());
  if (config.kind != Node::Kind::kMap) {
    throw ConfigError("{}: expected lines of `key: value`, such as `data: {{train: clicks.csv}}`{}", shown(file),
                      hidden_cause(text));
  }
  return config;
}

void apply_override(Node& config, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == 0 || equals == std::string_view::npos) {
    throw ConfigError("--set {}: expected key=value, such as train.epochs=3", quote(assignment));
  }
  const std::string_view key = assignment.substr(0, equals);
  if (static_cast<size_t>(std::ranges::count(key, '.')) > kMaxDepth) {
    throw ConfigError("--set {}: nested deeper than the limit of {}", quote(key), kMaxDepth);
  }
  const std::string text(assignment.substr(equals + 1));
  // YAML gives a lone "|" or "," a meaning of its own, but here it can only be a separator.
  Node value =
      text.size() == 1 && text != "~" ? Node(text) : parse_yaml(text, "--set", std::filesystem::current_path());
  value.origin = "--set";
  config.set_dotted(key, value);
}

std::string to_yaml(const Node& node) {
  YAML::Emitter out;
  emit(out, node, 0);
  return std::string(out.c_str()) + "\n";
}

}  // namespace rectool
