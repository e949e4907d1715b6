#pragma once

#include <optional>
#include <set>

#include "core/base/error.h"
#include "core/config/node.h"

namespace rectool {

// A config of PaddleRec's, with its -o applied. It knows which keys have been asked for.
class PaddleRecFile {
 public:
  static bool recognizes(const Node& config) {
    return config.find("runner") != nullptr || config.find("hyper_parameters") != nullptr;
  }
  // Says whether a key=value is for such a file.
  static bool owns(std::string_view assignment) {
    return assignment.starts_with("runner.") || assignment.starts_with("hyper_parameters.");
  }

  PaddleRecFile(const Path& path, Node config, const Names& overrides);

  const Path& directory() const { return directory_; }

  // Keys are dotted. Null if it is absent.
  const Node* find(std::string_view key);
  const Node& require(std::string_view key);
  std::string text(std::string_view key, const std::string& fallback = "");
  uint64_t count(std::string_view key);
  double number(std::string_view key);
  bool flag(std::string_view key, bool fallback = false);
  std::string path_text(std::string_view key, const std::string& fallback);
  // Data is relative to the file, also where -o names it.
  Node data_path(std::string_view key);

  template <class... Args>
  [[noreturn]] void refuse(std::string_view key, fmt::format_string<Args...> format, Args&&... args) const {
    const Node* node = config_.find_dotted(key);
    throw ConfigError("{}: {}: {}", node != nullptr ? node->origin : name_, key,
                      fmt::format(format, std::forward<Args>(args)...));
  }

  // The keys that nobody has asked for. One that only -o gave is refused if it looks like a typo.
  Names unused() const;

 private:
  std::string name_;
  Path directory_;
  Node config_;
  Node as_written_;                             // for paths, such as 2024_01_31, that may have been in quotes
  std::map<std::string, std::string> written_;  // before -o
  std::set<std::string, std::less<>> asked_;
};

}  // namespace rectool
