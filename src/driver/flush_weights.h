// Training leaves subnormal weights where a channel has died, and many CPUs take a hundred times as
// long to multiply by such a number. Beside ordinary weights, a subnormal weight adds nothing that
// a float32 sum could show.
#pragma once

#include "graph/draft.h"

namespace frit::driver {

/// Makes zeros of the subnormal elements of each constant that only products read. The constant is
/// replaced in the draft, so that the model does not hold the weights twice.
void flush_weights(graph::Draft& draft);

}  // namespace frit::driver
