#include "analysis/migrate/source_editor.hpp"
#include "util/format.hpp"

namespace cuvet::migration {
namespace {

// A kernel completes only after its child kernels do, so a synchronization as its last statement has no effect.
bool is_last_kernel_statement(const SourceEditor& editor, size_t call_index) {
  const TokenizedSource& source = editor.source;
  const FunctionDefinition* kernel = source.find_enclosing_function(call_index);
  if (kernel == nullptr || editor.code.infer_execution_space(editor.file, *kernel) != ExecutionSpace::kernel ||
      !source.is_one_of(call_index - 1, {";", "{", "}"})) {
    return false;
  }
  for (size_t index = kernel->body.begin; index < kernel->body.end; ++index) {
    const bool opens_enclosing_block = source[index] == "{" && source.get_inner_range(index).contains(call_index);
    const size_t keyword_index =
        source[index - 1] == ")" ? source.get_token(index - 1).matching_bracket - 1 : index - 1;
    if ((opens_enclosing_block && !source.is_one_of(keyword_index, {"if", "else", ";", "{", "}"})) ||
        (index > call_index && !source.is_one_of(index, {"(", ")", ";", "}", "__syncthreads", "return"}))) {
      return false;
    }
  }
  return true;
}

void check_device_side_calls(SourceEditor& editor) {
  const TokenizedSource& source = editor.source;
  if (!editor.file.is_cuda) {
    return;
  }
  for (size_t index = source.get_code_range().begin; index < source.get_code_range().end; ++index) {
    const std::string_view name = source[index];
    const bool is_synchronize =
        (name == "cudaDeviceSynchronize" || name == "cudaThreadSynchronize") && editor.is_target_at_least(Version(12));
    const bool is_cublas = name.starts_with("cublas") && editor.is_target_at_least(Version(10));
    if ((!is_synchronize && !is_cublas) || source[index + 1] != "(" ||
        (source.get_branch(index).passes & k_current_gpu_passes) == 0 ||
        !editor.code.is_device_only(editor.file, index) || editor.code.defines_non_member(editor.file, name)) {
      continue;
    }
    if (is_synchronize && is_last_kernel_statement(editor, index)) {
      editor.replace({index, source.skip_balanced(index + 1) + 1},
                     "/* A kernel completes only after its child kernels do. */");
    } else if (is_synchronize) {
      editor.report(index, Severity::error,
                    "since CUDA 12, device code cannot synchronize with the child kernels that it launches",
                    "move the code after this call into a kernel launched in cudaStreamTailLaunch");
    } else if (editor.mark_first_occurrence("cublas")) {
      editor.report(index, Severity::error,
                    format("since CUDA 10, device code cannot call {} or any other cuBLAS function", name),
                    "make the call from the host, or use cuBLASDx or CUTLASS");
    }
  }
}

} // namespace

MigrationRule make_device_side_call_rule() {
  return {RuleId::device_side_call,
          "Device code calls `cudaDeviceSynchronize` or cuBLAS. Neither is supported any more. `migrate` removes a "
          "synchronization that is the last statement of its kernel, and reports the other calls, which require "
          "restructuring.",
          check_device_side_calls};
}

} // namespace cuvet::migration
