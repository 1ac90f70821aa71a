#include "errors.h"

#include <cerrno>
#include <new>

#include "frit/error.h"
#include "text.h"

namespace frit::python {
namespace {

// This reference is never dropped, since destructors of statics run after Python has gone.
nb::handle error_classes;

void set_error(const char* kind, const char* message) {
  const nb::object type = error_classes.attr(kind);
  PyErr_SetObject(type.ptr(), message_to_python(message).ptr());
}

}  // namespace

void set_python_error(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (nb::python_error& error) {
    error.restore();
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
    set_error("InternalError", error.what());
  }
}

void register_errors() {
  error_classes = nb::module_::import_("frit._errors").release();
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* /*payload*/) { set_python_error(thrown); });
}

}  // namespace frit::python
