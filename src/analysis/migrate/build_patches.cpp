#include "analysis/migrate/build_usage.hpp"
#include "analysis/migrate/findings.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/parallel.hpp"
#include "util/text_encoding.hpp"

namespace cuvet::migration {
namespace {

// Converts the ASCII text of each edit to UTF-16, in the byte order of the original content.
void encode_edits_as_utf16(FilePatch& patch) {
  const bool is_big_endian = patch.original_content.starts_with(k_utf16_big_endian_bom);
  for (TextEdit& edit : patch.edits) {
    std::string encoded;
    for (const char c : edit.text) {
      encoded += is_big_endian ? std::string{'\0', c} : std::string{c, '\0'};
    }
    edit.text = std::move(encoded);
  }
}

MigrationPlan plan_build_file_patch(const FileSystem& files, const std::string& path, const BuildFileUsage& usage,
                                    const BuildRequirements& requirements) {
  try {
    project::SourceManager sources;
    const project::SourceBuffer& source = sources.add_file(files, path, project::SourceKind::file);
    BuildFileRewrite rewrite = rewrite_build_file(sources, source, usage, requirements);
    MigrationPlan plan{.findings = std::move(rewrite.findings)};
    if (!rewrite.edits.empty()) {
      FilePatch patch{.path = path, .original_content = files.read(path, SIZE_MAX), .edits = std::move(rewrite.edits)};
      if (source.is_utf16) {
        encode_edits_as_utf16(patch);
      }
      plan.patches.push_back(std::move(patch));
    }
    return plan;
  } catch (const Error& error) {
    return {.findings = {make_unreadable_file_finding(path, error.what())}};
  }
}

BuildRequirements collect_build_requirements(const CodeBase& code) {
  BuildRequirements requirements{code.get_toolkit_version()};
  for (const SourceFile& file : code.get_files()) {
    if (get_file_name(file.path) == "cutil.cpp") {
      requirements.builds_cutil = true;
    }
    for (size_t index = 0; index < file.included_files.size(); ++index) {
      const std::string_view name = file.source->get_includes()[index].name;
      if (file.included_files[index] == nullptr && (name.starts_with("thrust/") || name.starts_with("cub/"))) {
        requirements.uses_cccl = true;
      }
    }
  }
  return requirements;
}

} // namespace

MigrationPlan plan_build_patches(const FileSystem& files, const FileListing& listing, const BuildUsage& usage,
                                 const CodeBase& code) {
  const BuildRequirements requirements = collect_build_requirements(code);
  std::vector<std::string> paths;
  for (const auto& [path, file_usage] : usage.usage_by_path) {
    paths.push_back(path);
  }
  std::vector<MigrationPlan> file_plans(paths.size());
  run_in_parallel(paths.size(), [&](size_t index) {
    file_plans[index] = plan_build_file_patch(files, paths[index], usage.usage_by_path.at(paths[index]), requirements);
  });

  MigrationPlan plan{.findings = usage.findings};
  for (size_t index = 0; index < paths.size(); ++index) {
    if (std::ranges::binary_search(listing.files, paths[index], {}, &ListedFile::path)) {
      append_all(plan.patches, std::move(file_plans[index].patches));
      append_all(plan.findings, std::move(file_plans[index].findings));
    } else if (!file_plans[index].patches.empty()) {
      plan.findings.push_back(make_outside_paths_finding(paths[index]));
    }
  }
  return plan;
}

} // namespace cuvet::migration
