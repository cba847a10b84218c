#include "analysis/check/inputs/directory_walker.hpp"

#include "analysis/check/inputs/input_reader.hpp"
#include "facts/binary/binary_reader.hpp"
#include "facts/binary/file_classification.hpp"
#include "facts/package/archives.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

#include <array>
#include <set>

namespace cuvet {

namespace {

constexpr std::string_view k_dangling_symlink_reason = "it is a symlink whose target does not exist";

/// What the walk decided about a directory entry that is not a directory.
enum class EntryKind : uint8_t { irrelevant, binary, nested_input, skipped, dangling_symlink, unreadable };

struct FileEntry {
  std::string path;
  bool is_symlink = false;
  EntryKind kind = EntryKind::unreadable;
  /// For `skipped` and `unreadable`.
  std::string reason;
  bool may_contain_cuda = true;
  /// For `nested_input`.
  const InputReader* reader = nullptr;
};

bool has_entry_named(const std::vector<DirectoryEntry>& entries, std::string_view name) {
  return std::ranges::find(entries, name, &DirectoryEntry::name) != entries.end();
}

// The kernel's file systems contain no programs, and some of their files have no end.
bool is_kernel_file_system(std::string_view path) {
  return is_subpath(path, "/proc") || is_subpath(path, "/sys") || is_subpath(path, "/dev");
}

// Empty unless the content of the directory shows that it is a tool's cache.
std::string_view describe_cache_directory(const std::string& directory, const std::vector<DirectoryEntry>& entries) {
  if (has_entry_named(entries, "CMakeSystem.cmake") && get_file_name(get_parent_directory(directory)) == "CMakeFiles") {
    return "CMake's compiler checks, which are built with default flags";
  }
  if (get_file_name(directory) == "pkgs" &&
      (has_entry_named(entries, "urls.txt") || has_entry_named(entries, "urls"))) {
    return "conda's package cache";
  }
  return {};
}

// `docker commit` keeps the empty files on which the container toolkit mounted these.
bool is_driver_library_name(std::string_view name) {
  constexpr std::array k_patterns = {"libcuda.so*",    "libcudadebugger.so*", "libnvidia-*",
                                     "libnvcuvid.so*", "libnvoptix.so*",      "*_nvidia.so*"};
  return std::ranges::any_of(k_patterns, [&](const char* pattern) { return matches_glob(pattern, name); });
}

class DirectoryWalker {
public:
  DirectoryWalker(AnalysisContext& context, const std::vector<std::string>& root_directories, Input& input)
      : m_context(context), m_files(context.get_file_system()), m_root_directories(root_directories),
        m_state{context, input}, m_input(input) {}

  std::vector<FileEntry> walk() && {
    std::vector<std::string> directories = m_root_directories;
    while (!directories.empty()) {
      directories = list_directories(directories);
    }
    run_in_parallel(m_entries.size(), [&](size_t index) { classify_entry(m_entries[index]); });
    return std::move(m_entries);
  }

private:
  /// Returns the subdirectories that remain to be listed.
  std::vector<std::string> list_directories(const std::vector<std::string>& directories) {
    std::vector<std::vector<DirectoryEntry>> listings(directories.size());
    run_in_parallel(directories.size(), [&](size_t index) {
      try {
        listings[index] = m_files.list(directories[index]);
      } catch (const Error& error) {
        m_input.ledger->add_unreadable({directories[index], error.what()});
      }
    });
    std::vector<std::string> subdirectories;
    for (size_t index = 0; index < directories.size(); ++index) {
      const std::string& directory = directories[index];
      if (contains_value(m_root_directories, directory) || !try_set_aside(directory, listings[index])) {
        add_entries(directory, listings[index], subdirectories);
      }
    }
    std::erase_if(subdirectories, [&](const std::string& path) { return contains_value(m_root_directories, path); });
    return subdirectories;
  }

  /// Whether `directory` is a cache or a nested input, and has been recorded as one.
  bool try_set_aside(const std::string& directory, const std::vector<DirectoryEntry>& entries) {
    if (const std::string_view description = describe_cache_directory(directory, entries); !description.empty()) {
      m_input.ledger->skip(directory, format("it contains {}", description));
      return true;
    }
    for (const InputReader* reader : get_input_readers()) {
      if (reader->is_nested_directory(m_state, directory, entries)) {
        m_input.nested_inputs.push_back({directory, reader});
        return true;
      }
    }
    return false;
  }

  void add_entries(const std::string& directory, const std::vector<DirectoryEntry>& entries,
                   std::vector<std::string>& subdirectories) {
    // An environment has tens of thousands of source files, which take longer to open than the rest takes to evaluate.
    const bool trusts_source_names = m_input.python_packages != nullptr;
    for (const DirectoryEntry& entry : entries) {
      const bool is_source =
          trusts_source_names &&
          (entry.type == FileType::directory ? entry.name == "__pycache__" : has_source_file_name(entry.name));
      if (is_source || entry.type == FileType::special) {
        continue;
      }
      std::string path = join_path(directory, entry.name);
      const bool is_symlink = entry.type == FileType::symlink;
      if (entry.type == FileType::directory) {
        if (!is_kernel_file_system(path)) {
          subdirectories.push_back(std::move(path));
        }
      } else if (!is_symlink || !m_context.is_directory(path)) {
        m_entries.push_back({std::move(path), is_symlink});
      } else if (should_follow_directory_symlink(path)) {
        subdirectories.push_back(std::move(path));
      }
    }
  }

  // Each real directory is walked once, which also breaks cycles.
  bool should_follow_directory_symlink(const std::string& path) {
    if (m_real_directories.empty()) {
      for (const std::string& root : m_root_directories) {
        m_real_directories.push_back(m_files.resolve_real_path(root).value_or(root));
      }
    }
    const std::string target = m_files.resolve_real_path(path).value_or("/");
    if (is_kernel_file_system(target) || std::ranges::any_of(m_real_directories, [&](const std::string& directory) {
          return is_subpath(target, directory);
        })) {
      return false;
    }
    const bool is_ancestor = is_subpath(m_real_directories[0], target);
    if (is_ancestor || is_subpath(target, "/etc")) {
      m_input.ledger->skip(path,
                           format("it is a symlink to {}, which {}", target,
                                  is_ancestor ? "contains the input" : "contains configuration"),
                           /*may_contain_cuda=*/false);
      return false;
    }
    m_real_directories.push_back(target);
    return true;
  }

  // Sets `entry.kind`. An exception leaves it `unreadable`.
  void classify_entry(FileEntry& entry) const {
    try {
      if (entry.is_symlink && !classify_symlink(entry)) {
        return;
      }
      const std::string head = m_files.read(entry.path, k_format_detection_size);
      for (const InputReader* reader : get_input_readers()) {
        const NestedFileAction action = reader->classify_nested_file(m_state, entry.path, head);
        if (action != NestedFileAction::not_this_kind) {
          const bool is_mounted = action == NestedFileAction::mount || can_be_loaded_or_run(entry.path);
          entry.kind = is_mounted ? EntryKind::nested_input : EntryKind::skipped;
          entry.reason = "it is an archive that nothing loads";
          entry.reader = reader;
          return;
        }
      }
      classify_content(entry, head);
    } catch (const Error& error) {
      entry.reason = error.what();
    }
  }

  // An archive can take the place of a library or a program, as a zipapp in bin/ does.
  bool can_be_loaded_or_run(const std::string& path) const {
    const std::string_view name = get_file_name(path);
    const FileStatus status = m_context.get_binary_cache().get_status(path).value_or(FileStatus());
    return has_loadable_code_name(name) || (status.has_execute_permission() && !contains(name, "."));
  }

  /// Returns whether the target has to be read.
  bool classify_symlink(FileEntry& entry) const {
    if (const std::optional<FileStatus>& status = m_context.get_binary_cache().get_status(entry.path)) {
      entry.kind = status->type == FileType::regular ? EntryKind::unreadable : EntryKind::irrelevant;
      return status->type == FileType::regular;
    }
    // The target is missing only if its nearest existing ancestor can be listed. Otherwise `list` throws.
    if (const std::optional<std::string> target = m_files.resolve_real_path(entry.path)) {
      std::string ancestor = get_parent_directory(*target);
      while (ancestor != "/" && !m_files.is_directory(ancestor)) {
        ancestor = get_parent_directory(ancestor);
      }
      if (!m_files.can_access(ancestor, AccessMode::read)) {
        m_files.list(ancestor);
      }
    }
    entry.kind = EntryKind::dangling_symlink;
    return false;
  }

  void classify_content(FileEntry& entry, std::string_view head) const {
    bool is_executable = false;
    if (head.find_first_not_of('\0') == std::string_view::npos) {
      const FileStatus status = m_context.get_binary_cache().get_status(entry.path).value_or(FileStatus());
      // An archive reader has seen the content of this member, and found no reason to keep it.
      if (head.empty() && status.size != 0) {
        entry.kind = EntryKind::irrelevant;
        return;
      }
      if (head.empty() && m_context.get_mount_context().is_in_image &&
          is_driver_library_name(get_file_name(entry.path))) {
        entry.kind = EntryKind::skipped;
        entry.reason = "it is an empty mount point for a driver library";
        entry.may_contain_cuda = false;
        return;
      }
      is_executable = status.has_execute_permission() && !m_state.is_in_installation() && !m_input.python_packages;
    }
    const FileClassification classification = classify_file(head, get_file_name(entry.path), is_executable);
    entry.reason = classification.reason;
    switch (classification.file_class) {
    case FileClass::irrelevant: entry.kind = EntryKind::irrelevant; break;
    case FileClass::binary: entry.kind = EntryKind::binary; break;
    case FileClass::placeholder: entry.kind = EntryKind::unreadable; break;
    case FileClass::linker_input: entry.kind = EntryKind::skipped; break;
    case FileClass::data_placeholder:
      entry.kind = EntryKind::skipped;
      entry.may_contain_cuda = false;
      break;
    }
  }

  AnalysisContext& m_context;
  const FileSystem& m_files;
  const std::vector<std::string>& m_root_directories;
  WalkState m_state;
  Input& m_input;
  /// The roots and the followed symlinks, resolved when the first symlink to a directory is found.
  std::vector<std::string> m_real_directories;
  std::vector<FileEntry> m_entries;
};

void index_library(const std::string& path, LibraryIndex& libraries) {
  const std::string_view name = get_file_name(path);
  // No host program would have loaded a stub, or a copy of a driver library, from here.
  if (contains(name, ".so") && !is_libcuda(name) && name != k_ptx_compiler_soname && !contains(path, "stubs/")) {
    libraries.emplace(name, path);
  } else if (to_lowercase(name).ends_with(".dll")) {
    libraries.emplace(to_lowercase(name), path);
  }
}

} // namespace

void walk_input_directories(AnalysisContext& context, const std::vector<std::string>& root_directories, Input& input) {
  std::vector<FileEntry> entries = DirectoryWalker(context, root_directories, input).walk();
  std::erase_if(entries, [](const FileEntry& entry) { return entry.kind == EntryKind::irrelevant; });
  std::ranges::stable_partition(entries, [](const FileEntry& entry) { return !entry.is_symlink; });

  std::set<FileId> file_ids;
  const auto is_first_name = [&](const std::string& path) {
    const std::optional<FileStatus>& status = context.get_binary_cache().get_status(path);
    return !status || file_ids.insert(status->id).second;
  };
  for (const FileEntry& entry : entries) {
    switch (entry.kind) {
    case EntryKind::irrelevant: break;
    case EntryKind::binary:
      if (is_first_name(entry.path)) {
        input.file_paths.push_back(entry.path);
      }
      index_library(entry.path, input.libraries);
      break;
    case EntryKind::nested_input:
      if (is_first_name(entry.path)) {
        input.nested_inputs.push_back({entry.path, entry.reader});
      }
      break;
    case EntryKind::skipped: input.ledger->skip(entry.path, entry.reason, entry.may_contain_cuda); break;
    case EntryKind::dangling_symlink:
      input.dangling_symlinks.push_back(entry.path);
      input.ledger->skip(entry.path, std::string(k_dangling_symlink_reason), /*may_contain_cuda=*/false);
      break;
    case EntryKind::unreadable:
      if (is_first_name(entry.path)) {
        input.ledger->add_unreadable({entry.path, entry.reason});
      }
      break;
    }
  }
  std::ranges::sort(input.file_paths);
}

void require_symlink_targets(const Input& input, const std::vector<DependencySummary>& summaries) {
  std::set<std::string> cuda_directories;
  for (const DependencySummary& summary : summaries) {
    if (summary.uses_cuda) {
      cuda_directories.insert(get_parent_directory(summary.unit.path));
    }
  }
  for (const std::string& path : input.dangling_symlinks) {
    const std::string_view name = get_file_name(path);
    const bool can_be_program = !contains(name, ".") && cuda_directories.contains(get_parent_directory(path));
    if (can_be_program || has_loadable_code_name(name) || has_package_extension(name)) {
      input.ledger->add_unreadable(
          {path, std::string(k_dangling_symlink_reason), "restore its target, or delete the symlink"});
    }
  }
}

} // namespace cuvet
