// The release that these headers belong to. `frit::version()` gives that of the library.
#pragma once

#define FRIT_VERSION "0.1.0"
