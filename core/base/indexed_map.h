#pragma once

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace rectool {

// The object type of Json: a map from strings that keeps their order, as nlohmann's ordered_map does, but finds a key
// in constant time. Some objects have an entry for each of 100,000 classes.
template <class Key, class T, class Compare, class Allocator>
class IndexedMap : public std::vector<std::pair<Key, T>> {
  using Entries = std::vector<std::pair<Key, T>>;

 public:
  // NOLINTBEGIN(readability-identifier-naming): the JSON library looks for these names.
  using key_type = Key;
  using mapped_type = T;
  using key_compare = std::equal_to<>;
  using typename Entries::const_iterator;
  using typename Entries::iterator;
  // NOLINTEND(readability-identifier-naming)

  IndexedMap() = default;
  template <class Iterator>
  IndexedMap(Iterator first, Iterator last) {
    for (; first != last; ++first) emplace(first->first, first->second);
  }

  iterator find(std::string_view key) { return this->begin() + place_of(key); }
  const_iterator find(std::string_view key) const { return this->begin() + place_of(key); }
  size_t count(std::string_view key) const { return find(key) == this->end() ? 0 : 1; }

  template <class Value>
  std::pair<iterator, bool> emplace(std::string_view key, Value&& value) {
    if (const auto found = find(key); found != this->end()) return {found, false};
    this->emplace_back(Key(key), std::forward<Value>(value));
    index_new_entries();
    return {this->end() - 1, true};
  }
  std::pair<iterator, bool> insert(const typename Entries::value_type& entry) {
    return emplace(entry.first, entry.second);
  }
  T& operator[](std::string_view key) { return emplace(key, T()).first->second; }

  iterator erase(const_iterator entry) {
    const auto next = Entries::erase(entry);
    places_.clear();
    index_new_entries();
    return next;
  }
  void clear() {
    Entries::clear();
    places_.clear();
  }

 private:
  // Up to so many entries, looking at each is faster than hashing.
  static constexpr size_t kMaxUnindexed = 16;

  static size_t hash_of(std::string_view key) { return std::hash<std::string_view>()(key); }

  void index_new_entries() {
    while (this->size() > kMaxUnindexed && places_.size() < this->size())
      places_.emplace(hash_of(this->data()[places_.size()].first), places_.size());
  }

  // The size, if it is absent.
  ptrdiff_t place_of(std::string_view key) const {
    if (places_.empty()) return std::ranges::find(*this, key, &Entries::value_type::first) - this->begin();
    const auto [first, last] = places_.equal_range(hash_of(key));
    const auto found =
        std::find_if(first, last, [&](const auto& each) { return this->data()[each.second].first == key; });
    return found == last ? std::ssize(*this) : found->second;
  }

  std::unordered_multimap<size_t, ptrdiff_t> places_;  // by the key's hash
};

}  // namespace rectool
