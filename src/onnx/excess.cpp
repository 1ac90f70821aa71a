#include "onnx/excess.h"

#include "base/fail.h"
#include "onnx/fields.h"
#include "onnx/wire.h"
#include "os/quotas.h"

namespace frit::onnx {
namespace {

// Sparse tensors may expand to as many bytes as a file could hold in dense tensors.
constexpr int64_t kMaxSparseBytes = int64_t{1} << 31;

class SizeCounter {
 public:
  explicit SizeCounter(const DataFolder& folder) : folder_(folder) {}

  void add(const GraphProto& graph) {
    for (const NamedMessage& tensor : graph.initializers) add(tensor.message, tensor.is_sparse);
    for (const NodeProto& node : graph.nodes) {
      for (const AttributeProto& attribute : node.attributes) {
        for_each_field(attribute.message, [&](const Field& field) {
          if (field.number() == fields::attribute::kTensor) add(field.bytes(), false);
          if (field.number() == fields::attribute::kSparseTensor) add(field.bytes(), true);
        });
      }
      for (const GraphProto& body : node.bodies) add(body);
    }
  }

 private:
  void add(std::string_view message, bool is_sparse) {
    const int64_t bytes = is_sparse ? dense_bytes(message) : stored_bytes(message, folder_);
    if (is_sparse && bytes > sparse_room_) {
      fail<ResourceError>("with '{}', the sparse tensors take more than 2 GB in full",
                          tensor_name(message, is_sparse));
    }
    if (bytes > room_) {
      fail<ResourceError>("with '{}', the tensors take more than the {} bytes of memory there are",
                          tensor_name(message, is_sparse), usable_memory_bytes());
    }
    room_ -= bytes;
    if (is_sparse) sparse_room_ -= bytes;
  }

  const DataFolder& folder_;
  int64_t room_ = usable_memory_bytes();
  int64_t sparse_room_ = kMaxSparseBytes;
};

}  // namespace

void refuse_excess(const ModelProto& model, const DataFolder& folder) {
  SizeCounter(folder).add(model.graph);
}

}  // namespace frit::onnx
