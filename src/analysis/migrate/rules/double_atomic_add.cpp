#include "analysis/migrate/source_editor.hpp"
#include "util/format.hpp"

namespace cuvet::migration {
namespace {

// The index after the declaration of `name_index`; 0 unless it is a global `atomicAdd(double*, double)`.
size_t find_conflicting_declaration_end(const TokenizedSource& source, size_t name_index) {
  const std::vector<TokenRange> parameters = source.split_arguments(name_index);
  const auto is_double = [&](TokenRange parameter) {
    return source.contains_any(parameter, {"double"}) && !source.contains_any(parameter, {"volatile", "&", "<"});
  };
  if (parameters.size() != 2 || !std::ranges::all_of(parameters, is_double) ||
      (source.get_branch(name_index).passes & (k_host_pass | k_current_gpu_passes)) == 0 ||
      std::ranges::any_of(source.get_blocks(), [&](TokenRange block) { return block.contains(name_index); })) {
    return 0;
  }
  const size_t next_index = source.skip_balanced(name_index + 1);
  return source.is_one_of(next_index, {"{", ";"}) ? source.skip_balanced(next_index) : 0;
}

void add_double_atomic_add_guards(SourceEditor& editor) {
  const TokenizedSource& source = editor.source;
  for (const Declaration& declaration : source.get_declarations()) {
    if (source[declaration.name_index] != "atomicAdd") {
      continue;
    }
    const size_t end = find_conflicting_declaration_end(source, declaration.name_index);
    const size_t start = source.find_statement_start(declaration.name_index);
    if (end == 0 || !editor.is_target_at_least(Version(8)) || source[start] == "template") {
      continue;
    }
    const bool is_standard_emulation = source[end - 1] == ";" || source.contains_any({start, end}, {"atomicCAS"});
    if (source[declaration.name_index - 1] != "double" || !is_standard_emulation ||
        source.get_token(start).branch_index != source.get_token(end - 1).branch_index) {
      editor.report(declaration.name_index, Severity::error,
                    "this atomicAdd conflicts with the toolkit's overload for double, and may behave differently",
                    "delete it if it only adds, and rename it otherwise");
      continue;
    }
    const size_t offset = source.get_token(start).offset;
    const std::string_view line_ending = detect_line_ending(editor.file.content, offset);
    const bool starts_line =
        source.get_line_number(start - 1) < source.get_line_number(start) || start == source.get_code_range().begin;
    const bool ends_line =
        source.get_line_number(end) > source.get_line_number(end - 1) || end == source.get_code_range().end;
    editor.insert(offset, format("{}#if __CUDACC_VER_MAJOR__ < 8 || (defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600){}",
                                 starts_line ? "" : line_ending, line_ending));
    editor.insert(source.get_end_offset(end - 1), format("{}#endif{}", line_ending, ends_line ? "" : line_ending),
                  EditKind::auxiliary);
  }
}

} // namespace

MigrationRule make_double_atomic_add_rule() {
  return {RuleId::double_atomic_add,
          "The project defines `atomicAdd` for doubles, which the toolkit has had since CUDA 8. `migrate` keeps the "
          "definition for older GPUs and toolkits only.",
          add_double_atomic_add_guards};
}

} // namespace cuvet::migration
