#include "c/boundary.h"

#include <new>
#include <string>

#include "frit/operators.h"
#include "frit/version.h"

namespace frit::c {
namespace {

constexpr const char* kOutOfMemory = "out of memory";

struct LastError {
  std::string storage;
  const char* message = "";
  size_t count = 0;
};

thread_local LastError last_error;

frit_status record(frit_status status, const char* message) noexcept {
  ++last_error.count;
  try {
    last_error.storage = message;
    last_error.message = last_error.storage.c_str();
  } catch (const std::bad_alloc&) {
    last_error.message = kOutOfMemory;
  }
  return status;
}

}  // namespace

void refuse_null(std::string_view what) {
  throw Failure(FRIT_NULL_ARGUMENT, fmt::format("{} is null", what));
}

frit_status record_exception() noexcept {
  try {
    throw;
  } catch (const Failure& error) {
    return record(error.status(), error.what());
  } catch (const ModelError& error) {
    return record(FRIT_MODEL_ERROR, error.what());
  } catch (const FileNotFoundError& error) {
    return record(FRIT_FILE_NOT_FOUND, error.what());
  } catch (const UnsupportedError& error) {
    return record(FRIT_UNSUPPORTED_ERROR, error.what());
  } catch (const InputError& error) {
    return record(FRIT_INPUT_ERROR, error.what());
  } catch (const ResourceError& error) {
    return record(FRIT_RESOURCE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return record(FRIT_RESOURCE_ERROR, kOutOfMemory);
  } catch (const std::length_error&) {
    return record(FRIT_RESOURCE_ERROR, kOutOfMemory);
  } catch (const std::exception& error) {
    return record(FRIT_INTERNAL_ERROR, error.what());
  } catch (...) {
    return record(FRIT_INTERNAL_ERROR, "something threw what is no std::exception");
  }
}

size_t failure_count() { return last_error.count; }

}  // namespace frit::c

using namespace frit::c;

const char* frit_last_error() { return last_error.message; }

const char* frit_version() { return FRIT_VERSION; }

frit_status frit_load_plugin(const char* path) {
  return guarded([&] {
    require(path, "the plugin's path");
    frit::load_plugin(path);
  });
}
