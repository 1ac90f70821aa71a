#include "errors.h"

#include <cerrno>
#include <new>

#include "frit/error.h"
#include "text.h"

namespace frit::python {
namespace {

void translate(const std::exception_ptr& thrown, void* classes) {
  const auto set_error = [classes](const char* kind, const char* message) {
    const nb::object type = nb::handle(static_cast<PyObject*>(classes)).attr(kind);
    PyErr_SetObject(type.ptr(), message_to_python(message).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const FileNotFoundError& error) {
    PyErr_SetObject(PyExc_FileNotFoundError,
                    nb::make_tuple(ENOENT, message_to_python(error.what())).ptr());
  } catch (const ModelError& error) {
    set_error("ModelError", error.what());
  } catch (const UnsupportedError& error) {
    set_error("UnsupportedError", error.what());
  } catch (const InputError& error) {
    set_error("InputError", error.what());
  } catch (const ResourceError& error) {
    set_error("ResourceError", error.what());
  } catch (const std::bad_alloc&) {
    set_error("ResourceError", "out of memory");
  } catch (const std::exception& error) {
    // Python's own exceptions never come here, so whatever is left is a bug in Frit.
    set_error("InternalError", error.what());
  }
}

}  // namespace

void register_errors() {
  nb::register_exception_translator(translate,
                                    nb::module_::import_("frit._errors").release().ptr());
}

}  // namespace frit::python
