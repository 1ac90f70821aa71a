// The release that these headers belong to. `frit::version()` gives the library's release.
#pragma once

#define FRIT_VERSION "0.2.0"
