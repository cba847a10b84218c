#include "analysis/migrate/plan.hpp"
#include "facts/toolkit/tool_discovery.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/os/atomic_write.hpp"
#include "util/os/process.hpp"
#include "util/sha1.hpp"
#include "util/strings.hpp"

#include <chrono>
#include <deque>
#include <map>
#include <set>
#include <span>

namespace cuvet::migration {
namespace {

std::string compute_git_blob_id(std::string_view content) {
  return compute_sha1({format("blob {}{}", content.size(), '\0'), content});
}

// Returns an empty string if `directory` is not in a Git work tree.
std::string find_git_work_tree(const FileSystem& files, std::string directory) {
  while (directory.size() > 1 && !files.exists(join_path(directory, ".git"))) {
    directory = get_parent_directory(directory);
  }
  return files.exists(join_path(directory, ".git")) ? directory : "";
}

// Only ls-tree is used, because it runs none of the repository's hooks or filters.
std::string list_head_blobs(const std::string& git_path, const std::string& work_tree,
                            std::span<const FilePatch* const> patches) {
  std::vector<std::string> command = {
      git_path, "-C", work_tree, "--literal-pathspecs", "-c", "protocol.allow=never", "ls-tree", "-z", "HEAD", "--"};
  for (const FilePatch* patch : patches) {
    command.push_back(make_relative_path(patch->path, work_tree));
  }
  return try_capture_stdout(command, std::chrono::seconds(30)).value_or("");
}

// Returns the paths of the `patches` whose original content equals the content at HEAD.
std::set<std::string> find_committed_paths(const FileSystem& files, const std::vector<FilePatch>& patches,
                                           const std::string& git_path) {
  constexpr size_t k_max_batch_size = 500;
  if (git_path.empty()) {
    return {};
  }
  std::map<std::string, std::vector<const FilePatch*>> patches_by_work_tree;
  for (const FilePatch& patch : patches) {
    patches_by_work_tree[find_git_work_tree(files, get_parent_directory(patch.path))].push_back(&patch);
  }
  patches_by_work_tree.erase("");

  std::set<std::string> committed_paths;
  for (const auto& [work_tree, tree_patches] : patches_by_work_tree) {
    for (size_t start = 0; start < tree_patches.size(); start += k_max_batch_size) {
      const auto batch =
          std::span(tree_patches).subspan(start, std::min(k_max_batch_size, tree_patches.size() - start));
      const std::string listing = list_head_blobs(git_path, work_tree, batch);
      for (const FilePatch* patch : batch) {
        const std::string expected_entry = format(" {}\t{}{}", compute_git_blob_id(patch->original_content),
                                                  make_relative_path(patch->path, work_tree), '\0');
        if (contains(listing, expected_entry)) {
          committed_paths.insert(patch->path);
        }
      }
    }
  }
  return committed_paths;
}

// An existing backup is never overwritten. It is reused if it has the original content.
std::string choose_backup_path(const FileSystem& files, const FilePatch& patch) {
  for (int index = 0;; ++index) {
    std::string path = index == 0 ? patch.path + ".orig" : format("{}.orig.{}", patch.path, index);
    if (files.read_symlink(path)) {
      continue;
    }
    if (!files.exists(path) || files.read_or_empty(path, patch.original_content.size() + 1) == patch.original_content) {
      return path;
    }
  }
}

} // namespace

std::vector<std::string> write_patches(const FileSystem& files, const std::vector<FilePatch>& patches,
                                       const Environment& environment) {
  const std::set<std::string> committed_paths =
      find_committed_paths(files, patches, find_program(files, get_program_search_path(environment), "git"));
  std::vector<std::string> backup_paths;
  std::vector<FileReplacement> replacements;
  for (const FilePatch& patch : patches) {
    if (patch.is_new || committed_paths.contains(patch.path)) {
      backup_paths.emplace_back();
      continue;
    }
    backup_paths.push_back(choose_backup_path(files, patch));
    if (!files.exists(backup_paths.back())) {
      replacements.push_back({backup_paths.back(), patch.original_content, std::nullopt, patch.path});
    }
  }
  // FileReplacement only views its content, and a deque never moves its elements.
  std::deque<std::string> patched_contents;
  for (const FilePatch& patch : patches) {
    std::optional<std::string_view> expected_content;
    if (!patch.is_new) {
      expected_content = patch.original_content;
    }
    replacements.push_back({patch.path, patched_contents.emplace_back(patch.apply()), expected_content});
  }
  replace_files(replacements);
  return backup_paths;
}

} // namespace cuvet::migration
