// A library that is no plugin, and which ends any process that loads it.
#include <cstdlib>

__attribute__((constructor)) static void at_load() { std::abort(); }
