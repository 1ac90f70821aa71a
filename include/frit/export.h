// Marks the declarations that the shared library exports. Everything else in it is hidden.
#pragma once

#define FRIT_API __attribute__((visibility("default")))
