#include "onnx/other_formats.h"

#include <algorithm>
#include <array>
#include <locale>
#include <string>

namespace frit::onnx {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr std::string_view kPyTorch = "a PyTorch file: export the model with torch.onnx.export";
constexpr std::string_view kHtml =
    "an HTML page: download the file itself, not the page that shows it";

constexpr auto kSignatures = std::to_array<Signature>({
    // A safetensors file begins with its header's length, which is below 4 GB, and then the header.
    {4, "\0\0\0\0{"sv,
     "a safetensors file, which holds weights but no graph: export the model to ONNX"},
    {0, "PK\x03\x04",
     "a zip archive: unpack it, or if it is a PyTorch file, export the model with "
     "torch.onnx.export"},
    {0, "\x80\x02", kPyTorch},
    {0, "\x80\x03", kPyTorch},
    {0, "\x80\x04", kPyTorch},
    {0, "\x80\x05", kPyTorch},
    {0, "\x1f\x8b", "a gzip archive: unpack it"},
    {257, "ustar", "a tar archive: unpack it"},
    {0, "\x89HDF", "an HDF5 file, such as Keras saves: convert the model to ONNX"},
    {4, "TFL3", "a TensorFlow Lite model: convert it to ONNX"},
    {4, "ORTM", "in ONNX Runtime's own format: use the .onnx file that it was made from"},
    {0, "GGUF", "a GGUF file: use an ONNX export of the model"},
    {0, "\x93NUMPY", "a NumPy array"},
});

// The signatures of the next two lists may follow white space or a byte-order mark, and may be in
// upper or lower case.
constexpr auto kDownloadSignatures = std::to_array<Signature>({
    {0, "version https://git-lfs", "a Git LFS pointer: fetch the real file with `git lfs pull`"},
    {0, "<!doctype html", kHtml},
    {0, "<html lang", kHtml},
    {0, "<html><head", kHtml},
});
constexpr auto kTextSignatures = std::to_array<Signature>({
    {0, "<html", kHtml},
    {0, "<head", kHtml},
    {0, "<?xml", "XML, such as a server's error or an OpenVINO model"},
    {0, "{", "JSON, such as a server's error or a model's configuration"},
});

template <size_t kCount>
std::optional<std::string_view> match(const std::array<Signature, kCount>& signatures,
                                      std::string_view bytes) {
  for (const auto& [offset, wanted, description] : signatures) {
    if (bytes.substr(std::min(offset, bytes.size())).starts_with(wanted)) return description;
  }
  return std::nullopt;
}

std::string start_of_text(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, 256);
  std::string text(
      head.substr(std::min(head.find_first_not_of(" \t\r\n\xef\xbb\xbf"), head.size())));
  for (char& letter : text) letter = std::tolower(letter, std::locale::classic());
  return text;
}

}  // namespace

std::optional<std::string_view> describe_failed_download(std::string_view bytes) {
  return match(kDownloadSignatures, start_of_text(bytes));
}

std::optional<std::string_view> describe_other_format(std::string_view bytes) {
  if (bytes.empty()) return "empty";
  if (const auto download = describe_failed_download(bytes)) return download;
  const std::optional<std::string_view> binary = match(kSignatures, bytes);
  return binary ? binary : match(kTextSignatures, start_of_text(bytes));
}

}  // namespace frit::onnx
