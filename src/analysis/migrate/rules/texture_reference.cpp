// cuvet_texture.h redeclares the removed API, so fetches, binds and sampler fields need no edit, even in macros and
// templates. Only the variable declarations change: they move to constant memory.

#include "analysis/migrate/source_editor.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet::migration {
namespace {

constexpr std::string_view k_texture_header = "cuvet_texture.h";
const SpellingList k_texture_bind_functions = {"cudaBindTexture", "cudaBindTexture2D", "cudaBindTextureToArray",
                                               "cudaBindTextureToMipmappedArray", "cudaBindSurfaceToArray"};
const SpellingList k_other_texture_api_names = {"cudaUnbindTexture",       "cudaGetTextureAlignmentOffset",
                                                "cudaGetTextureReference", "cudaGetSurfaceReference",
                                                "textureReference",        "surfaceReference"};

// The index after the `texture<...>` or `surface<...>` that starts at `index`; 0 if none starts there.
size_t find_texture_type_end(const CodeBase& code, const SourceFile& file, size_t index) {
  const TokenizedSource& source = *file.source;
  const size_t end = source.is_one_of(index, {"texture", "surface"}) ? source.skip_template_arguments(index + 1) : 0;
  const bool is_qualified =
      source.is_member_access(index) || (source[index - 1] == "::" && source.is_identifier(index - 2) &&
                                         source.get_end_offset(index - 2) == source.get_token(index - 1).offset);
  const auto is_project_type = [](const Definition& definition) {
    return !definition.is_member &&
           definition.file->source->is_one_of(definition.name_index - 1, {"class", "struct", "using"});
  };
  if (end <= index + 1 || !source.is_identifier(index + 2) || is_qualified ||
      std::ranges::any_of(code.find_visible_definitions(file, source[index]), is_project_type)) {
    return 0;
  }
  // A header that no CUDA file includes needs other evidence that it is CUDA code.
  return file.is_cuda || contains(source.get_text({index, end}), "cuda") || code.has_token_in_unit(file, "__device__")
             ? end
             : 0;
}

// The name that a typedef, alias declaration or macro gives to `type`; empty if there is none.
std::string_view find_type_alias_name(const TokenizedSource& source, TokenRange type) {
  const size_t start = source.find_statement_start(type.begin);
  if (const MacroDefinition* macro = source.find_enclosing_macro(type.begin);
      macro != nullptr && macro->body.end == type.end) {
    return source[macro->name_index];
  }
  if (source[type.begin - 1] == "=" && source[type.begin - 3] == "using") {
    return source[type.begin - 2];
  }
  return source.contains_any({start, type.begin}, {"typedef"}) && source.is_identifier(type.end) ? source[type.end]
                                                                                                 : "";
}

std::vector<TokenRange> find_texture_types(const CodeBase& code, const SourceFile& file) {
  std::vector<TokenRange> types;
  for (const std::string_view name : {"texture", "surface"}) {
    for (const size_t index : file.source->find_tokens(name)) {
      if (const size_t end = find_texture_type_end(code, file, index); end != 0) {
        types.push_back({index, end});
      }
    }
  }
  return types;
}

std::vector<TokenRange> find_texture_alias_uses(const SourceEditor& editor) {
  std::vector<std::string_view> names;
  for (const std::string_view keyword : {"texture", "surface"}) {
    for (const SourceFile* unit_file : editor.code.find_unit_files_with_token(editor.file, keyword)) {
      for (const TokenRange type : find_texture_types(editor.code, *unit_file)) {
        append_unique(names, find_type_alias_name(*unit_file->source, type));
      }
    }
  }
  std::erase(names, "");
  std::vector<TokenRange> types;
  for (const std::string_view name : names) {
    for (const size_t index : editor.source.find_tokens(name)) {
      if (editor.source[index - 1] != "define") {
        types.push_back({index, editor.source[index + 1] == "(" ? editor.source.skip_balanced(index + 1)
                                                                : editor.source.skip_template_arguments(index + 1)});
      }
    }
  }
  return types;
}

// A module loaded through the driver API has no host variable with which to associate the handle's state.
bool is_bound_by_driver_api(const SourceEditor& editor, std::string_view name) {
  const auto has_name_literal = [&](const SourceFile* file) {
    return !file->source->find_tokens(format("\"{}\"", name)).empty();
  };
  const auto is_used = [&](std::string_view bind) { return editor.code.has_token_in_unit(editor.file, bind); };
  return std::ranges::none_of(k_texture_bind_functions, is_used) &&
         (std::ranges::any_of(editor.code.find_files_with_token("cuModuleGetTexRef"), has_name_literal) ||
          std::ranges::any_of(editor.code.find_files_with_token("cuModuleGetSurfRef"), has_name_literal));
}

void move_constructor_arguments(SourceEditor& editor, size_t name_index) {
  const TokenizedSource& source = editor.source;
  for (size_t index = name_index; !source.is_one_of(index, {"", ";"}); index = source.skip_balanced(index)) {
    if (source[index] == "=" || (source[index] == "(" && source[source.skip_balanced(index)] == ",")) {
      editor.report(index, Severity::error, format("the initialiser of {} cannot be migrated", source[name_index]),
                    "declare each reference separately, with any arguments in parentheses, and migrate again");
      return;
    }
    if (source[index] == "(") {
      const size_t name_start = source[index - 2] == "##" ? name_index : index - 1;
      editor.insert(source.get_token(index).offset, format(" CUVET_SAMPLER({}, ", source.get_text({name_start, index})),
                    EditKind::auxiliary);
      editor.insert(source.get_end_offset(source.skip_balanced(index) - 1), ")", EditKind::auxiliary);
    }
  }
}

// Returns false if `type` declares a variable that cannot be migrated.
bool rewrite_texture_variable(SourceEditor& editor, TokenRange type) {
  const TokenizedSource& source = editor.source;
  const size_t statement_start = source.find_statement_start(type.begin);
  const size_t name_index = type.end + (source[type.end] == "const" ? 1 : 0);
  const bool is_function = source[name_index + 1] == "(" &&
                           (source[name_index + 2] == ")" || source[source.skip_balanced(name_index + 1)] == "{");
  if (!source.is_identifier(name_index) || is_function || source[statement_start - 1] == "(" ||
      source.find_enclosing_function(name_index) != nullptr ||
      source.contains_any({statement_start, name_index}, {"typedef", "CUVET_TEXTURE"})) {
    return true;
  }
  if (is_bound_by_driver_api(editor, source[name_index])) {
    editor.report(name_index, Severity::error,
                  format("the reference {} is looked up through the driver API", source[name_index]),
                  "create an object with cuTexObjectCreate or cuSurfObjectCreate, and pass it to the kernel");
    return false;
  }
  const size_t type_start = type.begin - (source.is_one_of(type.begin - 1, {"struct", "class", "::"}) ? 1 : 0);
  editor.insert(source.get_token(type_start).offset, "CUVET_TEXTURE ");
  for (size_t index = statement_start; index < name_index; ++index) {
    // The compiler would constant-fold the handle of a const variable to zero.
    if (source[index] == "const" && !type.contains(index)) {
      editor.replace({index, index + 1}, "", EditKind::auxiliary);
    }
  }
  move_constructor_arguments(editor, name_index);
  return true;
}

bool is_struct_forward_declaration(const TokenizedSource& source, size_t index) {
  return source[index - 1] == "struct" && source[index + 1] == ";";
}

void require_texture_header(SourceEditor& editor, std::string_view name) {
  for (const size_t index : editor.source.find_tokens(name)) {
    if (is_struct_forward_declaration(editor.source, index) || editor.source.is_member_access(index)) {
      continue;
    }
    const auto is_project_definition = [](const Definition& definition) {
      return !definition.is_member && !is_struct_forward_declaration(*definition.file->source, definition.name_index);
    };
    if (std::ranges::any_of(editor.code.find_visible_definitions(editor.file, name), is_project_definition)) {
      return;
    }
    if (editor.file.is_c()) {
      editor.report(index, Severity::error, format("{} was removed in CUDA 12, and its shim requires C++", name),
                    "compile this file as C++, or use a texture object");
      return;
    }
    editor.require_header(k_texture_header, index, EditKind::primary);
  }
}

void require_header_for_array_free(SourceEditor& editor, std::string_view bind_function,
                                   std::string_view free_function) {
  const auto calls_cuda_bind = [&](const SourceFile* file) {
    return !editor.code.defines_non_member(*file, bind_function);
  };
  if (!editor.source.find_tokens(free_function).empty() && !editor.file.is_c() &&
      std::ranges::any_of(editor.code.find_files_with_token(bind_function), calls_cuda_bind) &&
      !editor.code.defines_non_member(editor.file, "texture") &&
      !editor.code.defines_non_member(editor.file, "surface")) {
    require_texture_header(editor, free_function);
  }
}

void rewrite_texture_references(SourceEditor& editor) {
  if (!editor.is_target_at_least(Version(12))) {
    return;
  }
  for (const TokenRange type : find_texture_types(editor.code, editor.file)) {
    if (rewrite_texture_variable(editor, type)) {
      editor.require_header(k_texture_header, type.begin);
    }
  }
  // The file that defines an alias includes the header.
  for (const TokenRange type : find_texture_alias_uses(editor)) {
    rewrite_texture_variable(editor, type);
  }
  for (const SpellingList& names : {k_texture_bind_functions, k_other_texture_api_names}) {
    for (const std::string_view name : names) {
      require_texture_header(editor, name);
    }
  }
  // The support header must intercept the call that frees a bound array.
  require_header_for_array_free(editor, "cudaBindTextureToArray", "cudaFreeArray");
  require_header_for_array_free(editor, "cudaBindTextureToMipmappedArray", "cudaFreeMipmappedArray");
}

} // namespace

MigrationRule make_texture_reference_rule() {
  return {RuleId::texture_reference,
          "CUDA 12 removed texture and surface references. `migrate` keeps their names and behaviour on top of texture "
          "and surface objects. It reports those that the driver API looks up, and those used from C.",
          rewrite_texture_references};
}

} // namespace cuvet::migration
