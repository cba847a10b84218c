#include "facts/loader/system_loader.hpp"

#include "facts/loader/ld_cache.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet {

SystemLoader::SystemLoader(BinaryCache& binary_cache, const std::string& interpreter, BinaryPlatform platform)
    : m_binary_cache(binary_cache), m_platform(platform),
      m_glibc(GlibcConfig::read(binary_cache.get_file_system(), interpreter, platform)) {}

const Hwcaps& SystemLoader::get_hwcaps() {
  // The kernel is slow to generate /proc/cpuinfo, so it is read only after a hwcaps subdirectory is found.
  constexpr size_t k_first_cpu_entry_size = 8192;
  return m_hwcaps.get([&] {
    return Hwcaps::detect(m_platform,
                          m_binary_cache.get_file_system().read_or_empty("/proc/cpuinfo", k_first_cpu_entry_size));
  });
}

bool SystemLoader::is_default_directory(std::string_view directory) const {
  return contains_value(m_glibc.default_directories, directory);
}

bool SystemLoader::is_directory(const std::string& path) {
  const auto& status = m_binary_cache.get_status(path);
  return status && status->type == FileType::directory;
}

const std::vector<std::string>& SystemLoader::expand_hwcaps_directories(const std::string& directory) {
  return m_hwcaps_directories.get(directory, [&] {
    std::vector<std::string> directories;
    if (!is_directory(directory)) {
      return directories;
    }
    const auto has_subdirectory = [&](const std::string& name) { return is_directory(join_path(directory, name)); };
    if (m_glibc.searches_hwcaps_levels && has_subdirectory("glibc-hwcaps")) {
      for (const std::string& level : get_hwcaps().levels) {
        directories.push_back(join_path(directory, "glibc-hwcaps/" + level));
      }
    }
    if (m_glibc.searches_legacy_hwcaps && std::ranges::any_of(Hwcaps::get_legacy_names(m_platform), has_subdirectory)) {
      for (const std::string& subdirectory : get_hwcaps().list_legacy_subdirectories()) {
        directories.push_back(join_path(directory, subdirectory));
      }
    }
    directories.push_back(directory);
    return directories;
  });
}

std::string_view SystemLoader::get_ld_cache_content() {
  return m_ld_cache.get([&] { return m_binary_cache.get_file_system().map_or_empty(m_glibc.cache_path); })
      .bytes.to_string_view();
}

std::vector<std::string> SystemLoader::list_cached_names() {
  std::vector<std::string> names;
  for (const LdCacheEntry& entry : find_ld_cache_entries(get_ld_cache_content(), "", m_platform)) {
    names.emplace_back(entry.name);
  }
  return names;
}

const std::vector<std::string>& SystemLoader::find_cached_paths(const std::string& name) {
  return m_cached_paths.get(name, [&] {
    const auto entries = find_ld_cache_entries(get_ld_cache_content(), name, m_platform);
    std::vector<std::string> paths;
    const auto add_matching_paths = [&](auto predicate) {
      for (const LdCacheEntry& entry : entries) {
        if (predicate(entry)) {
          paths.emplace_back(entry.path);
        }
      }
    };
    const auto has_hwcaps_level = [](const LdCacheEntry& entry) { return !entry.hwcaps_subdirectory.empty(); };
    if (m_glibc.searches_hwcaps_levels && std::ranges::any_of(entries, has_hwcaps_level)) {
      for (const std::string& level : get_hwcaps().levels) {
        add_matching_paths([&](const LdCacheEntry& entry) { return entry.hwcaps_subdirectory == level; });
      }
    }
    // ldconfig derives an entry's legacy capabilities from the directories in its path.
    const auto is_supported_by_cpu = [&](const LdCacheEntry& entry) {
      return std::ranges::all_of(Hwcaps::get_legacy_names(m_platform), [&](const std::string& capability) {
        return !contains(entry.path, "/" + capability + "/") ||
               contains_value(get_hwcaps().legacy_capabilities, capability);
      });
    };
    add_matching_paths([&](const LdCacheEntry& entry) {
      return !has_hwcaps_level(entry) &&
             (!entry.has_legacy_hwcaps || (m_glibc.searches_legacy_hwcaps && is_supported_by_cpu(entry)));
    });
    return paths;
  });
}

const std::string& SystemLoader::get_preload_list() {
  return m_preload_list.get([&] { return m_binary_cache.get_file_system().read_or_empty("/etc/ld.so.preload"); });
}

SystemLoader& SystemLoaderCache::get(const std::string& interpreter, BinaryPlatform platform) {
  return *m_loaders.get(interpreter + platform.to_string(),
                        [&] { return std::make_unique<SystemLoader>(m_binary_cache, interpreter, platform); });
}

} // namespace cuvet
