// What the compiler made of a model, for people.
#pragma once

#include <string>
#include <string_view>

#include "jit/module.h"

namespace frit::explain {

/// As Model::explain.
std::string explain(const jit::Function& function);

/// As Model::dump.
std::string dump(const jit::Function& function, const target::Target& target,
                 std::string_view stage);

/// As Model::explain_as_html.
std::string explain_as_html(jit::Module& module, const jit::Module::Call& call);

}  // namespace frit::explain
