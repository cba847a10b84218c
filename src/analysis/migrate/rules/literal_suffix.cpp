#include "analysis/migrate/source_editor.hpp"

namespace cuvet::migration {
namespace {

void insert_spaces_after_literals(SourceEditor& editor) {
  const TokenizedSource& source = editor.source;
  if (!editor.file.is_cuda || !editor.is_target_at_least(Version(11))) {
    return;
  }
  for (size_t index = 0; index < source.size(); ++index) {
    if (source.get_token(index).kind == TokenKind::literal && source[index + 1].starts_with('_') &&
        source.get_end_offset(index) == source.get_token(index + 1).offset &&
        std::ranges::any_of(editor.code.find_visible_definitions(editor.file, source[index + 1]), &Definition::macro)) {
      editor.insert(source.get_end_offset(index), " ");
    }
  }
}

} // namespace

MigrationRule make_literal_suffix_rule() {
  return {
      RuleId::literal_suffix,
      "A macro directly follows a string literal, as in `\"=\"_PTR_`. nvcc now compiles as C++11 or later, where that "
      "is a user-defined literal suffix. `migrate` inserts a space between them.",
      insert_spaces_after_literals};
}

} // namespace cuvet::migration
