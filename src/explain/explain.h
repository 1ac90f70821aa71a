// What the compiler made of a model, for people.
#pragma once

#include <string>
#include <string_view>

#include "jit/module.h"

namespace frit::explain {

/// The text that `Model::explain` gives for one function.
std::string explain(const jit::Function& function);

/// The text that `Model::dump` gives for one function.
std::string dump(const jit::Function& function, const target::Target& target,
                 std::string_view stage);

/// The page that `Model::explain_as_html` gives.
std::string explain_as_html(jit::Module& module, const jit::Module::Call& call);

}  // namespace frit::explain
