#include "facts/package/python_environment.hpp"

#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

struct FileOwnershipClaim {
  const Distribution* distribution;
  const DistributionFile* file;
};

void mark_shadowed_distributions(std::vector<Distribution>& distributions) {
  std::map<std::string, std::string> first_directory_by_name;
  for (Distribution& distribution : distributions) {
    if (distribution.record_path.ends_with(".dist-info")) {
      const auto iterator = first_directory_by_name.emplace(distribution.name, distribution.base_directory).first;
      distribution.is_shadowed = iterator->second != distribution.base_directory;
    }
  }
}

bool has_conflicting_content(const FileOwnershipClaim& claim, const FileOwnershipClaim& first_claim) {
  // A conda package that also installs a .dist-info directory claims each file twice, once without a hash.
  if (claim.file->hash.empty() || claim.distribution->name == first_claim.distribution->name) {
    return false;
  }
  return claim.file->hash != first_claim.file->hash || claim.file->size != first_claim.file->size;
}

void resolve_file_owner(const std::vector<FileOwnershipClaim>& claims, const FileStatus& file_status,
                        PythonEnvironment& environment) {
  const FileOwnershipClaim& first_claim = claims.front();
  FileConflict conflict{first_claim.file->path, file_status.id};
  std::vector<const Distribution*> size_matches;
  for (const FileOwnershipClaim& claim : claims) {
    if (&claim == &first_claim || has_conflicting_content(claim, first_claim)) {
      conflict.distributions.push_back(claim.distribution);
      if (claim.file->size == file_status.size) {
        size_matches.push_back(claim.distribution);
      }
    }
  }
  conflict.effective_owner = size_matches.size() == 1 ? size_matches[0] : nullptr;
  const Distribution* owner = conflict.effective_owner != nullptr ? conflict.effective_owner : first_claim.distribution;
  environment.owners_by_file_id.emplace(file_status.id, owner);
  if (conflict.distributions.size() > 1 && contains(get_file_name(conflict.path), ".")) {
    environment.file_conflicts.push_back(std::move(conflict));
  }
}

} // namespace

std::unique_ptr<PythonEnvironment> PythonEnvironment::read(const FileSystem& files, PythonLayout layout) {
  const std::vector<std::string> records = list_package_records(files, layout);
  auto environment = std::make_unique<PythonEnvironment>(PythonEnvironment{.layout = std::move(layout)});
  environment->distributions.resize(records.size());
  run_in_parallel(records.size(),
                  [&](size_t i) { environment->distributions[i] = Distribution::read(files, records[i]); });
  mark_shadowed_distributions(environment->distributions);

  std::map<std::string_view, std::vector<FileOwnershipClaim>> claims_by_path;
  for (const Distribution& distribution : environment->distributions) {
    for (const DistributionFile& file : distribution.files) {
      claims_by_path[file.path].push_back({&distribution, &file});
    }
  }
  for (const auto& [path, claims] : claims_by_path) {
    if (const auto file_status = files.get_status(std::string(path))) {
      resolve_file_owner(claims, *file_status, *environment);
    }
  }
  return environment;
}

std::unique_ptr<PythonEnvironment> PythonEnvironment::read_package(const FileSystem& files,
                                                                   const std::string& directory) {
  const std::string index_path = join_path(directory, "info/index.json");
  const PythonLayout layout{.site_directories = {directory}};
  const auto records = files.exists(index_path) ? std::vector{index_path} : list_package_records(files, layout);
  if (records.size() != 1) {
    return nullptr;
  }
  return std::make_unique<PythonEnvironment>(PythonEnvironment{
      .layout = layout, .is_installed = false, .distributions = {Distribution::read(files, records[0])}});
}

const Distribution* PythonEnvironment::find_by_name(std::string_view name) const {
  return find_first(distributions, [&](const Distribution& distribution) { return distribution.name == name; });
}

const Distribution* PythonEnvironment::find_owner(std::string_view path,
                                                  const std::optional<FileStatus>& file_status) const {
  if (file_status) {
    if (const auto iterator = owners_by_file_id.find(file_status->id); iterator != owners_by_file_id.end()) {
      return iterator->second;
    }
  }
  // Packages from Linux distributions have no RECORD file, so match the top-level directory against the package name.
  return find_first(distributions, [&](const Distribution& distribution) {
    const std::string site_prefix = join_path(distribution.base_directory, "");
    if (!path.starts_with(site_prefix)) {
      return false;
    }
    const std::string_view relative_path = path.substr(site_prefix.size());
    return !is_installed ||
           normalize_package_name(relative_path.substr(0, relative_path.find_first_of("/."))) == distribution.name;
  });
}

} // namespace cuvet
