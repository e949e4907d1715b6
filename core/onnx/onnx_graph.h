#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "core/base/text.h"

namespace onnx {
class ModelProto;
}

namespace rectool {

// An ONNX model under construction, in the standard operators of set 13. It knows nothing of recommendation.
class OnnxGraph {
 public:
  using Value = std::string;
  using Shape = std::vector<int64_t>;
  using Dimension = std::variant<size_t, std::string>;  // a name stands for any length
  using Sink = std::function<void(std::string_view)>;
  // The values are ONNX's own numbers for these types.
  enum Type { kFloat = 1, kInt64 = 7 };

  OnnxGraph();
  OnnxGraph(const OnnxGraph&) = delete;
  OnnxGraph& operator=(const OnnxGraph&) = delete;
  ~OnnxGraph();

  Value input(const std::string& name, Type type, const std::vector<Dimension>& shape);
  void output(const std::string& name, const Value& value, const std::vector<Dimension>& shape);
  void annotate(const std::string& key, const std::string& text);

  Value constant(Type type, const Shape& shape, std::string bytes);
  Value scalar(float value) { return constant(kFloat, {}, bytes_of(std::span(&value, 1))); }
  Value integer(int64_t value) { return constant(kInt64, {}, bytes_of(std::span(&value, 1))); }
  Value integers(const Shape& values) { return constant(kInt64, {std::ssize(values)}, bytes_of(std::span(values))); }
  Value node(const char* type, const std::vector<Value>& inputs,
             std::initializer_list<std::pair<const char*, int64_t>> attributes = {});
  Value transpose(const Value& value, const Shape& axes);

  // Protocol buffers stop at 2 GiB.
  bool fits_one_file() const;
  // Writes out the large constants, which the model then finds in a file of that name beside it.
  void move_constants_to(const std::string& file_name, const Sink& write);
  std::string serialize() const;

  template <class T>
  static std::string bytes_of(std::span<T> values) {
    return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
  }

 private:
  Value fresh_name(std::string_view kind);

  std::unique_ptr<onnx::ModelProto> model_;
  size_t names_ = 0;
};

}  // namespace rectool
