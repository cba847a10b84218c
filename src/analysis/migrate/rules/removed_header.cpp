#include "analysis/migrate/removals.hpp"
#include "analysis/migrate/source_editor.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet::migration {
namespace {

bool has_camel_case_prefix(std::string_view name, std::string_view prefix) {
  return name.size() > prefix.size() && name.starts_with(prefix) && name[prefix.size()] >= 'A' &&
         name[prefix.size()] <= 'Z';
}

// A copy of cutil.h is enough for its macros, but its functions were in a library.
bool needs_cutil_library(const SourceEditor& editor, const SourceFile& header_copy) {
  const auto is_defined = [&](std::string_view name) {
    return std::ranges::any_of(editor.code.get_definitions(name), &Definition::has_body);
  };
  for (const SourceFile* includer : collect_reachable_files({&header_copy}, &SourceFile::including_files)) {
    if (get_file_name(includer->path).starts_with("cutil")) {
      continue;
    }
    const TokenizedSource& source = *includer->source;
    for (size_t index = source.get_code_range().begin; index < source.get_code_range().end; ++index) {
      const std::string_view name = source[index];
      if (has_camel_case_prefix(name, "cut") && source[index + 1] == "(" && !is_defined(name)) {
        return true;
      }
      // This macro expands to a call of cutCheckCmdLineFlag.
      if (name.starts_with("CUT_DEVICE_INIT") && !is_defined("cutCheckCmdLineFlag")) {
        return true;
      }
    }
  }
  return false;
}

// A copy in the source directory of another program is used only by that program.
bool is_header_copy_reachable(const SourceEditor& editor, const SourceFile& header_copy) {
  const std::string directory = get_parent_directory(header_copy.path);
  return contains_value(editor.code.collect_include_directories(editor.file), directory) ||
         is_subpath(editor.file.path, directory) || is_subpath(directory, get_parent_directory(editor.file.path)) ||
         std::ranges::none_of(editor.code.find_files_with_token("main"),
                              [&](const SourceFile* file) { return get_parent_directory(file->path) == directory; });
}

bool has_usable_header_copy(const SourceEditor& editor, const IncludeDirective& include,
                            const SourceFile* header_copy) {
  if (header_copy == nullptr || (!contains(include.name, "/") && !is_header_copy_reachable(editor, *header_copy))) {
    return false;
  }
  return !get_file_name(header_copy->path).starts_with("cutil") ||
         get_file_name(editor.file.path).starts_with("cutil") || !needs_cutil_library(editor, *header_copy);
}

// Does nothing unless `header` is the shim for cutil.h or for the samples' helper headers.
void report_unsupported_sdk_calls(SourceEditor& editor, std::string_view header) {
  const bool is_cutil = header == "cuvet_cutil.h";
  if (!is_cutil && header != "cuvet_helper.h") {
    return;
  }
  const std::string_view header_content = get_support_header_content(header);
  const TokenizedSource& source = editor.source;
  for (size_t index = 0; index < source.size(); ++index) {
    const std::string_view name = source[index];
    const bool is_function = has_camel_case_prefix(name, is_cutil ? "cut" : "sdk");
    const bool is_macro = is_cutil && (has_camel_case_prefix(name, "cutil") || has_camel_case_prefix(name, "CUT_"));
    if ((!is_function && !is_macro) || source[index + 1] != "(" || source.is_member_access(index) ||
        std::ranges::any_of(editor.code.find_visible_definitions(editor.file, name), &Definition::has_body)) {
      continue;
    }
    const bool is_supplied =
        contains(header_content, format(" {}(", name)) || contains(header_content, format("define {} ", name));
    if ((!is_supplied || (is_function && editor.file.is_c())) && editor.mark_first_occurrence(name)) {
      editor.report(
          index, Severity::error,
          format("{} is from the old CUDA SDK, and {} does not provide it{}", name, header, is_supplied ? " in C" : ""),
          is_supplied ? "compile this file as C++" : "implement it, or copy it from NVIDIA's cuda-samples");
    }
  }
}

void rewrite_removed_headers(SourceEditor& editor) {
  const std::vector<IncludeDirective>& includes = editor.source.get_includes();
  for (size_t index = 0; index < includes.size(); ++index) {
    const IncludeDirective& include = includes[index];
    const SourceFile* header_copy = editor.file.included_files[index];
    const Removal* removal = find_header_removal(include.name);
    if (const Removal* sdk_removal = find_header_removal(get_file_name(include.name));
        sdk_removal != nullptr && sdk_removal->action == RemovalAction::sdk) {
      removal = sdk_removal;
    }
    report_unsupported_sdk_calls(editor, get_file_name(include.name));
    if (removal == nullptr || !editor.is_target_at_least(removal->removed_in)) {
      continue;
    }
    const bool uses_project_copy = removal->action == RemovalAction::sdk
                                       ? has_usable_header_copy(editor, include, header_copy)
                                       : header_copy != nullptr;
    if (uses_project_copy) {
      continue;
    }
    if (removal->action == RemovalAction::manual) {
      editor.report(include.directive->tokens.begin, Severity::error,
                    format("{} is removed as of CUDA {}", include.name, removal->removed_in.str()),
                    std::string(removal->replacement));
    } else {
      editor.replace_include(include, removal->replacement);
      report_unsupported_sdk_calls(editor, removal->replacement);
    }
  }
}

} // namespace

MigrationRule make_removed_header_rule() {
  return {RuleId::removed_header,
          "An included header was removed from the toolkit: a CUDA header, NVTX 2, cutil, or the samples' helpers. "
          "`migrate` includes its replacement or a shim, unless the project has a usable copy, and reports calls that "
          "the shim does not provide.",
          rewrite_removed_headers};
}

} // namespace cuvet::migration
