#include "analysis/migrate/removals.hpp"
#include "analysis/migrate/source_editor.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet::migration {
namespace {

bool is_in_namespace(const SourceEditor& editor, size_t index, std::string_view namespace_name) {
  const TokenizedSource& source = editor.source;
  if (source[index - 1] == "::" && source.is_identifier(index - 2) &&
      !source.is_one_of(index - 2, {"return", "else"})) {
    return source[index - 2] == namespace_name || (namespace_name.empty() && source[index] == "this_multi_grid");
  }
  const auto is_using_directive = [&](size_t name_index) {
    return source[name_index - 2] == "using" && source[name_index - 1] == "namespace";
  };
  return namespace_name.empty() || (source.is_one_of(index + 1, {"<", "("}) &&
                                    std::ranges::any_of(source.find_tokens(namespace_name), is_using_directive));
}

// A project's `saturate(float3)` overloads the toolkit's function, and often calls it.
bool is_unrelated_overload(const Definition& definition) {
  const TokenizedSource& source = *definition.file->source;
  const std::vector<TokenRange> parameters = source.split_arguments(definition.name_index);
  return definition.macro == nullptr && !parameters.empty() &&
         !source.contains_any(parameters[0], {"float", "int", "unsigned", "uint", "long", "T"});
}

bool is_defined_by_project(const SourceEditor& editor, size_t index, const Removal& removal) {
  if (contains(removal.name, "::") && editor.source[index - 1] == "::") {
    return false;
  }
  const FunctionDefinition* function = editor.source.find_enclosing_function(index);
  return std::ranges::any_of(editor.code.find_visible_definitions(editor.file, editor.source[index]),
                             [&](const Definition& definition) {
                               return (!definition.is_member || (function != nullptr && function->is_member)) &&
                                      !(removal.action == RemovalAction::supply && is_unrelated_overload(definition));
                             });
}

// cudaMemAdvise and cudaMemPrefetchAsync, and their driver API forms, kept their argument count: a location struct
// replaced the device ordinal.
bool has_mem_location_argument(const SourceEditor& editor, size_t index) {
  const std::vector<TokenRange> arguments = editor.source.split_arguments(index);
  const size_t argument_index = editor.source[index].ends_with("MemAdvise") ? 3 : 2;
  if (!contains(editor.source[index], "Mem") || argument_index >= arguments.size()) {
    return false;
  }
  const TokenRange device = arguments[argument_index];
  const auto declaration = editor.code.find_declaration(editor.file, editor.source.find_operand_start(device.end - 1));
  const std::string_view type = declaration ? declaration->get_type_name() : "";
  const bool uses_mem_location = editor.code.has_token_in_unit(editor.file, "cudaMemLocation") ||
                                 editor.code.has_token_in_unit(editor.file, "CUmemLocation");
  const bool is_device_ordinal = editor.source.get_token(device.begin).kind == TokenKind::number || type == "int" ||
                                 type == "CUdevice" ||
                                 editor.source.is_one_of(device.begin, {"cudaCpuDeviceId", "CU_DEVICE_CPU"});
  return editor.source[device.end - 1] == "}" || (uses_mem_location && !is_device_ordinal);
}

bool matches_removal(const SourceEditor& editor, size_t index, const Removal& removal) {
  const TokenizedSource& source = editor.source;
  const std::string_view namespace_name =
      removal.name.substr(0, contains(removal.name, "::") ? removal.name.find(':') : 0);
  // A name without a CUDA prefix may belong to another library.
  const bool is_unprefixed =
      namespace_name.empty() && !to_lowercase(removal.name).starts_with("cu") && removal.action != RemovalAction::wrap;
  const bool is_field = removal.name == "cooperativeMultiDeviceLaunch";
  if (!editor.is_target_at_least(removal.removed_in) || removal.action == RemovalAction::property ||
      source.is_member_access(index) != is_field ||
      source.is_one_of(index - 1, {"define", "undef", "ifdef", "ifndef", "##", "#"}) || source[index + 1] == "##" ||
      (!removal.argument_counts.empty() &&
       !contains_value(removal.argument_counts, source.split_arguments(index).size())) ||
      !is_in_namespace(editor, index, namespace_name) || is_defined_by_project(editor, index, removal)) {
    return false;
  }
  if (!is_unprefixed || is_field) {
    return true;
  }
  const FunctionDefinition* function = source.find_enclosing_function(index);
  return source[index + 1] == "(" && source.find_declared_type(index) == 0 &&
         (function != nullptr ? editor.code.infer_execution_space(editor.file, *function) != ExecutionSpace::host
                              : editor.file.is_cuda);
}

void apply_removal_action(SourceEditor& editor, size_t index, const Removal& removal) {
  const std::string_view name = editor.source[index];
  if (removal.action == RemovalAction::rename) {
    editor.replace({index, index + 1}, std::string(removal.replacement));
  } else if (removal.action == RemovalAction::wrap ||
             (removal.action == RemovalAction::wrap_in_c && editor.file.is_c())) {
    if (!has_mem_location_argument(editor, index)) {
      editor.replace({index, index + 1}, format("cuvet_{}", name));
      editor.require_header(removal.support_header, index);
    }
  } else if (removal.action == RemovalAction::wrap_caller && editor.source[index - 2] == removal.replacement) {
    editor.replace({index - 2, index - 1}, format("cuvet_{}", removal.replacement));
    editor.require_header(removal.support_header, index);
  } else if (removal.action == RemovalAction::supply) {
    editor.require_header(removal.support_header, index, EditKind::primary);
  } else if (removal.action == RemovalAction::include) {
    const auto includes_header = [&](const SourceFile* file) { return contains(file->content, removal.replacement); };
    if (editor.mark_first_occurrence(name) &&
        std::ranges::none_of(editor.code.get_translation_unit_files(editor.file), includes_header)) {
      editor.require_header(removal.replacement, index, EditKind::primary);
    }
  } else if (removal.action == RemovalAction::manual && editor.mark_first_occurrence(name)) {
    editor.report(index, Severity::error,
                  format("{} {} as of CUDA {}", name,
                         removal.argument_counts.empty() ? "is removed" : "has a different signature",
                         removal.removed_in.str()),
                  std::string(removal.replacement));
  }
}

void rewrite_removed_names(SourceEditor& editor) {
  for (size_t index = 0; index < editor.source.size(); ++index) {
    if (!editor.source.is_identifier(index)) {
      continue;
    }
    for (const Removal& removal : find_name_removals(editor.source[index])) {
      if (matches_removal(editor, index, removal)) {
        apply_removal_action(editor, index, removal);
      }
    }
  }
}

} // namespace

MigrationRule make_removed_name_rule() {
  return {RuleId::removed_name,
          "The toolkit has removed a function, constant or type, or has changed a function's signature. `migrate` "
          "renames it or supplies the old form. It reports what needs new code, such as old cuSPARSE and cuDNN calls.",
          rewrite_removed_names};
}

} // namespace cuvet::migration
