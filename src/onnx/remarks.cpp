#include "onnx/remarks.h"

#include <utility>

#include "onnx/notes.h"
#include "onnx/wire.h"

namespace frit::onnx {
namespace {

graph::Remarks parse(std::string_view message, RemarkFields numbers) {
  graph::Remarks remarks;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == numbers.description) remarks.description = field.bytes();
    if (field.number() != numbers.properties) return;
    remarks.properties.emplace_back(find_text(field.bytes(), fields::entry::kKey),
                                    find_text(field.bytes(), fields::entry::kValue));
  });
  return remarks;
}

graph::RemarksPtr share(graph::Remarks remarks) {
  if (remarks.description.empty() && remarks.properties.empty()) return nullptr;
  return std::make_shared<const graph::Remarks>(std::move(remarks));
}

}  // namespace

graph::RemarksPtr read_remarks(std::string_view message, RemarkFields numbers) {
  return share(parse(message, numbers));
}

graph::RemarksPtr read_node_remarks(std::string_view message) {
  graph::Remarks remarks = parse(message, kNodeRemarks);
  std::erase_if(remarks.properties, [](const auto& entry) { return is_note(entry.first); });
  return share(std::move(remarks));
}

void write_remarks(protozero::pbf_writer& message, RemarkFields numbers,
                   const graph::RemarksPtr& remarks) {
  if (!remarks) return;
  if (!remarks->description.empty()) message.add_string(numbers.description, remarks->description);
  for (const auto& [key, text] : remarks->properties) {
    protozero::pbf_writer entry(message, numbers.properties);
    entry.add_string(fields::entry::kKey, key);
    entry.add_string(fields::entry::kValue, text);
  }
}

}  // namespace frit::onnx
