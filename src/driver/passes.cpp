// The body of frit/passes.h.
#include "frit/passes.h"

#include "jit/pipeline.h"

namespace frit {

std::vector<std::string> optional_passes() {
  const std::vector<std::string_view> names = jit::optional_pass_names();
  return {names.begin(), names.end()};
}

}  // namespace frit
