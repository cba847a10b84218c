#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <map>

namespace cuvet {
namespace {

struct RewriteTotal {
  size_t location_count = 0;
  size_t file_count = 0;
};

void add_rewrite_summary(Document& document, const MigrateReport& report) {
  std::map<std::string, RewriteTotal> totals_by_rule;
  std::vector<std::string> new_paths;
  std::vector<std::string> backup_paths;
  for (const FileChange& change : report.changes) {
    for (const auto& [rule, location_count] : change.rewrites) {
      RewriteTotal& total = totals_by_rule[rule];
      total.location_count += location_count;
      ++total.file_count;
    }
    if (change.is_new) {
      new_paths.push_back(change.path);
    } else if (!change.backup.empty()) {
      backup_paths.push_back(change.backup);
    }
  }
  document.add_heading({{format("CUDA {}: {} {} of {}", report.to, report.written ? "changed" : "would change",
                                report.changes.size() - new_paths.size(),
                                format_count(report.source_files + report.build_files, "file")),
                         SpanStyle::strong}});
  Table table{.column_names = {"Change", "Applies to"}, .text_indent = 1};
  for (const auto& [rule, total] : totals_by_rule) {
    table.add_row(
        {{rule},
         {format("{} in {}", format_count(total.location_count, "location"), format_count(total.file_count, "file"))}});
  }
  if (!new_paths.empty()) {
    table.add_row({{"new headers"}, {format_list(new_paths, 4)}});
  }
  if (!backup_paths.empty()) {
    table.add_row({{"backups"}, {format_list(backup_paths, 4)}});
  }
  document.add_table(std::move(table));
}

void add_migration_outcome(Document& document, const MigrateReport& report) {
  document.add_findings(report.findings);
  const size_t file_count = report.source_files + report.build_files;
  if (file_count == 0) {
    document.add_heading({{"found no source or build files"}});
  } else if (report.changes.empty()) {
    document.add_heading(
        {{format("CUDA {}: nothing to change in {}", report.to, format_count(file_count, "file")), SpanStyle::strong}});
  } else {
    add_rewrite_summary(document, report);
  }
  if (const auto& verification = report.verification) {
    document.add_paragraph({{format("{} compiled {}, and rejected {} for CUDA errors and {} for unrelated ones",
                                    verification->nvcc, format_count(verification->compiled, "file"),
                                    verification->with_cuda_errors, verification->with_other_errors)}});
  }
  const auto error_count =
      static_cast<size_t>(std::ranges::count(report.findings, Severity::error, &Finding::severity));
  if (error_count != 0) {
    document.add_paragraph(
        {{format("{} {} a manual fix", format_count(error_count, "error"), error_count == 1 ? "requires" : "require"),
          SpanStyle::error}});
  }
  if (!report.written && !report.changes.empty()) {
    const std::string directory_suffix = report.diff_folder == "." ? "" : " in " + report.diff_folder;
    document.add_paragraph({{"nothing was written: add --write, or give the diff to git apply" + directory_suffix}});
  }
}

// A support header is shown as one line: it has hundreds, which are the same for every project.
CodeBlock make_diff_block(const FileChange& change) {
  if (change.is_new) {
    return {CodeLanguage::diff, format("+++ {} (a new support header)", escape_control_characters(change.path))};
  }
  return {CodeLanguage::diff, change.diff};
}

Json serialize_file_change(const FileChange& change) {
  return {{"path", change.path},
          {"new", change.is_new},
          {"rewrites", change.rewrites},
          {"backup", to_json_or_null(change.backup)},
          {"diff", change.diff}};
}

Json serialize_verification(const std::optional<Verification>& verification) {
  if (!verification) {
    return nullptr;
  }
  return {{"nvcc", verification->nvcc},
          {"compiled", verification->compiled},
          {"with_cuda_errors", verification->with_cuda_errors},
          {"with_other_errors", verification->with_other_errors}};
}

} // namespace

Document make_document(const MigrateReport& report, DocumentOptions options) {
  Document document{.command = "migrate"};
  add_migration_outcome(document, report);
  if (options.layout == DocumentLayout::page && !report.written && !report.changes.empty()) {
    document.add_section_title("Diff");
    for (const FileChange& change : report.changes) {
      document.add_heading({{change.path}}, 2);
      document.add_block(make_diff_block(change));
    }
  }
  return document;
}

Document make_document_with_diff(const MigrateReport& report) {
  Document document{.command = "migrate"};
  for (const FileChange& change : report.changes) {
    document.add_block(make_diff_block(change));
  }
  document.add_separator();
  add_migration_outcome(document, report);
  return document;
}

std::string to_json(const MigrateReport& report) {
  return render_json_report(to_json_array(report.changes, serialize_file_change), report.findings,
                            {{"to", report.to},
                             {"written", report.written},
                             {"source_files", report.source_files},
                             {"build_files", report.build_files},
                             {"diff_folder", report.diff_folder},
                             {"verification", serialize_verification(report.verification)}});
}

} // namespace cuvet
