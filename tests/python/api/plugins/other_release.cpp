// A plugin of another release. As soon as it is loaded, it needs a symbol that this release lacks.
#include <frit/op.h>

#undef FRIT_VERSION
#define FRIT_VERSION "0.0.7"

namespace frit {
FRIT_API int function_of_that_release();
const int kAtLoad = function_of_that_release();
}  // namespace frit

FRIT_PLUGIN()
