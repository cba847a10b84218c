#include "analysis/migrate/source_editor.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet::migration {
namespace {

struct SymbolApi {
  std::string_view name;
  size_t argument_index;
  /// The function has no overload that takes the variable by reference.
  bool takes_address = false;
};

constexpr std::array<SymbolApi, 10> k_symbol_apis = {{
    {"cudaMemcpyToSymbol", 0},
    {"cudaMemcpyToSymbolAsync", 0},
    {"cudaMemcpyFromSymbol", 1},
    {"cudaMemcpyFromSymbolAsync", 1},
    {"cudaGetSymbolAddress", 1},
    {"cudaGetSymbolSize", 1},
    {"cudaFuncSetCacheConfig", 0},
    {"cudaFuncGetAttributes", 1},
    {.name = "cudaGetTextureReference", .argument_index = 1, .takes_address = true},
    {.name = "cudaGetSurfaceReference", .argument_index = 1, .takes_address = true},
}};

bool is_device_symbol(const CodeBase& code, const Definition& definition) {
  const TokenRange head{definition.file->source->find_statement_start(definition.name_index), definition.name_index};
  return definition.macro == nullptr &&
         code.can_expand_to(*definition.file, head, {"__constant__", "__device__", "__global__", "texture", "surface"});
}

// A string could name a symbol declared anywhere, but an identifier requires a preceding declaration.
bool is_declared_before(const SourceEditor& editor, size_t index, const Definition& definition) {
  if (definition.file == &editor.file) {
    return definition.name_index < index;
  }
  // An included file may also see the declarations that precede its #include.
  return contains_value(collect_reachable_files({&editor.file}, &SourceFile::included_files), definition.file) ||
         !editor.file.including_files.empty();
}

void rewrite_symbol_literal(SourceEditor& editor, size_t index, const SymbolApi& api) {
  const TokenizedSource& source = editor.source;
  const std::string_view symbol = source[index].substr(1, source[index].size() - 2);
  const std::vector<std::string_view> parts = split_nonempty(symbol, ":");
  const std::string_view name = parts.empty() ? "" : parts.back();
  const std::vector<Definition> definitions = editor.code.find_visible_definitions(editor.file, name);
  if (editor.file.is_cuda && std::ranges::any_of(definitions, [&](const Definition& candidate) {
        return is_device_symbol(editor.code, candidate) && is_declared_before(editor, index, candidate);
      })) {
    // A host variable that shadows the symbol would compile, and fail at run time as the string does.
    const FunctionDefinition* function = source.find_enclosing_function(index);
    const bool may_be_shadowed =
        definitions.size() > 1 || function == nullptr || source.contains_any({function->head_index, index}, {name});
    editor.replace({index, index + 1},
                   format("{}{}{}", api.takes_address ? "&" : "", may_be_shadowed ? "::" : "", symbol));
  } else {
    editor.report(index, Severity::error,
                  format("{} no longer takes the name {} as a string, and will fail", api.name, source[index]),
                  "move the call below the symbol's declaration, in its .cu file, and pass the symbol itself");
  }
}

bool is_host_string(const SourceEditor& editor, TokenRange argument) {
  if (editor.source[argument.end - 3] == "c_str") {
    return true;
  }
  const auto declaration =
      argument.size() == 1 ? editor.code.find_declaration(editor.file, argument.begin) : std::nullopt;
  if (declaration && declaration->macro != nullptr) {
    return declaration->file->source->get_token(declaration->macro->body.begin).kind == TokenKind::literal;
  }
  return declaration && declaration->get_type_name() == "char" && !is_device_symbol(editor.code, *declaration);
}

void rewrite_symbol_strings(SourceEditor& editor) {
  const TokenizedSource& source = editor.source;
  if (!editor.is_target_at_least(Version(5))) {
    return;
  }
  for (const SymbolApi& api : k_symbol_apis) {
    for (const size_t index : source.find_tokens(api.name)) {
      const std::vector<TokenRange> arguments = source.split_arguments(index);
      if (arguments.size() <= api.argument_index) {
        continue;
      }
      const TokenRange symbol = arguments[api.argument_index];
      if (symbol.size() == 1 && source[symbol.begin].starts_with('"')) {
        rewrite_symbol_literal(editor, symbol.begin, api);
      } else if (symbol.size() == 2 && source[symbol.begin] == "#") {
        editor.replace({symbol.begin, symbol.begin + 1}, api.takes_address ? "&" : "");
      } else if (is_host_string(editor, symbol)) {
        editor.report(index, Severity::error,
                      format("{} no longer takes a symbol's name as a string, and will fail", api.name),
                      "pass the symbol itself, through a template or a macro if necessary");
      }
    }
  }
}

} // namespace

MigrationRule make_symbol_string_rule() {
  return {RuleId::symbol_string,
          "A device variable or kernel is named by a string, as in `cudaMemcpyToSymbol(\"table\", ...)`. Since CUDA 5 "
          "that compiles, copies nothing and returns error 13. `migrate` passes the symbol where its declaration is "
          "visible.",
          rewrite_symbol_strings};
}

} // namespace cuvet::migration
