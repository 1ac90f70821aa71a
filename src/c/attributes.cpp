// Attributes, tags and options, and the generic call that carries them.
#include <utility>

#include "c/handles.h"

namespace frit::c {
namespace {

void check_nulls(const frit_attribute& attribute) {
  require(attribute.name, "the name of an attribute or option");
  const std::string what = fmt::format("the value of '{}'", attribute.name);
  const auto& as = attribute.as;
  switch (attribute.kind) {
    case FRIT_ATTRIBUTE_TEXT: require(as.text, what); break;
    case FRIT_ATTRIBUTE_INTEGERS: list(as.integers.data, as.integers.count, what); break;
    case FRIT_ATTRIBUTE_REALS: list(as.reals.data, as.reals.count, what); break;
    case FRIT_ATTRIBUTE_TEXTS: full_list(as.texts.data, as.texts.count, what); break;
    case FRIT_ATTRIBUTE_TENSOR: require(as.tensor, what); break;
    default: break;
  }
}

template <typename T, typename List>
std::vector<T> to_vector(const List& list) {
  return std::vector<T>(list.data, list.data + list.count);
}

AttributeValue value_in(const frit_attribute& attribute) {
  const auto& as = attribute.as;
  switch (attribute.kind) {
    case FRIT_ATTRIBUTE_INTEGER: return as.integer;
    case FRIT_ATTRIBUTE_REAL: return as.real;
    case FRIT_ATTRIBUTE_TEXT: return std::string(as.text);
    case FRIT_ATTRIBUTE_DTYPE: return from_c(as.dtype);
    case FRIT_ATTRIBUTE_INTEGERS: return to_vector<int64_t>(as.integers);
    case FRIT_ATTRIBUTE_REALS: return to_vector<double>(as.reals);
    case FRIT_ATTRIBUTE_TEXTS: return to_vector<std::string>(as.texts);
    case FRIT_ATTRIBUTE_TENSOR: return tensor_of(*as.tensor, fmt::format("'{}'", attribute.name));
  }
  refuse("'{}' has the kind {}, which does not exist", attribute.name,
         static_cast<int>(attribute.kind));
}

// Makes a `frit_attribute` that points into the visited value. C needs another representation of a
// list of texts and of a tensor, which goes in `texts` or `tensor`.
struct Viewer {
  const char* name;
  std::vector<const char*>& texts;
  std::unique_ptr<frit_tensor>& tensor;

  frit_attribute operator()(int64_t value) const { return frit_attribute_integer(name, value); }
  frit_attribute operator()(double value) const { return frit_attribute_real(name, value); }
  frit_attribute operator()(DType value) const { return frit_attribute_dtype(name, to_c(value)); }
  frit_attribute operator()(const std::string& value) const {
    return frit_attribute_text(name, value.c_str());
  }
  frit_attribute operator()(const std::vector<int64_t>& values) const {
    return frit_attribute_integers(name, {values.data(), values.size()});
  }
  frit_attribute operator()(const std::vector<double>& values) const {
    return frit_attribute_reals(name, {values.data(), values.size()});
  }
  frit_attribute operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) texts.push_back(value.c_str());
    return frit_attribute_texts(name, {texts.data(), texts.size()});
  }
  frit_attribute operator()(const Tensor& value) const {
    tensor = std::make_unique<frit_tensor>(value);
    return frit_attribute_tensor(name, tensor.get());
  }
};

void check_required(const OperatorInfo& info, std::span<const frit_operand* const> operands) {
  for (size_t i = 0; i < operands.size() && !info.inputs.empty(); ++i) {
    const OperandInfo& input = info.inputs[std::min(i, info.inputs.size() - 1)];
    const bool is_variadic = input.arity >= Arity::kVariadic;
    const bool is_required = i < info.inputs.size() && input.arity == Arity::kRequired;
    if (operands[i] == nullptr && (is_required || is_variadic)) {
      refuse_null(fmt::format("{}: its input '{}'", info.name, input.name));
    }
  }
}

}  // namespace

Tag::Tag(std::string name, AttributeValue value)
    : name_(std::move(name)),
      value_(std::move(value)),
      attribute_(std::visit(Viewer{name_.c_str(), texts_, tensor_}, value_)) {}

AttributeList::AttributeList(const frit_attribute* data, size_t count, std::string_view what)
    : attributes_(list(data, count, what)) {
  std::ranges::for_each(attributes_, check_nulls);
}

Attributes AttributeList::convert() const {
  Attributes converted;
  for (const frit_attribute& attribute : attributes_) {
    if (!converted.emplace(attribute.name, value_in(attribute)).second) {
      refuse("'{}' is given twice", attribute.name);
    }
  }
  return converted;
}

template <typename T>
std::optional<T> OptionReader::take(std::string_view name, std::string_view kind) {
  known_ += fmt::format("{}{}", known_.empty() ? "" : ", ", name);
  const auto found = left_.find(name);
  if (found == left_.end()) return std::nullopt;
  if (!std::holds_alternative<T>(found->second)) refuse("the option '{}' must be {}", name, kind);
  return std::get<T>(left_.extract(found).mapped());
}

void OptionReader::read(std::string_view name, int& place) {
  const int64_t number = take<int64_t>(name, "an integer").value_or(place);
  if (!std::in_range<int>(number)) refuse("the option '{}' cannot be {}", name, number);
  place = static_cast<int>(number);
}

void OptionReader::read(std::string_view name, uint64_t& place) {
  if (const auto number = take<int64_t>(name, "an integer")) place = static_cast<uint64_t>(*number);
}

void OptionReader::read(std::string_view name, int64_t& place) {
  place = take<int64_t>(name, "an integer").value_or(place);
}

void OptionReader::read(std::string_view name,
                        std::optional<std::chrono::duration<double>>& place) {
  if (const auto seconds = take<double>(name, "a real")) place.emplace(*seconds);
}

void OptionReader::read(std::string_view name, bool& place) {
  place = take<int64_t>(name, "an integer").value_or(place) != 0;
}

void OptionReader::read(std::string_view name, std::string& place) {
  place = take<std::string>(name, "a text").value_or(place);
}

void OptionReader::read(std::string_view name, std::vector<std::string>& place) {
  place = take<std::vector<std::string>>(name, "a list of texts").value_or(place);
}

void OptionReader::read(std::string_view name, std::optional<std::filesystem::path>& place) {
  if (const auto text = take<std::string>(name, "a text")) place = *text;
}

void OptionReader::finish() const {
  if (!left_.empty()) refuse("there is no option '{}' here, only {}", left_.begin()->first, known_);
}

Call::Call(const frit_call* call) {
  require(call, "the call");
  require(call->op, "the operator's name");
  auto given = list(call->operands, call->operand_count, "the list of operands");
  const AttributeList settings(call->attributes, call->attribute_count, "the list of attributes");
  const AttributeList choices(call->options, call->option_count, "the list of options");
  info = find_operator(call->op);
  check_required(info, given);

  while (!given.empty() && given.back() == nullptr) given = given.first(given.size() - 1);
  for (const frit_operand* handle : given) {
    operands.push_back(handle == nullptr ? Operand() : handle->operand);
  }
  attributes = settings.convert();
  options.emplace(choices);
}

int result_count_of(size_t count) {
  if (count == 0 || !std::in_range<int>(count)) refuse("a call cannot give {} results", count);
  return static_cast<int>(count);
}

}  // namespace frit::c
