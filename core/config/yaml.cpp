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

// yaml-cpp lets a quote that is never closed run to the end of the text. So a comment is added there, and a value that
// holds it has done that.
constexpr std::string_view kLastComment = "#rectool:end-of-text";

// The comment is added in the text's own encoding, which yaml-cpp recognizes by its byte order mark.
std::string with_last_comment(const std::string& text) {
  const bool little = text.starts_with("\xff\xfe");
  const bool big = text.starts_with("\xfe\xff");
  std::string longer = text;
  for (const char c : fmt::format("\n{}\n", kLastComment))
    longer.append(big ? 1 : 0, '\0').append(1, c).append(little ? 1 : 0, '\0');
  return longer;
}

// Builds Nodes straight from the parser's events, which lets it refuse repeated keys and runaway aliases as they come.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string source, Path base) : source_(std::move(source)), base_(std::move(base)) {}

  Node take() { return std::move(root_); }
  std::string origin(const YAML::Mark& mark) const {
    return source_.starts_with("--") ? source_ : fmt::format("{}:{}", source_, mark.line + 1);
  }

  int documents() const { return documents_; }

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
    if (text.find(kLastComment) != std::string::npos)
      throw ConfigError("{}: not valid YAML: the quote that opens here is never closed", origin(mark));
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
    if (done.origins.contains("<<")) merge(done);
    add(std::move(done.node), done.anchor);
  }

  // `<<: *other` adds the other map's keys, or those of several, where this one does not have its own.
  static void merge(Open& map) {
    for (Node& own : std::exchange(map.node.items, {})) {
      if (own.key != "<<") {
        map.node.items.push_back(std::move(own));
        continue;
      }
      for (const Node& source : own.kind == Node::Kind::kList ? own.items : NodeList(&own, &own + 1)) {
        if (source.kind != Node::Kind::kMap) throw ConfigError("{}: `<<` takes a map, or a list of maps", own.origin);
        for (const Node& item : source.items) {
          if (map.origins.emplace(item.key, item.origin).second) map.node.items.push_back(item);
        }
      }
    }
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

// Finds an invisible character that breaks a file. The parser would blame a later line, or none.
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
  std::istringstream stream(with_last_comment(text));
  try {
    YAML::Parser parser(stream);
    // This is not a loop, because on some malformed input the parser finds empty documents for ever.
    if (parser.HandleNextDocument(builder)) parser.HandleNextDocument(builder);
  } catch (const YAML::Exception& error) {
    // Escaped, the line shows what an editor hides: tabs, no-break spaces, carriage returns.
    std::istringstream lines(text);
    std::string line;
    YAML::Mark mark = error.mark;
    mark.line = std::min(mark.line, static_cast<int>(std::ranges::count(text, '\n')));
    for (int number = 0; number <= mark.line; ++number) std::getline(lines, line);
    throw ConfigError("{}: not valid YAML: {}, in {}{}", builder.origin(mark), printable(error.msg), quote(line),
                      line.starts_with('\t') ? "\n  indent with spaces, not tabs" : hidden_cause(text));
  }
  // The parser takes what follows a closing bracket for a document that is empty.
  if (builder.documents() > 1 && source.starts_with("--"))
    throw ConfigError("{}: not valid YAML: something follows the value in {}\n  put all of it in quotes", source,
                      quote(text));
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

// Only brackets, quotes and `key: value` have YAML's meaning. In a command or a separator, "#", "|" and "*" are text.
static Node parse_typed_value(const std::string& text) {
  const Path base = std::filesystem::current_path();
  const std::string_view bare = text.size() == 1 ? text : trim(text);
  if (bare.size() > 1 && bare.find_first_of("[{\"'") == 0) return parse_yaml(text, "--set", base);
  if (bare.empty() || bare == "~" || lower_case(bare) == "null") return {};
  if (bare.find(": ") != std::string_view::npos && bare.find(' ') > bare.find(':'))
    return parse_yaml(text, "--set", base);
  if (!is_utf8(bare)) throw ConfigError("--set: {} is not UTF-8", quote(bare));
  Node value{std::string(bare)};
  value.base = base;
  return value;
}

Assignment parse_assignment(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == 0 || equals == std::string_view::npos) {
    throw ConfigError("--set {}: expected key=value, such as train.epochs=3", quote(assignment));
  }
  const std::string_view key = assignment.substr(0, equals);
  if (static_cast<size_t>(std::ranges::count(key, '.')) > kMaxDepth) {
    throw ConfigError("--set {}: nested deeper than the limit of {}", quote(key), kMaxDepth);
  }
  Node value = parse_typed_value(std::string(assignment.substr(equals + 1)));
  value.origin = "--set";
  value.set_layer(ConfigLayer::kTyped);
  return {std::string(key), std::move(value)};
}

std::string to_yaml(const Node& node) {
  YAML::Emitter out;
  emit(out, node, 0);
  return std::string(out.c_str()) + "\n";
}

}  // namespace rectool
