#include "analysis/migrate/file_listing.hpp"

#include "analysis/migrate/findings.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/os/atomic_write.hpp"
#include "util/strings.hpp"

#include <array>
#include <set>

namespace cuvet::migration {
namespace {

constexpr std::array<std::string_view, 3> k_skipped_directories = {"CMakeFiles", "node_modules", "site-packages"};
constexpr std::array<std::string_view, 18> k_source_extensions = {"cu",  "cuh", "cuinc", "c",   "cc",  "cpp",
                                                                  "cxx", "c++", "h",     "hh",  "hpp", "hxx",
                                                                  "h++", "inl", "inc",   "ipp", "tcc", "tpp"};

class FileLister {
public:
  explicit FileLister(const FileSystem& files) : m_files(files) {}

  void add_input_path(const std::string& input_path) {
    const auto status = m_files.get_status(input_path);
    const std::string path = m_files.resolve_real_path(input_path).value_or(input_path);
    if (!status || status->type == FileType::special) {
      m_listing.findings.push_back(
          make_unreadable_file_finding(input_path, status ? "it is not a regular file" : "there is no such file"));
    } else if (status->type == FileType::directory) {
      append_unique(m_listing.root_directories, path);
      add_directory(path, path);
    } else if (is_subpath(path, m_files.resolve_real_path(get_parent_directory(input_path)).value_or(path))) {
      append_unique(m_listing.root_directories, get_parent_directory(path));
      add_file(path, get_parent_directory(path));
    } else {
      report_external_symlink(input_path, path);
    }
  }

  FileListing finish() && {
    for (const auto& [link_path, target] : m_symlinks) {
      if (std::ranges::none_of(m_listing.root_directories,
                               [&](const std::string& root) { return is_subpath(target, root); })) {
        report_external_symlink(link_path, target);
      }
    }
    std::ranges::sort(m_listing.files, {}, &ListedFile::path);
    return std::move(m_listing);
  }

private:
  void report_skipped(const std::string& path, Severity severity, const std::string& message, const std::string& fix) {
    m_listing.findings.push_back(make_file_finding(RuleId::passed_over, severity, path, std::nullopt, message, fix));
  }

  void report_external_symlink(const std::string& link_path, const std::string& target) {
    report_skipped(link_path, Severity::note,
                   format("skipped: this symlink points outside the input paths, to {}", target),
                   "to migrate its target too, add the target to the input paths");
  }

  void add_file(const std::string& path, const std::string& root) {
    const bool is_toolkit_copy = path.ends_with("/cuda.h") && is_toolkit_header(path, m_files.read_or_empty(path));
    if (is_temporary_file(path)) {
      m_listing.temporary_files.push_back(path);
    } else if (is_toolkit_copy) {
      report_toolkit_copy(path);
    } else if (m_seen_paths.insert(path).second) {
      m_listing.files.push_back({path, root});
    }
  }

  void report_toolkit_copy(const std::string& path) {
    report_skipped(path, Severity::warning,
                   "skipped: this is a copy from a CUDA toolkit, and shadows the headers of the active toolkit",
                   "remove it from the include path; cuvet build shows which setting adds it");
  }

  void add_directory(const std::string& directory, const std::string& root) {
    std::vector<DirectoryEntry> entries;
    try {
      entries = m_files.list(directory);
    } catch (const Error& error) {
      m_listing.findings.push_back(make_unreadable_file_finding(directory, error.what()));
    }
    const auto has_entry = [&](std::string_view name) {
      return std::ranges::find(entries, name, &DirectoryEntry::name) != entries.end();
    };
    if (has_entry("cuda_runtime_api.h") && has_entry("driver_types.h")) {
      report_toolkit_copy(directory);
      return;
    }
    if (has_entry("pyvenv.cfg") || has_entry("conda-meta")) {
      return;
    }
    for (const DirectoryEntry& entry : entries) {
      const std::string path = join_path(directory, entry.name);
      if (entry.type == FileType::regular) {
        add_file(path, root);
      } else if (entry.name.starts_with('.') || contains_value(k_skipped_directories, entry.name)) {
        continue;
      } else if (entry.type == FileType::directory) {
        add_directory(path, root);
      } else if (const auto status = m_files.get_status(path);
                 entry.type == FileType::symlink && status &&
                 (status->type == FileType::directory || is_source_file(path))) {
        m_symlinks.emplace_back(path, m_files.resolve_real_path(path).value_or(path));
      }
    }
  }

  const FileSystem& m_files;
  FileListing m_listing;
  std::set<std::string> m_seen_paths;
  std::vector<std::pair<std::string, std::string>> m_symlinks;
};

} // namespace

FileListing list_input_files(const FileSystem& files, const std::vector<std::string>& paths) {
  FileLister lister(files);
  for (const std::string& path : paths) {
    lister.add_input_path(path);
  }
  return std::move(lister).finish();
}

bool is_source_file(std::string_view path) {
  const std::string_view name = get_file_name(path);
  const size_t dot_offset = name.rfind('.');
  return dot_offset != std::string_view::npos &&
         contains_value(k_source_extensions, to_lowercase(name.substr(dot_offset + 1)));
}

bool is_toolkit_header(std::string_view path, std::string_view content) {
  return get_file_name(path) == "cuda.h" && contains(content, "#define CUDA_VERSION ");
}

} // namespace cuvet::migration
