#include "analysis/migrate/plan.hpp"

#include "analysis/migrate/findings.hpp"
#include "analysis/migrate/removals.hpp"
#include "analysis/migrate/source_editor.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

#include <map>

namespace cuvet::migration {
namespace {

// The support headers of one root directory. They go in the deepest directory that contains all their includers.
struct SupportHeaderSet {
  std::string directory;
  std::vector<std::string_view> headers;

  void add_with_dependencies(std::string_view header) {
    if (contains_value(headers, header)) {
      return;
    }
    headers.push_back(header);
    if (const std::string_view dependency_text = get_text_after(get_support_header_content(header), "#include \"");
        !dependency_text.empty()) {
      add_with_dependencies(dependency_text.substr(0, dependency_text.find('"')));
    }
  }
};

} // namespace

MigrationPlan plan_source_patches(const FileSystem& files, const CodeBase& code) {
  std::deque<SourceEditor> editors;
  for (const SourceFile& file : code.get_files()) {
    editors.emplace_back(code, file);
  }
  run_in_parallel(editors.size(), [&](size_t index) {
    for (const MigrationRule& rule : get_migration_rules()) {
      editors[index].apply(rule);
    }
  });

  MigrationPlan plan;
  std::map<std::string, SupportHeaderSet> header_sets;
  for (SourceEditor& editor : editors) {
    if (editor.file.root_directory.empty()) {
      if (editor.has_edits()) {
        plan.findings.push_back(make_outside_paths_finding(editor.file.path));
      }
      continue;
    }
    append_all(plan.findings, std::move(editor.get_findings()));
    for (const std::string_view header : editor.collect_support_headers()) {
      SupportHeaderSet& header_set = header_sets[editor.file.root_directory];
      const std::string directory = get_parent_directory(editor.file.path);
      header_set.directory =
          header_set.directory.empty() ? directory : find_common_directory(header_set.directory, directory);
      header_set.add_with_dependencies(header);
    }
  }
  for (const auto& [root, header_set] : header_sets) {
    for (const std::string_view header : header_set.headers) {
      const std::string path = join_path(header_set.directory, header);
      // An existing header is kept, because the user may have edited it.
      if (!files.exists(path) && std::ranges::find(plan.patches, path, &FilePatch::path) == plan.patches.end()) {
        plan.patches.push_back({.path = path,
                                .is_new = true,
                                .edits = {TextEdit{.text = std::string(get_support_header_content(header))}}});
      }
    }
  }
  for (SourceEditor& editor : editors) {
    if (!editor.file.root_directory.empty() && editor.has_edits()) {
      plan.patches.push_back({.path = editor.file.path,
                              .original_content = editor.file.content,
                              .edits = editor.finish(header_sets[editor.file.root_directory].directory)});
    }
  }
  return plan;
}

} // namespace cuvet::migration
