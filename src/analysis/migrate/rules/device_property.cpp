#include "analysis/migrate/removals.hpp"
#include "analysis/migrate/source_editor.hpp"
#include "util/format.hpp"

namespace cuvet::migration {
namespace {

// Whether the object expression that ends at `last_index` is a cudaDeviceProp; nothing if its type is unknown.
std::optional<bool> is_device_properties(const SourceEditor& editor, size_t last_index) {
  const TokenizedSource& source = editor.source;
  while (source.is_one_of(last_index, {"]", ")"}) && source.get_token(last_index).matching_bracket != 0) {
    const size_t open_index = source.get_token(last_index).matching_bracket;
    last_index = source[last_index] == ")" && source.find_operand_start(last_index) == open_index ? last_index - 1
                                                                                                  : open_index - 1;
  }
  const auto declaration =
      source.is_identifier(last_index) ? editor.code.find_declaration(editor.file, last_index) : std::nullopt;
  if (!declaration || declaration->macro != nullptr) {
    return std::nullopt;
  }
  const std::string_view type_name = declaration->get_type_name();
  if (type_name.empty() || type_name == "auto") {
    return std::nullopt;
  }
  const auto is_alias_of_device_prop = [&](const Definition& alias) {
    const TokenizedSource& alias_source = *alias.file->source;
    return alias_source.contains_any({alias_source.find_statement_start(alias.name_index), alias.name_index + 3},
                                     {"cudaDeviceProp"});
  };
  return type_name == "cudaDeviceProp" ||
         std::ranges::any_of(editor.code.find_visible_definitions(*declaration->file, type_name),
                             is_alias_of_device_prop);
}

// The fallback for an unknown type: assumes cudaDeviceProp unless another visible type may have the same `field`.
std::optional<bool> infer_is_device_property(const SourceEditor& editor, std::string_view field) {
  if (!editor.file.is_cuda && !editor.code.has_token_in_unit(editor.file, "cudaDeviceProp")) {
    return false;
  }
  const bool is_ambiguous = !editor.code.find_visible_definitions(editor.file, field).empty() ||
                            !editor.source.find_tokens("CUdevprop").empty();
  return is_ambiguous ? std::nullopt : std::optional(true);
}

void rewrite_property_access(SourceEditor& editor, size_t index, const Removal& removal) {
  const TokenizedSource& source = editor.source;
  std::optional<bool> is_device_prop = is_device_properties(editor, index - 2);
  if (!is_device_prop.has_value()) {
    is_device_prop = infer_is_device_property(editor, source[index]);
  }
  const size_t operand_start = source.find_operand_start(index - 2);
  const bool takes_address =
      source[operand_start - 1] == "&" && source.is_one_of(operand_start - 2, {"(", ",", "=", "return"});
  if (!is_device_prop.has_value()) {
    editor.report(index, Severity::warning,
                  format("if this is a cudaDeviceProp, its field {} was removed", source[index]),
                  "in that case, query the value with cudaDeviceGetAttribute");
  } else if (*is_device_prop &&
             (source.is_assignment(index + 1) || takes_address || editor.code.is_device_only(editor.file, index))) {
    editor.report(
        index, Severity::error,
        format("cudaDeviceProp::{} was removed, and only a read in host code can be rewritten", source[index]),
        "store the result of cudaDeviceGetAttribute in a variable of your own");
  } else if (*is_device_prop) {
    editor.insert(source.get_token(operand_start).offset,
                  source[index - 1] == "->" ? "CUVET_PROPERTY(*" : "CUVET_PROPERTY(");
    editor.replace({index - 1, index + 1}, format(", {})", source[index]), EditKind::auxiliary);
    editor.require_header(removal.support_header, index);
  }
}

void rewrite_device_properties(SourceEditor& editor) {
  const TokenizedSource& source = editor.source;
  for (size_t index = 0; index < source.size(); ++index) {
    if (!source.is_identifier(index) || !source.is_member_access(index) || source[index + 1] == "(" ||
        source.is_one_of(index - 2, {"{", ",", "this"})) {
      continue;
    }
    for (const Removal& removal : find_name_removals(source[index])) {
      if (removal.action == RemovalAction::property && editor.is_target_at_least(removal.removed_in)) {
        rewrite_property_access(editor, index, removal);
      }
    }
  }
}

} // namespace

MigrationRule make_device_property_rule() {
  return {RuleId::device_property,
          "CUDA 13 removed fields of `cudaDeviceProp`, such as `clockRate`. `migrate` rewrites each read to query the "
          "device that filled the struct. It reports a write, and a read whose type it cannot determine.",
          rewrite_device_properties};
}

} // namespace cuvet::migration
