// A recursive-descent parser for PTX. It knows the directives, and leaves opcodes to the decoder.
#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>

#include "ptx/lexer.h"
#include "ptx/syntax.h"

namespace emulator {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {}

  ModuleSyntax parse() {
    ModuleSyntax module;
    parse_header(module);
    while (!lexer_.peek().empty()) {
      if (skip_annotation()) continue;
      for (const char* linkage : {".visible", ".extern", ".weak", ".common"}) {
        lexer_.accept(linkage);
      }
      if (lexer_.peek() == ".entry" || lexer_.peek() == ".func") {
        Function function = parse_function();
        if (!function.body.empty()) module.functions.push_back(std::move(function));
      } else {
        parse_variables(module.variables);
      }
    }
    return module;
  }

 private:
  void parse_header(ModuleSyntax& module) {
    lexer_.expect(".version");
    const std::string_view version = lexer_.peek();
    if (version.size() != 3 || version[1] != '.') lexer_.fail("expected a version");
    module.version = digits(version.substr(0, 1), 10) * 10 + digits(version.substr(2), 10);
    lexer_.next();
    lexer_.expect(".target");
    std::string_view target = lexer_.peek();
    if (!target.starts_with("sm_")) lexer_.fail("expected a target");
    if (!is_digit(target.back())) target.remove_suffix(1);
    module.target = digits(target.substr(3), 10);
    lexer_.next();
    while (lexer_.accept(",")) lexer_.next();
    lexer_.expect(".address_size");
    lexer_.expect("64");
  }

  // Skips a directive that does not change what the code does.
  bool skip_annotation() {
    if (lexer_.peek() == ".file" || lexer_.peek() == ".loc") {
      lexer_.skip_line();
    } else if (lexer_.accept(".pragma")) {
      skip_past(";");
    } else if (lexer_.accept(".section")) {
      skip_past("}");
    } else {
      return false;
    }
    return true;
  }

  void skip_past(std::string_view token) {
    while (!lexer_.peek().empty() && lexer_.peek() != token) lexer_.next();
    lexer_.expect(token);
  }

  uint64_t digits(std::string_view text, int base) const {
    uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, base);
    if (error != std::errc() || stop != end) lexer_.fail("expected a number");
    return value;
  }

  Operand literal(std::string_view text) const {
    using enum Operand::Kind;
    if (text.ends_with('U')) text.remove_suffix(1);
    if (text.size() > 2 && text[0] == '0') {
      switch (text[1] | 0x20) {
        case 'x': return {.kind = kInteger, .value = digits(text.substr(2), 16)};
        case 'b': return {.kind = kInteger, .value = digits(text.substr(2), 2)};
        case 'f': return {.kind = kSingle, .value = digits(text.substr(2), 16)};
        case 'd': return {.kind = kDouble, .value = digits(text.substr(2), 16)};
        default: break;
      }
    }
    if (text.find('.') != std::string_view::npos) {
      const double value = std::strtod(std::string(text).c_str(), nullptr);
      return {.kind = kDouble, .value = std::bit_cast<uint64_t>(value)};
    }
    return {.kind = kInteger, .value = digits(text, text.starts_with('0') ? 8 : 10)};
  }

  Operand parse_number() {
    const bool negative = lexer_.accept("-");
    Operand number = literal(lexer_.peek());
    lexer_.next();
    if (!negative) return number;
    switch (number.kind) {
      case Operand::Kind::kSingle: number.value ^= uint64_t{1} << 31; break;
      case Operand::Kind::kDouble: number.value ^= uint64_t{1} << 63; break;
      default: number.value = -number.value;
    }
    return number;
  }

  bool at_name() const {
    const std::string_view token = lexer_.peek();
    return !token.empty() && !is_digit(token[0]) &&
           (is_name_character(token[0]) || token[0] == '%');
  }

  std::string_view parse_name() {
    if (!at_name()) lexer_.fail("expected a name");
    return lexer_.next();
  }

  // A name, with a component such as `.x` and an offset if it has them.
  Operand parse_named_operand() {
    Operand operand{.negated = lexer_.accept("!")};
    operand.name = parse_name();
    if (operand.name == "generic" && lexer_.accept("(")) {
      operand.name = parse_name();
      lexer_.expect(")");
    }
    if (lexer_.peek().starts_with('.')) {
      operand.name = {operand.name.data(), operand.name.size() + lexer_.next().size()};
    }
    if (lexer_.accept("+") || lexer_.peek() == "-") operand.value = parse_number().value;
    return operand;
  }

  std::vector<Operand> parse_operands(std::string_view closer) {
    std::vector<Operand> operands;
    if (lexer_.peek() == closer) return operands;
    do {
      operands.push_back(parse_operand());
    } while (lexer_.accept(","));
    return operands;
  }

  Operand parse_operand() {
    if (lexer_.peek() == "{" || lexer_.peek() == "(") {
      const std::string_view closer = lexer_.next() == "{" ? "}" : ")";
      Operand list{.kind = Operand::Kind::kList, .elements = parse_operands(closer)};
      lexer_.expect(closer);
      return list;
    }
    if (lexer_.accept("[")) {
      Operand address = at_name() ? parse_named_operand() : parse_number();
      address.kind = Operand::Kind::kAddress;
      lexer_.expect("]");
      return address;
    }
    if (!at_name() && lexer_.peek() != "!") return parse_number();
    Operand first = parse_named_operand();
    if (!lexer_.accept("|")) return first;
    return {.kind = Operand::Kind::kPair, .elements = {first, parse_named_operand()}};
  }

  // The part of a declaration that comes before the names.
  Variable parse_attributes() {
    Variable variable{.line = lexer_.line()};
    const auto space = lexer_.peek().starts_with('.') ? space_named(lexer_.peek().substr(1))
                                                      : std::optional<Space>();
    if (!space) lexer_.fail("unknown directive");
    variable.space = *space;
    lexer_.next();
    // What follows `.ptr` describes the memory that a parameter points to.
    bool of_pointee = false;
    while (lexer_.peek().starts_with('.')) {
      const std::string_view attribute = lexer_.next().substr(1);
      if (attribute == "align") {
        const uint64_t alignment = parse_number().value;
        if (!std::has_single_bit(alignment)) lexer_.fail("an alignment must be a power of two");
        if (!of_pointee) variable.alignment = alignment;
      } else if (const auto type = type_named(attribute)) {
        variable.type = *type;
      } else if (attribute == "ptr") {
        of_pointee = true;
      } else if (!of_pointee || !space_named(attribute)) {
        lexer_.fail("unknown attribute ." + std::string(attribute));
      }
    }
    variable.alignment = std::max<uint64_t>(variable.alignment, variable.type.bytes());
    return variable;
  }

  static void flatten(Operand value, std::vector<Operand>& values) {
    if (value.kind != Operand::Kind::kList) return values.push_back(std::move(value));
    for (Operand& element : value.elements) flatten(std::move(element), values);
  }

  Variable parse_declarator(Variable variable) {
    variable.name = parse_name();
    if (lexer_.accept("<")) {
      variable.range = parse_number().value;
      lexer_.expect(">");
    }
    while (lexer_.accept("[")) {
      variable.elements *= lexer_.peek() == "]" ? 0 : parse_number().value;
      lexer_.expect("]");
    }
    if (lexer_.accept("=")) flatten(parse_operand(), variable.initial_values);
    if (variable.elements == 0) variable.elements = variable.initial_values.size();
    if (variable.initial_values.size() > variable.elements) lexer_.fail("too many initial values");
    return variable;
  }

  void parse_variables(std::vector<Variable>& variables) {
    const Variable attributes = parse_attributes();
    do {
      variables.push_back(parse_declarator(attributes));
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  std::vector<Variable> parse_parameters() {
    std::vector<Variable> parameters;
    if (!lexer_.accept("(") || lexer_.accept(")")) return parameters;
    do {
      parameters.push_back(parse_declarator(parse_attributes()));
    } while (lexer_.accept(","));
    lexer_.expect(")");
    return parameters;
  }

  std::vector<uint64_t> parse_extents() {
    std::vector<uint64_t> extents;
    do {
      extents.push_back(parse_number().value);
    } while (lexer_.accept(","));
    extents.resize(3, 1);
    return extents;
  }

  Function parse_function() {
    Function function{.line = lexer_.line()};
    function.is_entry = lexer_.next() == ".entry";
    function.results = parse_parameters();
    function.name = parse_name();
    function.parameters = parse_parameters();
    while (lexer_.peek().starts_with('.')) {
      if (lexer_.accept(".maxntid")) {
        function.most_threads = parse_extents();
      } else if (lexer_.accept(".reqntid")) {
        function.required_threads = parse_extents();
      } else if (lexer_.accept(".minnctapersm") || lexer_.accept(".maxnreg")) {
        parse_number();
      } else if (!lexer_.accept(".noreturn") && !skip_annotation()) {
        lexer_.fail("unknown directive");
      }
    }
    if (!lexer_.accept(";")) parse_scope(function);
    return function;
  }

  void parse_scope(Function& function) {
    using enum Statement::Kind;
    function.body.push_back({.kind = kOpenScope, .line = lexer_.line()});
    lexer_.expect("{");
    while (lexer_.peek() != "}") {
      if (skip_annotation() || lexer_.accept(";")) continue;
      if (lexer_.peek() == "{") {
        parse_scope(function);
      } else if (lexer_.peek().starts_with('.')) {
        size_t index = function.variables.size();
        for (parse_variables(function.variables); index < function.variables.size(); ++index) {
          function.body.push_back({.kind = kVariable, .variable = index});
        }
      } else {
        function.body.push_back(parse_statement());
      }
    }
    function.body.push_back({.kind = kCloseScope, .line = lexer_.line()});
    lexer_.next();
  }

  Statement parse_statement() {
    Statement statement{.line = lexer_.line()};
    const char* start = lexer_.peek().data();
    if (lexer_.accept("@")) statement.guard = parse_named_operand();
    statement.name = parse_name();
    if (lexer_.accept(":")) {
      statement.kind = Statement::Kind::kLabel;
      if (!lexer_.accept(".branchtargets")) return statement;
      statement.kind = Statement::Kind::kBranchTargets;
    }
    while (lexer_.peek().starts_with('.')) statement.modifiers.push_back(lexer_.next().substr(1));
    statement.operands = parse_operands(";");
    statement.text = {start, lexer_.peek().data()};
    lexer_.expect(";");
    return statement;
  }

  Lexer lexer_;
};

}  // namespace

ModuleSyntax parse_module(std::string_view text) { return Parser(text).parse(); }

}  // namespace emulator
