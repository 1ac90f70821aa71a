// frit/c_ops.h: typed C functions for each operator, which frit.h includes.
#include "generator.h"

namespace frit::generator {
namespace {

constexpr std::string_view kPrelude =
    R"(// Generated from Frit's registry. Do not edit. Include frit/frit.h, not this.
//
// For each operator, say Histc:
//   frit_histc_attributes  its optional inputs and attributes. Always start from the defaults, and a
//                          new member will not break your code. A null pointer means the defaults.
//   frit_histc_defaults    gives the defaults.
//   frit_histc             adds the operator to the graph of its operands.
//   frit_histc_plan        plans a single call, unless its results' sizes depend on data.
// Optional results may be null, though in a plan only those after the last that is given.
#ifndef FRIT_C_OPS_H
#define FRIT_C_OPS_H

#include <string.h>

// NOLINTBEGIN

/// What an integer or a real starts out as if it has no default. A list, a text or an operand starts
/// out null.
#define FRIT_UNSET INT64_MIN

/// Holds any int64 and any float64 exactly.
typedef long double frit_number;

// A number takes the type of its default if it fits, so that a new number compiles nothing.
static inline frit_attribute frit_detail_number(const char* name, frit_number number, int is_real) {
  const frit_number limit = -(frit_number)INT64_MIN;
  const int fits = number >= -limit && number < limit && (frit_number)(int64_t)number == number;
  if (fits && !(is_real && (frit_number)(double)number == number)) {
    return frit_attribute_integer(name, (int64_t)number);
  }
  return frit_attribute_real(name, (double)number);
}

static inline frit_call frit_detail_call(const char* op, const frit_operand* const* operands,
                                         size_t operand_count, frit_attribute* settings) {
  const frit_call call = {op, operands, operand_count, settings, 0, NULL, 0};
  return call;
}

static inline frit_status frit_detail_add_node(frit_call call, const char* name,
                                               frit_value** results, size_t count) {
  const frit_attribute option = frit_attribute_text("name", name);
  call.options = &option;
  call.option_count = name != NULL;
  return frit_graph_call(NULL, &call, results, count);
}

// Each result goes to a place of its own. `results` is room for all of them.
static inline frit_status frit_detail_add_to_places(frit_call call, const char* name,
                                                    frit_value** const* places, size_t required,
                                                    frit_value** results, size_t count) {
  frit_status status;
  size_t i;
  while (count > required && count > 1 && places[count - 1] == NULL) --count;
  for (i = 0; i < count; ++i) {
    if (places[i] == NULL && (i < required || count == 1)) results = NULL;
  }
  status = frit_detail_add_node(call, name, results, count);
  for (i = 0; i < count; ++i) {
    if (places[i] != NULL) *places[i] = results == NULL ? NULL : results[i];
  }
  return status;
}

static inline frit_status frit_detail_plan(frit_call call, int64_t threads,
                                           frit_tensor* const* results, size_t required,
                                           size_t count, frit_plan** plan, size_t* bytes) {
  const frit_attribute option = frit_attribute_integer("threads", threads);
  call.options = &option;
  call.option_count = 1;
  while (count > required && count > 1 && results[count - 1] == NULL) --count;
  return frit_plan_create(&call, results, count, plan, bytes);
}
)";

constexpr std::string_view kEnding = "\n// NOLINTEND\n#endif  // FRIT_C_OPS_H\n";

// What follows "frit_" in frit.h, and could be an operator's name too.
constexpr std::string_view kTakenNames =
    "attribute branch call case cond dimension dtype evaluate graph integers model node number "
    "operand plan reals status stream tensor texts value version";

// How C holds one type of attribute.
struct AttributeSpelling {
  std::string_view type;
  std::string_view maker;
  std::string_view unset;
};

AttributeSpelling form_of(const AttributeInfo& attribute) {
  constexpr auto kForms = std::to_array<AttributeSpelling>({
      {"int64_t", "integer", "FRIT_UNSET"},
      {"double", "real", "(double)FRIT_UNSET"},
      {"frit_number", "", "(frit_number)FRIT_UNSET"},
      {"const char*", "text", "NULL"},
      {"frit_dtype", "dtype", "FRIT_NO_DTYPE"},
      {"frit_integers", "integers", "{NULL, 0}"},
      {"const frit_tensor*", "tensor", "NULL"},
      {"frit_reals", "reals", "{NULL, 0}"},
      {"frit_texts", "texts", "{NULL, 0}"},
  });
  return kForms.at(static_cast<size_t>(attribute.type));
}

std::string prefix_of(const Signature& op) {
  static const Words kTaken = words_in(kTakenNames);
  return "frit_" + op.info.function + (kTaken.contains(op.info.function) ? "_op" : "");
}

std::string first_value(const AttributeInfo& attribute) {
  return holds_default(attribute) ? native_literal(*attribute.default_value)
                                  : std::string(form_of(attribute).unset);
}

std::string structure(const Signature& op) {
  std::string members;
  std::vector<std::string> values;
  for (const NamedOperand& input : op.inputs) {
    if (input.arity != Arity::kOptional) continue;
    members += fmt::format("  const frit_operand* {};\n", input.word);
    values.emplace_back("NULL");
  }
  for (const NamedAttribute& each : op.attributes) {
    members += fmt::format("  {} {};{}\n", form_of(each).type, each.word, remark_on(each));
    values.push_back(first_value(each));
  }
  values.emplace_back("NULL, 0");
  return fmt::format(R"(
// ---- {summary}

typedef struct {prefix}_attributes {{
{members}  const char* name;  // of a node
  int64_t threads;  // the most that a plan uses
}} {prefix}_attributes;

static inline {prefix}_attributes {prefix}_defaults(void) {{
  const {prefix}_attributes given = {{{values}}};
  return given;
}}
)",
                     fmt::arg("summary", op.info.name + ": " + op.info.summary),
                     fmt::arg("prefix", prefix_of(op)), fmt::arg("members", members),
                     fmt::arg("values", join(values)));
}

std::string is_set(const NamedAttribute& attribute) {
  const std::string value = "given." + attribute.word;
  if (is_list(attribute)) return value + ".count != 0";
  if (attribute.type == AttributeType::kText && holds_default(attribute)) {
    return fmt::format("{0} != NULL && strcmp({0}, {1}) != 0", value, first_value(attribute));
  }
  return value + " != " + first_value(attribute);
}

std::string setting(const NamedAttribute& attribute) {
  const std::string arguments = fmt::format("\"{}\", given.{}", attribute.name, attribute.word);
  if (attribute.type != AttributeType::kNumber) {
    return fmt::format("frit_attribute_{}({})", form_of(attribute).maker, arguments);
  }
  const auto& value = attribute.default_value;
  return fmt::format("frit_detail_number({}, {:d})", arguments,
                     value && std::holds_alternative<double>(*value));
}

// The statements that fill in `call`.
std::string making_call(const Signature& op) {
  std::string text = fmt::format(
      "  const {0}_attributes given = attributes != NULL ? *attributes : {0}_defaults();\n",
      prefix_of(op));
  std::vector<std::string> names;
  for (const NamedOperand& input : op.inputs) {
    names.push_back((input.arity == Arity::kOptional ? "given." : "") + input.word);
  }
  std::string operands = "NULL, 0";
  if (op.is_variadic()) {
    operands = fmt::format("(const frit_operand* const*){0}, {0}_count", names[0]);
  } else if (!names.empty()) {
    text += fmt::format("  const frit_operand* const operands[] = {{{}}};\n", join(names));
    operands = fmt::format("operands, {}", names.size());
  }
  const size_t count = op.attributes.size();
  if (count > 0) text += fmt::format("  frit_attribute settings[{}];\n", count);
  text += fmt::format("  frit_call call = frit_detail_call(\"{}\", {}, {});\n", op.info.full_name(),
                      operands, count > 0 ? "settings" : "NULL");
  for (const NamedAttribute& attribute : op.attributes) {
    text += fmt::format("  if ({}) {{\n    settings[call.attribute_count++] = {};\n  }}\n",
                        is_set(attribute), setting(attribute));
  }
  return text;
}

// The wrapper's parameters that come before the results.
std::vector<std::string> parameters(const Signature& op) {
  std::vector<std::string> all;
  for (const NamedOperand& input : op.inputs) {
    if (op.is_variadic()) {
      all.push_back(fmt::format("frit_operand* const* {0}, size_t {0}_count", input.word));
    } else if (input.arity == Arity::kRequired) {
      all.push_back("const frit_operand* " + input.word);
    }
  }
  all.push_back(fmt::format("const {}_attributes* attributes", prefix_of(op)));
  return all;
}

// The results, as parameters of one type.
struct Results {
  Results(const Signature& op, std::string_view single, std::string_view several)
      : is_list(op.outputs[0].arity >= Arity::kVariadic) {
    for (const NamedOperand& output : op.outputs) {
      names.push_back(output.word);
      parameters.push_back(is_list ? fmt::format("{0} {1}, size_t {1}_count", several, output.word)
                                   : fmt::format("{} {}", single, output.word));
      required += output.arity == Arity::kRequired ? 1 : 0;
    }
  }

  bool is_list;
  int required = 0;
  std::vector<std::string> names;
  std::vector<std::string> parameters;
};

std::string function(const Signature& op, std::string_view suffix, const Results& results,
                     std::string_view ending) {
  return fmt::format("\nstatic inline frit_status {}{}(\n    {},\n    {}{}) {{\n{}{}}}\n",
                     prefix_of(op), suffix, join(parameters(op)), join(results.parameters),
                     suffix.empty() ? "" : ", frit_plan** plan, size_t* bytes", making_call(op),
                     ending);
}

std::string graph_function(const Signature& op) {
  const Results results(op, "frit_value**", "frit_value**");
  const std::string& first = results.names[0];
  if (results.names.size() == 1) {
    return function(op, "", results,
                    fmt::format("  return frit_detail_add_node(call, given.name, {}, {});\n", first,
                                results.is_list ? first + "_count" : "1"));
  }
  return function(
      op, "", results,
      fmt::format(
          "  frit_value** const places[] = {{{0}}};\n  frit_value* results[{2}] = {{NULL}};\n"
          "  return frit_detail_add_to_places(call, given.name, places, {1}, results, {2});\n",
          join(results.names), results.required, results.names.size()));
}

std::string plan_function(const Signature& op) {
  if (!op.info.can_plan) return {};
  const Results results(op, "frit_tensor*", "frit_tensor* const*");
  const std::string list =
      results.is_list
          ? ""
          : fmt::format("  frit_tensor* const results[] = {{{}}};\n", join(results.names));
  const std::string arguments =
      results.is_list ? fmt::format("{0}, {0}_count, {0}_count", results.names[0])
                      : fmt::format("results, {}, {}", results.required, results.names.size());
  return function(
      op, "_plan", results,
      fmt::format("{}  return frit_detail_plan(call, given.threads, {}, plan, bytes);\n", list,
                  arguments));
}

}  // namespace

std::string c_wrappers(const Operators& all) {
  std::string text(kPrelude);
  for (const OperatorInfo& info : all) {
    const Signature op(info, native_words());
    text += structure(op) + graph_function(op) + plan_function(op);
  }
  return text.append(kEnding);
}

}  // namespace frit::generator
