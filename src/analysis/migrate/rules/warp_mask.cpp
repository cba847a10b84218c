#include "analysis/migrate/source_editor.hpp"
#include "analysis/migrate/warp/warp_divergence.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet::migration {
namespace {

constexpr std::string_view k_full_warp_mask = "0xffffffff";

// The mask that is valid inside `depth` divergent ifs.
std::string format_mask_expression(size_t depth) {
  if (depth == 0) {
    return std::string(k_full_warp_mask);
  }
  return depth == 1 ? "cuvet_lanes" : format("cuvet_lanes{}", depth);
}

// Makes each divergent `if` compute the mask of the threads that enter it, before they diverge.
void insert_mask_declarations(SourceEditor& editor, const std::vector<size_t>& divergent_ifs) {
  const TokenizedSource& source = editor.source;
  for (size_t depth = 0; depth < divergent_ifs.size(); ++depth) {
    const size_t open_index = divergent_ifs[depth] + 1;
    if (editor.mark_first_occurrence(open_index)) {
      editor.insert(source.get_token(open_index + 1).offset,
                    format("const unsigned {} = cuvet_lanes_where({}, ", format_mask_expression(depth + 1),
                           format_mask_expression(depth)),
                    EditKind::auxiliary);
      editor.insert(source.get_end_offset(source.skip_balanced(open_index) - 2), ")", EditKind::auxiliary);
      editor.require_header("cuvet_warp.h", open_index);
    }
  }
}

// Matches CUDA's `any`, `all` and `ballot`, which take a bool. Vector math libraries use the same names.
bool is_unprefixed_vote_call(const SourceEditor& editor, size_t index) {
  const TokenizedSource& source = editor.source;
  const auto is_non_std_using_directive = [&](size_t keyword_index) {
    return source[keyword_index - 1] == "using" && source[keyword_index + 1] != "std";
  };
  return source.split_arguments(index).size() == 1 && source[index - 1] != "::" &&
         !source.contains_any(source.get_inner_range(index + 1), {"::"}) && source.find_declared_type(index) == 0 &&
         editor.code.is_device_only(editor.file, index) &&
         editor.code.find_visible_definitions(editor.file, source[index]).empty() &&
         std::ranges::none_of(source.find_tokens("namespace"), is_non_std_using_directive);
}

constexpr std::array k_maskless_intrinsics = {"__shfl", "__shfl_up", "__shfl_down", "__shfl_xor", "__any",
                                              "__all",  "__ballot",  "any",         "all",        "ballot"};

std::string format_sync_intrinsic_name(std::string_view name) {
  return format("{}{}_sync", name.starts_with("__") ? "" : "__", name);
}

// False if the project already handles the call: with a macro, or with an #if on the CUDA version or the GPU vendor.
bool needs_warp_mask(const SourceEditor& editor, size_t index) {
  const TokenizedSource& source = editor.source;
  const MacroDefinition* macro = source.find_enclosing_macro(index);
  const FunctionDefinition* function = source.find_enclosing_function(index);
  const bool is_device_code =
      macro != nullptr ? !source[macro->name_index].ends_with("_sync")
                       : function != nullptr && function->body.contains(index) &&
                             (editor.file.is_cuda ||
                              editor.code.infer_execution_space(editor.file, *function) != ExecutionSpace::host);
  return is_device_code && source[index + 1] == "(" && !source.is_member_access(index) &&
         (source.get_branch(index).passes & k_current_gpu_passes) != 0 &&
         (source[index].starts_with("__") || is_unprefixed_vote_call(editor, index)) &&
         std::ranges::none_of(editor.code.find_visible_definitions(editor.file, source[index]), &Definition::macro) &&
         (!source.get_branch(index).is_conditional ||
          std::ranges::none_of(k_maskless_intrinsics, [&](const char* name) {
            return source.has_token_in_sibling_branch(index, format_sync_intrinsic_name(name));
          }));
}

void add_mask_argument(SourceEditor& editor, DivergenceAnalysis& analysis, size_t index, const std::string& sync_name) {
  const TokenizedSource& source = editor.source;
  const ActiveMask active_mask = analysis.compute_active_mask(editor.file, index);
  if (!active_mask.unknown_reason.empty()) {
    const FunctionDefinition* function = source.find_enclosing_function(index);
    if (editor.mark_first_occurrence(function != nullptr ? function->head_index : index)) {
      editor.report(
          index, Severity::error,
          format("{} needs a mask of the participating threads, but {}", source[index], active_mask.unknown_reason),
          format("compute the mask with __ballot_sync before the warp diverges, and pass it to {}", sync_name));
    }
    return;
  }
  insert_mask_declarations(editor, active_mask.divergent_ifs);
  const bool takes_bool = !source[index].starts_with("__");
  editor.replace({index, index + 1}, sync_name);
  editor.insert(source.get_token(index + 2).offset,
                format_mask_expression(active_mask.divergent_ifs.size()) + (takes_bool ? ", bool(" : ", "),
                EditKind::auxiliary);
  if (takes_bool) {
    editor.insert(source.get_token(source.skip_balanced(index + 1) - 1).offset, ")", EditKind::auxiliary);
  }
  editor.require_header("cuvet_warp.h", index);
}

void add_warp_masks(SourceEditor& editor) {
  if (!editor.is_target_at_least(Version(9))) {
    return;
  }
  DivergenceAnalysis analysis(editor.code);
  for (const std::string_view name : k_maskless_intrinsics) {
    for (const size_t index : editor.source.find_tokens(name)) {
      if (needs_warp_mask(editor, index)) {
        add_mask_argument(editor, analysis, index, format_sync_intrinsic_name(name));
      }
    }
  }
}

} // namespace

MigrationRule make_warp_mask_rule() {
  return {
      RuleId::warp_mask,
      "A warp shuffle or vote has no mask, and does not compile for sm_70 or later. `migrate` adds one where the code "
      "shows which threads participate. Elsewhere a full mask could hang or give wrong results, so it reports the "
      "call.",
      add_warp_masks};
}

} // namespace cuvet::migration
