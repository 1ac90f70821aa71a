// The names and descriptions of the errors that the emulator returns.
#include "driver/api.h"

namespace {

struct ErrorText {
  CUresult code;
  const char* name;
  const char* description;
};

#define ERROR_TEXT(name, description) {CUDA_##name, "CUDA_" #name, description}
constexpr ErrorText kErrorTexts[] = {
    ERROR_TEXT(SUCCESS, "no error"),
    ERROR_TEXT(ERROR_INVALID_VALUE, "invalid argument"),
    ERROR_TEXT(ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR_TEXT(ERROR_NOT_INITIALIZED, "initialization error"),
    ERROR_TEXT(ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR_TEXT(ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR_TEXT(ERROR_INVALID_CONTEXT, "invalid device context"),
    ERROR_TEXT(ERROR_INVALID_PTX, "a PTX JIT compilation failed"),
    ERROR_TEXT(ERROR_INVALID_HANDLE, "invalid resource handle"),
    ERROR_TEXT(ERROR_ILLEGAL_STATE, "the operation cannot be performed in the present state"),
    ERROR_TEXT(ERROR_NOT_FOUND, "named symbol not found"),
    ERROR_TEXT(ERROR_NOT_READY, "device not ready"),
    ERROR_TEXT(ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    ERROR_TEXT(ERROR_CONTEXT_IS_DESTROYED, "context is destroyed"),
    ERROR_TEXT(ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    ERROR_TEXT(ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    ERROR_TEXT(ERROR_NOT_SUPPORTED, "operation not supported"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_UNSUPPORTED, "operation not permitted during a capture"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error has invalidated the capture"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_MERGE, "operation would merge two captures"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_UNMATCHED, "the capture did not begin in this stream"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_UNJOINED, "the capture has unjoined work"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_ISOLATION, "dependency on work outside the capture"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capture"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began in another thread"),
    ERROR_TEXT(ERROR_CAPTURED_EVENT, "the event was last recorded in a capture"),
    ERROR_TEXT(ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph cannot be updated in this way"),
};
#undef ERROR_TEXT

CUresult look_up_error(CUresult code, const char* ErrorText::* field, const char** text) {
  if (!text) return CUDA_ERROR_INVALID_VALUE;
  *text = nullptr;
  for (const ErrorText& entry : kErrorTexts) {
    if (entry.code == code) *text = entry.*field;
  }
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

CUresult cuGetErrorName(CUresult code, const char** text) {
  return look_up_error(code, &ErrorText::name, text);
}

CUresult cuGetErrorString(CUresult code, const char** text) {
  return look_up_error(code, &ErrorText::description, text);
}
