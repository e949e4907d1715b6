#pragma once

#include <limits>
#include <optional>

#include <span>
#include "core/base/error.h"
#include "core/config/node.h"

namespace rectool {

// The whole numbers that a key accepts, ends included.
struct Count {
  size_t least = 0;
  size_t most = std::numeric_limits<int64_t>::max();
};

struct Interval {
  double low = 0;
  double high = std::numeric_limits<float>::max();
  bool open_low = false;
  bool open_high = false;
};

inline constexpr Interval kNonNegative{};
inline constexpr Interval kPositive{.open_low = true};
inline constexpr Interval kFraction{.high = 1, .open_high = true};

template <class T>
struct Choice {
  std::string_view name;
  T value;
};

// Reads one map of the config into typed values. Every value that it returns, defaults included, is also written to
// the resolved config, so what a run saves cannot drift from what it used. `finish` refuses the keys that nobody
// asked for, which covers both misspelt and inapplicable ones. Errors are ConfigErrors that start with the origin.
class Section {
 public:
  // Both nodes must outlive the section.
  Section(const Node& given, Node& resolved, std::string path = "");

  Section section(std::string_view key);
  // Reads `key: adam` as `key: {type: adam}`.
  Section typed_section(std::string_view key);
  // The entries of a map from names to options. A name, or a list of them, stands for entries without options.
  std::vector<Section> entries(std::string_view key);

  bool has(std::string_view key);
  std::optional<size_t> count(std::string_view key, Count range);
  size_t count(std::string_view key, size_t fallback, Count range);
  // One number stands for a list of one, here and in `names`.
  std::vector<size_t> counts(std::string_view key, const std::vector<size_t>& fallback, Count range);
  std::optional<double> number(std::string_view key, Interval range);
  double number(std::string_view key, double fallback, Interval range);
  bool flag(std::string_view key, bool fallback);
  std::optional<std::string> text(std::string_view key);
  std::string text(std::string_view key, const std::string& fallback);
  Names names(std::string_view key, const Names& fallback = {});
  // It works as `names` does, but an item may be empty.
  Names texts(std::string_view key, const Names& fallback);
  // The paths are made absolute.
  std::vector<Path> paths(std::string_view key);
  std::optional<Path> path(std::string_view key);

  // Without a fallback the key is required.
  size_t choose(std::string_view key, const Names& choices, std::string_view fallback = "");
  template <class Choices>
  const auto& choice(std::string_view key, const Choices& choices, std::string_view fallback = "") {
    return choices[choose(key, names_of(choices), fallback)];
  }

  // The caller has found that `key` does not apply, because of the keys in `causes`. If one of those comes from a later
  // layer, the key was fine where it was written, and from now on reads as absent. Otherwise it stays, to be refused.
  void drop_if_overruled(std::string_view key, std::initializer_list<std::string_view> causes);

  // Refuses the keys that nobody asked for. Where the key `chosen_by` decides which others apply, `subject` names its
  // choice, such as "adagrad". If that choice comes from a later layer, keys of the earlier choice are passed over.
  // Those are among `known`, if the keys of all the choices are given; otherwise they are any that look like no typo.
  void finish(std::string_view subject = "", std::string_view chosen_by = "type",
              std::span<const std::string_view> known = {}) const;

  const std::string& name() const { return given_->key; }
  // The value as written, for the few keys that take more than one form.
  const Node* peek(std::string_view key) const { return given_->find(key); }
  void require(std::string_view key, std::string_view advice = "");

  // An empty `key` blames the section itself.
  template <class... Args>
  [[noreturn]] void fail(std::string_view key, fmt::format_string<Args...> format, Args&&... args) const {
    throw ConfigError("{}: {}", place(key), fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  std::string place(std::string_view key) const;
  std::string dotted(std::string_view key) const;
  bool is_overruled(const Node& item, std::string_view cause) const;
  const Node* ask(std::string_view key);
  const std::string& scalar(std::string_view key, const Node& node) const;
  std::vector<const Node*> scalars(std::string_view key, const Node& node) const;
  size_t to_count(std::string_view key, const Node& node, Count range) const;
  Section adopt(std::string_view key, Node given);

  template <class T>
  T keep(std::string_view key, T value) {
    resolved_->set(key, Node(value));
    return value;
  }

  const Node* given_;
  std::shared_ptr<const Node> owner_;  // of `given_`, where it was rewritten from a short form
  Node* resolved_;
  std::string path_;
  Names asked_;
  Names dropped_;
};

}  // namespace rectool
