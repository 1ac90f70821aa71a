// A sound definition and then a faulty definition, whose fault the environment chooses.
#include <frit/op.h>

#include <cstdlib>
#include <stdexcept>

namespace {

using namespace frit::op;

OpDef copy(const std::string& name) {
  return OpDef(name, "x.").input("x").output("y").decompose([](Expansion& call) {
    return call.input("x");
  });
}

OpDef faulty(const std::string& fault) {
  if (fault == "throws") throw std::runtime_error("no licence");
  if (fault == "malformed") return copy("org.refused.Second").input("x");
  return copy(fault);
}

}  // namespace

FRIT_PLUGIN(copy("org.refused.Sound"), faulty(std::getenv("FRIT_TEST_FAULT")))
