// Errors, as ONNX Runtime takes them.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <string>

#include "frit/error.h"

namespace frit::provider {

/// Runs `work`, and gives null or else the status for what it threw.
template <typename Work>
OrtStatus* status_of(const Work& work) noexcept {
  const auto status = [](OrtErrorCode code, const std::exception& error) {
    return Ort::GetApi().CreateStatus(code, (std::string("Frit: ") + error.what()).c_str());
  };
  try {
    work();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return status(error.GetOrtErrorCode(), error);
  } catch (const InputError& error) {
    return status(ORT_INVALID_ARGUMENT, error);
  } catch (const ModelError& error) {
    return status(ORT_INVALID_GRAPH, error);
  } catch (const UnsupportedError& error) {
    return status(ORT_NOT_IMPLEMENTED, error);
  } catch (const std::exception& error) {
    return status(ORT_FAIL, error);
  }
}

}  // namespace frit::provider
