#pragma once

#include "cuda/library.hpp"
#include "cuda/module.hpp"
#include "util/version.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

enum class FileKind : uint8_t {
  program,
  library,
  object,
  archive,
  fatbin,
  cubin,
  ptx,
  script,
  text,
  /// A format that is recognized but not parsed; `format_name` names it.
  unsupported,
  unrecognized,
};

enum class OperatingSystem : uint8_t { linux_like, windows, macos };

/// Files can be loaded into one process only if their platforms are equal.
struct BinaryPlatform {
  uint16_t elf_machine = 0;
  int bitness = 0;
  OperatingSystem os = OperatingSystem::linux_like;

  bool is_elf() const { return os == OperatingSystem::linux_like; }
  std::string to_string() const;
  bool operator==(const BinaryPlatform&) const = default;
};

struct VersionRequirement {
  std::string library;
  std::string version;
};

/// The dynamic linking information of a file.
struct Linkage {
  std::string interpreter;
  /// For a DLL, its file name. DLL names are in lowercase.
  std::string soname;
  std::vector<std::string> needed;
  std::optional<std::string> rpath;
  std::optional<std::string> runpath;
  bool is_dynamic = false;
  bool is_pie = false;
  bool has_nodeflib = false;
  std::vector<VersionRequirement> version_requirements;
  std::vector<std::string> version_definitions;
};

/// The metadata in a libcuda file.
struct DriverLibrary {
  bool is_stub = false;
  std::optional<Version> cuda_version;
  /// The older kernel module branches that it supports, if it has a forward-compatibility note.
  std::optional<std::vector<int>> kernel_module_branches;
};

/// The parsed content of one file, as plain values.
struct Binary {
  FileKind kind = FileKind::unrecognized;
  std::string format_name;
  /// If this is set, the other fields except `kind` are invalid.
  std::string parse_error;

  BinaryPlatform platform;
  Linkage linkage;
  bool is_python_extension = false;

  /// Set for the libraries in data/libraries.csv.
  const LibraryInfo* library = nullptr;
  /// Set for libcuda, the driver's other libraries, and libraries whose GPU support depends on their version.
  std::optional<Version> library_version;
  std::optional<DriverLibrary> driver;

  std::vector<Module> modules;
  /// Describes a device code container that cuvet cannot parse; empty if there is none.
  std::string unsupported_container;
  /// The toolkit that built the device code. Read only if `runtime_version` is unknown.
  std::optional<Version> toolkit_version;
  /// The file is libcudart, or links it statically.
  bool contains_runtime = false;
  std::optional<Version> runtime_version;
  /// The file loads device code explicitly, as with cuModuleLoad.
  bool loads_modules = false;
  /// The file gets PTX from NVRTC, and never a cubin.
  bool uses_only_nvrtc_ptx = false;
  /// The CUDA library names among the strings of a file that imports dlopen.
  std::vector<std::string> dlopen_names;

  bool is_loadable() const { return kind == FileKind::program || kind == FileKind::library; }
  bool has_role(LibraryRole role) const { return library != nullptr && library->role == role; }
};

} // namespace cuvet
