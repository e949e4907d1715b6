#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/base/error.h"

// Values as they travel between processes: little-endian, unpadded, and each array after its length.
namespace rectool {

template <class T>
concept Plain =
    std::is_trivially_copyable_v<T> && !std::is_enum_v<T> && !std::is_same_v<T, bool> && !std::is_pointer_v<T>;

class ByteWriter {
 public:
  void reserve(size_t bytes) { bytes_.reserve(bytes); }

  template <Plain T>
  ByteWriter& put(const T& value) {
    return append(std::span(&value, 1));
  }
  template <class Values>
  ByteWriter& put_array(const Values& values) {
    return put<uint64_t>(values.size()).append(std::span(values));
  }
  // More of an array whose length has been put.
  template <Plain T>
  ByteWriter& append(std::span<T> values) {
    bytes_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    return *this;
  }

  // Overwrites bytes that were put earlier.
  template <Plain T>
  void put_at(size_t offset, const T& value) {
    std::copy_n(reinterpret_cast<const char*>(&value), sizeof value, &bytes_[offset]);
  }

  size_t size() const { return bytes_.size(); }
  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Trusts no length that it reads, and no alignment. What does not fit is a ClusterError.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  template <Plain T>
  T get() {
    T value{};
    take(std::span(&value, 1));
    return value;
  }
  // A number, flag or enumerator from 0 to `most`.
  template <class T>
  T get_up_to(T most) {
    const auto value = get<uint64_t>();
    if (value > static_cast<uint64_t>(most)) throw ClusterError("malformed message: {} is out of range", value);
    return static_cast<T>(value);
  }
  // The length of a list whose items each take at least `item_bytes`.
  size_t get_length(size_t item_bytes) { return get_up_to(rest_.size() / item_bytes); }

  template <class Values>
  Values get_array() {
    Values values;
    values.resize(get_length(sizeof(typename Values::value_type)));
    take(std::span(values));
    return values;
  }
  std::string get_text() { return get_array<std::string>(); }

  void expect_length(size_t length) {
    if (const auto found = get<uint64_t>(); found != length) {
      throw ClusterError("malformed message: an array of {} where {} are expected", found, length);
    }
  }
  template <Plain T>
  void get_into(std::span<T> out) {
    expect_length(out.size());
    take(out);
  }
  // More of an array whose length has been read.
  template <Plain T>
  void take(std::span<T> out) {
    // With std::ranges::copy, GCC 12 would go a byte at a time.
    take_bytes(out.size_bytes()).copy(reinterpret_cast<char*>(out.data()), out.size_bytes());
  }
  std::string_view take_bytes(size_t count) {
    if (count > rest_.size()) throw ClusterError("malformed message: it ends early");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  size_t left() const { return rest_.size(); }
  bool done() const { return rest_.empty(); }
  void finish() const {
    if (!rest_.empty()) throw ClusterError("malformed message: {} bytes too long", rest_.size());
  }

 private:
  std::string_view rest_;
};

}  // namespace rectool
