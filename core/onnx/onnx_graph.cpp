#include "core/onnx/onnx_graph.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <limits>

namespace rectool {
namespace {

constexpr int kIrVersion = 7;
constexpr int kOperatorSet = 13;
// Shapes and axes must stay in the model, for runtimes to infer from.
constexpr size_t kMinExternalBytes = 1024;
// External constants are aligned to this, so that a runtime can map them.
constexpr size_t kExternalAlignment = 4096;

void declare(onnx::ValueInfoProto& value, const std::string& name, int type,
             const std::vector<OnnxGraph::Dimension>& shape) {
  value.set_name(name);
  onnx::TypeProto::Tensor& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  for (const OnnxGraph::Dimension& dimension : shape) {
    onnx::TensorShapeProto::Dimension& added = *tensor.mutable_shape()->add_dim();
    if (const auto* length = std::get_if<size_t>(&dimension)) {
      added.set_dim_value(static_cast<int64_t>(*length));
    } else {
      added.set_dim_param(std::get<std::string>(dimension));
    }
  }
}

void set_entry(onnx::StringStringEntryProto& entry, const std::string& key, const std::string& value) {
  entry.set_key(key);
  entry.set_value(value);
}

}  // namespace

OnnxGraph::OnnxGraph() : model_(std::make_unique<onnx::ModelProto>()) {
  model_->set_ir_version(kIrVersion);
  model_->set_producer_name("rectool");
  model_->add_opset_import()->set_version(kOperatorSet);
  model_->mutable_graph()->set_name("rectool");
}

OnnxGraph::~OnnxGraph() = default;

OnnxGraph::Value OnnxGraph::fresh_name(std::string_view kind) { return fmt::format("{}_{}", kind, ++names_); }

OnnxGraph::Value OnnxGraph::input(const std::string& name, Type type, const std::vector<Dimension>& shape) {
  declare(*model_->mutable_graph()->add_input(), name, type, shape);
  return name;
}

void OnnxGraph::output(const std::string& name, const Value& value, const std::vector<Dimension>& shape) {
  node("Identity", {value});
  model_->mutable_graph()->mutable_node()->rbegin()->set_output(0, name);
  declare(*model_->mutable_graph()->add_output(), name, kFloat, shape);
}

void OnnxGraph::annotate(const std::string& key, const std::string& text) {
  set_entry(*model_->add_metadata_props(), key, text);
}

OnnxGraph::Value OnnxGraph::constant(Type type, const Shape& shape, std::string bytes) {
  onnx::TensorProto& tensor = *model_->mutable_graph()->add_initializer();
  tensor.set_name(fresh_name("constant"));
  tensor.set_data_type(type);
  for (const int64_t length : shape) tensor.add_dims(length);
  tensor.set_raw_data(std::move(bytes));
  return tensor.name();
}

OnnxGraph::Value OnnxGraph::node(const char* type, const std::vector<Value>& inputs,
                                 std::initializer_list<std::pair<const char*, int64_t>> attributes) {
  onnx::NodeProto& added = *model_->mutable_graph()->add_node();
  added.set_op_type(type);
  added.set_name(fresh_name(type));
  added.add_output(added.name());
  for (const Value& value : inputs) added.add_input(value);
  for (const auto& [name, value] : attributes) {
    onnx::AttributeProto& attribute = *added.add_attribute();
    attribute.set_name(name);
    attribute.set_type(onnx::AttributeProto::INT);
    attribute.set_i(value);
  }
  return added.name();
}

OnnxGraph::Value OnnxGraph::transpose(const Value& value, const Shape& axes) {
  Value result = node("Transpose", {value});
  onnx::AttributeProto& attribute = *model_->mutable_graph()->mutable_node()->rbegin()->add_attribute();
  attribute.set_name("perm");
  attribute.set_type(onnx::AttributeProto::INTS);
  for (const int64_t axis : axes) attribute.add_ints(axis);
  return result;
}

bool OnnxGraph::fits_one_file() const {
  constexpr size_t kMargin = size_t{1} << 20;  // parsers stop a little short of the limit
  return model_->ByteSizeLong() < std::numeric_limits<int32_t>::max() - kMargin;
}

void OnnxGraph::move_constants_to(const std::string& file_name, const Sink& write) {
  size_t offset = 0;
  for (onnx::TensorProto& tensor : *model_->mutable_graph()->mutable_initializer()) {
    if (tensor.raw_data().size() < kMinExternalBytes) continue;
    const std::unique_ptr<std::string> bytes(tensor.release_raw_data());
    const std::string padding(-bytes->size() % kExternalAlignment, '\0');
    write(*bytes);
    write(padding);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    set_entry(*tensor.add_external_data(), "location", file_name);
    set_entry(*tensor.add_external_data(), "offset", std::to_string(offset));
    set_entry(*tensor.add_external_data(), "length", std::to_string(bytes->size()));
    offset += bytes->size() + padding.size();
  }
}

std::string OnnxGraph::serialize() const { return model_->SerializeAsString(); }

}  // namespace rectool
