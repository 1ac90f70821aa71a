// An operator whose shape rule throws what its attribute names. Under a wheel, these exceptions
// cross between this library's libstdc++ and Frit's own copy.
#include <frit/error.h>
#include <frit/op.h>

#include <filesystem>
#include <new>
#include <string>
#include <utility>

namespace {

using namespace frit::op;

Type throw_named(Inference& call) {
  const std::string what = call.text("what");
  if (what == "no message") throw frit::UnsupportedError("");
  if (what == "no memory") throw std::bad_alloc();
  if (what == "no file") std::filesystem::current_path("/dev/null/folder");
  if (what == "a number") throw 7;
  try {
    call.invalid("is refused");
  } catch (frit::Error& error) {
    const frit::Error moved = std::move(error);
    throw frit::UnsupportedError(std::string("caught: ") + moved.what());
  }
}

}  // namespace

FRIT_PLUGIN(OpDef("org.test.Throw", "Throws.")
                .input("x")
                .output("y")
                .required_attribute("what", frit::AttributeType::kText)
                .shape(throw_named)
                .lower([](Element& e) { return e.input("x"); }))
