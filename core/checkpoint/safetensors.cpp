#include "core/checkpoint/safetensors.h"

#include <fmt/ranges.h>

#include <sys/mman.h>
#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/json.h"
#include "core/base/text.h"

namespace rectool {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the reference reader's limit

struct TypeName {
  std::string_view name;
  size_t bytes;
};

constexpr std::array<TypeName, 3> kTypes{{{"U8", 1}, {"F32", 4}, {"U64", 8}}};

std::string_view name_of(DataType type) { return kTypes.at(static_cast<size_t>(type)).name; }

uint64_t bytes_of(const TensorSpec& spec) {
  uint64_t bytes = kTypes.at(static_cast<size_t>(spec.type)).bytes;
  for (const uint64_t length : spec.shape) {
    if (__builtin_mul_overflow(bytes, length, &bytes)) throw std::overflow_error("a tensor's size overflows");
  }
  return bytes;
}

}  // namespace

SafetensorsWriter::SafetensorsWriter(const Path& path, std::vector<TensorSpec> tensors) : file_(File::create(path)) {
  // Wide elements first, so that a reader which maps the file finds every tensor aligned.
  std::ranges::stable_sort(tensors, std::greater(), &TensorSpec::type);
  Json header = Json::object();
  uint64_t offset = 0;
  for (const TensorSpec& spec : tensors) {
    const uint64_t end = offset + bytes_of(spec);
    header[spec.name] = {{"dtype", name_of(spec.type)}, {"shape", spec.shape}, {"data_offsets", {offset, end}}};
    if (!spaces_.emplace(spec.name, Space{offset, end}).second) {
      throw ConfigError("two tensors would be saved as {}\n  rename the layer or the slot", quote(spec.name));
    }
    offset = end;
  }
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');
  const uint64_t length = text.size();
  file_.write_at(0, std::span(&length, 1));
  file_.write(text);
  for (auto& entry : spaces_) {
    entry.second.next += sizeof length + length;
    entry.second.end += sizeof length + length;
  }
}

uint64_t SafetensorsWriter::claim(const std::string& name, uint64_t bytes) {
  Space& space = spaces_.at(name);
  if (bytes > space.end - space.next) throw std::logic_error("too many values for tensor " + name);
  return std::exchange(space.next, space.next + bytes);
}

File SafetensorsWriter::finish() {
  for (const auto& [name, space] : spaces_) {
    if (space.next != space.end) throw std::logic_error("too few values for tensor " + name);
  }
  return std::move(file_);
}

SafetensorsReader::SafetensorsReader(File file) : file_(std::move(file)) {
  try {
    read_header();
  } catch (const std::exception& error) {
    throw IoError("{} is damaged: {}", shown(file_.path()), printable(error.what()));
  }
}

void SafetensorsReader::read_header() {
  uint64_t length = 0;
  file_.read_at(0, std::span(&length, 1));
  if (length > std::min(kMaxHeaderBytes, file_.size() - sizeof length))
    throw std::runtime_error("its header is too long");
  std::string text(length, '\0');
  file_.read_at(sizeof length, std::span(text));

  const uint64_t start = sizeof length + length;
  const Json header = parse_json(text);
  for (const auto& item : header.items()) {
    if (item.key() == "__metadata__") continue;
    const std::string type = item.value().at("dtype");
    const TensorSpec spec{item.key(), static_cast<DataType>(find_named(kTypes, type).value_or(0)),
                          item.value().at("shape")};
    const std::array<uint64_t, 2> range = item.value().at("data_offsets");
    if (type != name_of(spec.type) || spec.shape.empty() || range[0] > range[1] || range[1] > file_.size() - start ||
        range[1] - range[0] != bytes_of(spec)) {
      throw std::runtime_error("the entry of tensor " + spec.name + " does not fit the file");
    }
    entries_.emplace(spec.name, Entry{spec, start + range[0]});
  }
}

const SafetensorsReader::Entry& SafetensorsReader::find(const std::string& name) const {
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) throw IoError("{} is damaged: it has no tensor {}", shown(file_.path()), quote(name));
  return entry->second;
}

std::span<const std::byte> SafetensorsReader::map_bytes(const TensorSpec& spec, size_t alignment) const {
  expect(spec);
  const uint64_t offset = find(spec.name).offset;
  if (offset % alignment != 0)
    throw IoError("{} is damaged: tensor {} is not aligned", shown(file_.path()), quote(spec.name));
  if (!mapping_) {
    const size_t size = file_.size();
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file_.descriptor(), 0);
    if (start == MAP_FAILED)
      throw IoError("cannot map {} into memory: {}", shown(file_.path()), std::generic_category().message(errno));
    mapping_.reset(start, [size](void* mapped) { munmap(mapped, size); });
  }
  return {static_cast<const std::byte*>(mapping_.get()) + offset, bytes_of(spec)};
}

uint64_t SafetensorsReader::rows(const std::string& name) const { return find(name).spec.shape.front(); }

void SafetensorsReader::expect(const TensorSpec& spec) const {
  const TensorSpec& found = find(spec.name).spec;
  if (found.type == spec.type && found.shape == spec.shape) return;
  throw IoError("{} does not fit its model: tensor {} is {} {}, not {} {}", shown(file_.path()), quote(spec.name),
                name_of(found.type), found.shape, name_of(spec.type), spec.shape);
}

}  // namespace rectool
