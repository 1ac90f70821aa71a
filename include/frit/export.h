// Marks the declarations that the shared library exports. Every other symbol of the library is
// hidden.
#pragma once

#define FRIT_API __attribute__((visibility("default")))
