// What the C interface's handles hold, and the conversions of its plain structs.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "c/boundary.h"
#include "frit/graph.h"

namespace frit::c {

/// A `frit_tensor_info`, and the memory that it points into.
class Description {
 public:
  Description(std::string name, std::optional<DType> dtype,
              const std::optional<std::vector<Dimension>>& shape);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const frit_tensor_info* info() const { return &info_; }

 private:
  std::string name_;
  std::vector<Dimension> sizes_;
  std::vector<frit_dimension> shape_;
  frit_tensor_info info_;
};

/// A `frit_attribute`, and the memory that it points into.
class Tag {
 public:
  Tag(std::string name, AttributeValue value);
  Tag(const Tag&) = delete;
  Tag& operator=(const Tag&) = delete;

  const frit_attribute* attribute() const { return &attribute_; }

 private:
  std::string name_;
  AttributeValue value_;
  std::vector<const char*> texts_;
  std::unique_ptr<frit_tensor> tensor_;
  frit_attribute attribute_;
};

}  // namespace frit::c

struct frit_operand {
  frit::Operand operand;
  /// The graph that owns a value. Null for a tensor or a bare number.
  frit_graph* graph = nullptr;
  std::unique_ptr<frit::c::Description> description;
};

struct frit_node {
  frit::Node node;
  frit_graph* graph;
  std::string name;
};

struct frit_graph {
  frit::Graph graph;
  // A deque never moves its elements.
  std::deque<frit_value> values;
  std::deque<frit_node> nodes;
  std::deque<frit::c::Tag> tags;

  frit_value* keep(const frit::Value& value) { return &values.emplace_back(value, this); }
  frit_node* keep(const frit::Node& node) { return &nodes.emplace_back(node, this, node.name()); }
};

namespace frit::c {

DType from_c(frit_dtype dtype);
frit_dtype to_c(DType dtype);

// Each of these two functions refuses an operand of another kind.
const Tensor& tensor_of(const frit_tensor& handle, std::string_view what);
const Value& value_of(const frit_value& handle, std::string_view what);

/// A list of attributes that has been checked for nulls, at any depth, and for nothing else.
class AttributeList {
 public:
  AttributeList(const frit_attribute* data, size_t count, std::string_view what);

  Attributes convert() const;

 private:
  std::span<const frit_attribute> attributes_;
};

/// Takes options one by one, so that what is left over can be refused.
class OptionReader {
 public:
  explicit OptionReader(const AttributeList& options) : left_(options.convert()) {}

  // Each `read` leaves `place` alone if the option was not given.
  void read(std::string_view name, int& place);
  void read(std::string_view name, int64_t& place);
  /// Takes the bits of the int64 that C passes.
  void read(std::string_view name, uint64_t& place);
  void read(std::string_view name, bool& place);
  void read(std::string_view name, std::optional<std::chrono::duration<double>>& place);
  void read(std::string_view name, std::string& place);
  void read(std::string_view name, std::optional<std::filesystem::path>& place);
  void read(std::string_view name, std::vector<std::string>& place);
  void finish() const;

 private:
  template <typename T>
  std::optional<T> take(std::string_view name, std::string_view kind);

  Attributes left_;
  std::string known_;
};

Options model_options(const AttributeList& options);
frit_model* new_model(Model model);

/// A `frit_call`, converted to C++. Null pointers in the call are refused before any other fault.
struct Call {
  explicit Call(const frit_call* call);

  OperatorInfo info;
  /// The operands, up to the last operand that was given.
  std::vector<Operand> operands;
  Attributes attributes;
  std::optional<OptionReader> options;
};

/// Converts a count of results to the C++ interface's int. Refuses 0, and a count that is too
/// large.
int result_count_of(size_t count);

}  // namespace frit::c
