#pragma once

#include "facts/binary/binary_cache.hpp"
#include "facts/loader/glibc.hpp"
#include "facts/loader/hwcaps.hpp"
#include "util/memoize.hpp"

#include <string>
#include <vector>

namespace cuvet {

/// The search state that all processes with the same ELF interpreter share. Thread-safe.
class SystemLoader {
public:
  SystemLoader(BinaryCache& binary_cache, const std::string& interpreter, BinaryPlatform platform);

  const GlibcConfig& get_glibc_config() const { return m_glibc; }
  const Hwcaps& get_hwcaps();
  bool is_default_directory(std::string_view directory) const;
  /// The hwcaps subdirectories of `directory` and then `directory` itself; empty if it does not exist.
  const std::vector<std::string>& expand_hwcaps_directories(const std::string& directory);
  /// The paths for `name` in ld.so.cache, best first. ld.so tries only the first.
  const std::vector<std::string>& find_cached_paths(const std::string& name);
  std::vector<std::string> list_cached_names();
  /// The content of /etc/ld.so.preload.
  const std::string& get_preload_list();

private:
  std::string_view get_ld_cache_content();
  bool is_directory(const std::string& path);

  BinaryCache& m_binary_cache;
  BinaryPlatform m_platform;
  GlibcConfig m_glibc;
  Lazy<Hwcaps> m_hwcaps;
  Lazy<MappedFile> m_ld_cache;
  Lazy<std::string> m_preload_list;
  MemoizedMap<std::string, std::vector<std::string>> m_hwcaps_directories;
  MemoizedMap<std::string, std::vector<std::string>> m_cached_paths;
};

class SystemLoaderCache {
public:
  explicit SystemLoaderCache(BinaryCache& binary_cache) : m_binary_cache(binary_cache) {}

  SystemLoader& get(const std::string& interpreter, BinaryPlatform platform);

private:
  BinaryCache& m_binary_cache;
  MemoizedMap<std::string, std::unique_ptr<SystemLoader>> m_loaders;
};

} // namespace cuvet
