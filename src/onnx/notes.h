// What Frit keeps in a node's metadata_props, for lack of a field in ONNX. Every later release has
// to read these notes, and docs/graphs.md describes their format.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "exec/attributes.h"
#include "frit/operators.h"

namespace frit::onnx {

/// The version of the domain "frit" that this release writes, and the newest that it reads.
inline constexpr int64_t kFritVersion = 1;

struct Notes {
  Attributes tags;
  /// A result of each node that this node waits for, by name.
  std::vector<std::string> after;
  /// The operands' layouts. The list may have fewer entries than there are operands.
  std::vector<std::string> layouts;
  /// The attributes that the file's float32 only approximates. An item of a list is "name[2]".
  std::map<std::string, double> reals;
  /// What a node of ONNX's stands for: kAliasForm, kWhileForm, or nothing.
  std::string form;
};

/// Marks an Identity that is there only because an output needs a name of its own.
inline constexpr std::string_view kAliasMarker = "alias";
inline constexpr std::string_view kWhileMarker = "while";

/// Notes each real of the attribute that float32 only approximates.
void note_reals(Notes& notes, const std::string& name, graph::Attribute attribute);
/// Makes the attributes' reals exact again.
void restore_reals(const Notes& notes, graph::Attributes& attributes);

std::vector<std::pair<std::string, std::string>> encode_notes(const Notes& notes);

/// Whether the key of a metadata entry is a key that holds a note.
bool is_note(std::string_view key);

/// Reads the notes among a node's metadata entries, and ignores other keys. A malformed entry is a
/// ModelError that names `origin`.
Notes decode_notes(std::span<const std::pair<std::string_view, std::string_view>> entries,
                   std::string_view origin);

}  // namespace frit::onnx
