#include "analysis/migrate/migrate_command.hpp"

#include "analysis/migrate/build_usage.hpp"
#include "analysis/migrate/verify.hpp"
#include "cuda/cuda_version.hpp"
#include "cuda/toolkit.hpp"
#include "facts/host/host_readers.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/os/atomic_write.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

Version resolve_migration_version(const MigrateRequest& request, const HostTools& tools) {
  if (!request.to) {
    const ToolkitInstallation* active_toolkit = find_toolkit_on_path(tools);
    if (active_toolkit == nullptr) {
      throw Error("no CUDA toolkit is in use here; name a version with --to");
    }
    return active_toolkit->version;
  }
  constexpr int k_min_major = 4;
  const Version newest_known_version = get_known_toolkits().back().cuda;
  // Allows for releases that are newer than the tables.
  const int max_major = newest_known_version.get_major() + 2;
  const auto version = try_parse_cuda_version(*request.to);
  if (!version || version->get_major() < k_min_major || version->get_major() > max_major) {
    throw Error("--to '{}': give a CUDA version from 4.0 on, such as {}", *request.to, newest_known_version.str());
  }
  return to_major_minor(*version);
}

// Prefers a toolkit of `version`, and falls back to the one on PATH.
const ToolkitInstallation& select_verification_toolkit(const HostTools& tools, Version version) {
  const auto matches_version = [&](const ToolkitInstallation& toolkit) {
    return toolkit.has_nvcc && toolkit.version == version;
  };
  const ToolkitInstallation* active_toolkit = find_toolkit_on_path(tools);
  if (active_toolkit != nullptr && matches_version(*active_toolkit)) {
    return *active_toolkit;
  }
  if (const ToolkitInstallation* matching_toolkit = find_first(tools.toolkits, matches_version)) {
    return *matching_toolkit;
  }
  if (active_toolkit == nullptr || !active_toolkit->has_nvcc) {
    throw Error("--verify needs nvcc, and there is none on the PATH");
  }
  return *active_toolkit;
}

std::string compute_diff_directory(const std::vector<std::string>& roots, const std::string& current_directory) {
  const auto is_in_current_directory = [&](const std::string& root) { return is_subpath(root, current_directory); };
  std::string directory = std::ranges::all_of(roots, is_in_current_directory) ? current_directory : roots.front();
  for (const std::string& root : roots) {
    directory = find_common_directory(directory, root);
  }
  return directory;
}

enum class LineNumbering : uint8_t { original, patched };

// Rules report lines of the original files, and nvcc reports lines of the patched files.
void translate_finding_lines(std::vector<Finding>& findings, const std::vector<migration::FilePatch>& patches,
                             LineNumbering target_numbering) {
  std::map<std::string_view, const migration::FilePatch*> patches_by_path;
  for (const migration::FilePatch& patch : patches) {
    patches_by_path[patch.path] = &patch;
  }
  for (Finding& finding : findings) {
    if (const auto entry = patches_by_path.find(finding.path);
        finding.line && entry != patches_by_path.end() && !entry->second->is_new) {
      finding.line = target_numbering == LineNumbering::patched ? entry->second->map_line_to_patched(*finding.line)
                                                                : entry->second->map_line_to_original(*finding.line);
    }
  }
}

} // namespace

MigrateReport run_migration(const MigrateRequest& request) {
  if (request.paths.empty()) {
    throw Error("name the files or directories to migrate");
  }
  const auto files = make_real_file_system();
  const Environment environment = get_process_environment();
  const HostTools tools = !request.to || request.verify ? read_host_tools(*files, environment) : HostTools();
  const Version version = resolve_migration_version(request, tools);

  migration::FileListing listing = migration::list_input_files(*files, request.paths);
  migration::BuildUsage build_usage = migration::collect_build_usage(*files, listing, version);
  auto code_base =
      std::make_unique<const migration::CodeBase>(*files, listing, std::move(build_usage.include_directories), version);
  migration::MigrationPlan plan = migration::plan_source_patches(*files, *code_base);
  migration::MigrationPlan build_plan = migration::plan_build_patches(*files, listing, build_usage, *code_base);
  append_all(plan.patches, std::move(build_plan.patches));

  MigrateReport report{
      .to = version.str(), .build_files = build_usage.usage_by_path.size(), .findings = std::move(listing.findings)};
  report.source_files = static_cast<size_t>(
      std::ranges::count_if(code_base->get_files(), [](const auto& file) { return !file.root_directory.empty(); }));
  append_all(report.findings, code_base->get_findings());
  append_all(report.findings, std::move(plan.findings));
  append_all(report.findings, std::move(build_plan.findings));
  std::vector<Finding> verification_findings;
  if (request.verify) {
    report.verification =
        migration::verify_patches(*files, *code_base, plan.patches, select_verification_toolkit(tools, version),
                                  environment, verification_findings);
  }
  code_base.reset(); // Frees memory before the diffs are built.
  std::vector<std::string> backup_paths(plan.patches.size());
  if (request.write) {
    backup_paths = migration::write_patches(*files, plan.patches, environment);
    for (const std::string& path : listing.temporary_files) {
      remove_stale_temporary_file(path);
    }
    report.written = true;
    translate_finding_lines(report.findings, plan.patches, LineNumbering::patched);
  } else {
    translate_finding_lines(verification_findings, plan.patches, LineNumbering::original);
  }
  append_all(report.findings, std::move(verification_findings));

  const std::string current_directory = files->get_current_directory();
  const std::string diff_directory = compute_diff_directory(listing.root_directories, current_directory);
  const auto make_display_path = [&](const std::string& path) {
    return is_subpath(path, current_directory) ? make_relative_path(path, current_directory) : path;
  };
  report.diff_folder = make_display_path(diff_directory);
  report.changes.resize(plan.patches.size());
  run_in_parallel(plan.patches.size(), [&](size_t index) {
    const migration::FilePatch& patch = plan.patches[index];
    FileChange& file_change = report.changes[index];
    file_change = {.path = make_display_path(patch.path),
                   .is_new = patch.is_new,
                   .content = patch.apply(),
                   .diff = patch.format_diff(make_relative_path(patch.path, diff_directory)),
                   .backup = make_display_path(backup_paths[index])};
    for (const migration::TextEdit& edit : patch.edits) {
      if (edit.rule) {
        ++file_change.rewrites[to_string(*edit.rule)];
      }
    }
  });
  for (Finding& finding : report.findings) {
    finding.path = make_display_path(finding.path);
    finding.message =
        format("{}{}: {}", finding.path, finding.line ? format(":{}", *finding.line) : "", finding.message);
  }
  std::ranges::stable_sort(report.findings, {}, [](const Finding& finding) {
    return std::tie(finding.severity, finding.path, finding.line);
  });
  return report;
}

} // namespace cuvet
