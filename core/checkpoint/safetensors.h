#pragma once

#include <bit>
#include <map>
#include <vector>

#include "core/base/file.h"

// The safetensors format: a little-endian length, a JSON header of that length, and the tensors back to back.
namespace rectool {

static_assert(std::endian::native == std::endian::little, "tensors are stored as they lie in memory");

enum class DataType { kU8, kF32, kU64 };

struct TensorSpec {
  std::string name;
  DataType type = DataType::kF32;
  std::vector<uint64_t> shape;
};

// Tensors may be filled in any order, a piece at a time, so none has to be in memory whole.
class SafetensorsWriter {
 public:
  SafetensorsWriter(const Path& path, std::vector<TensorSpec> tensors);

  template <class T>
  void append(const std::string& name, std::span<T> values) {
    file_.write_at(claim(name, values.size_bytes()), values);
  }
  // Checks that every tensor is full, and gives the file, which is still to be synced.
  File finish();

 private:
  struct Space {
    uint64_t next;
    uint64_t end;
  };

  uint64_t claim(const std::string& name, uint64_t bytes);

  File file_;
  std::map<std::string, Space> spaces_;
};

// Checks the header against the file's size, so a shape that it gives is safe to allocate. Faults are IoErrors.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(File file);

  // The length of a tensor's first axis.
  uint64_t rows(const std::string& name) const;
  bool has(const std::string& name) const { return entries_.contains(name); }
  void expect(const TensorSpec& spec) const;

  // Reads a tensor from its element `first` on.
  template <class T>
  void read(const std::string& name, uint64_t first, std::span<T> out) const {
    file_.read_at(find(name).offset + first * sizeof(T), out);
  }

  // Gives a tensor without copying it, by mapping the file into memory. It is valid while the reader exists.
  template <class T>
  std::span<const T> map(const TensorSpec& spec) const {
    const std::span<const std::byte> bytes = map_bytes(spec, alignof(T));
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

 private:
  struct Entry {
    TensorSpec spec;
    uint64_t offset;
  };

  void read_header();
  std::span<const std::byte> map_bytes(const TensorSpec& spec, size_t alignment) const;
  const Entry& find(const std::string& name) const;

  File file_;
  std::map<std::string, Entry> entries_;
  mutable std::shared_ptr<void> mapping_;  // made on first use
};

}  // namespace rectool
