#include "facts/binary/kernel_module.hpp"
#include "facts/host/host_readers.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

// Debian names the main module nvidia-current or nvidia-tesla-470, and the others nvidia-current-drm and so on.
bool is_main_kernel_module(std::string_view path) {
  const std::string_view name = get_file_name(path);
  const auto parts = split_nonempty(name.substr(0, name.find(".ko")), "-_");
  return contains(name, ".ko") && parts.at(0) == "nvidia" &&
         std::all_of(parts.begin() + 1, parts.end(), [](std::string_view part) {
           return part == "current" || part == "open" || part == "tesla" || part == "legacy" || is_digit(part[0]);
         });
}

std::string find_kernel_module(const FileSystem& files, const std::string& directory) {
  for (const char* subdirectory :
       {"/updates/dkms", "/updates", "/updates/*", "/extra", "/extra/nvidia*", "/extramodules", "/weak-updates/*",
        "/kernel/nvidia*", "/kernel/drivers/video", "/kernel/drivers/video/nvidia*", "/misc", "/video", ""}) {
    const auto paths = files.expand_glob(escape_glob(directory) + subdirectory + "/nvidia*");
    if (const std::string* path = find_first(paths, is_main_kernel_module)) {
      return *path;
    }
  }
  return {};
}

// modules.dep is about 1 MB, so it is read only to distinguish a missing module from one in an unusual directory.
std::string find_kernel_module_in_modules_dep(const FileSystem& files, const std::string& directory) {
  const std::string modules_dep = files.read_or_empty(directory + "/modules.dep", size_t{16} << 20);
  for (const std::string_view line : split_string(modules_dep, "\n")) {
    const std::string_view path = line.substr(0, line.find(':'));
    if (get_file_name(path).starts_with("nvidia") && is_main_kernel_module(path) &&
        files.exists(join_path(directory, path))) {
      return join_path(directory, path);
    }
  }
  return {};
}

std::string read_modinfo_or_empty(const FileSystem& files, const std::string& path) {
  try {
    return files.exists(path) ? read_modinfo(files.map(path, AccessPattern::sequential).bytes) : "";
  } catch (const Error&) {
    return {};
  }
}

KernelModuleFile read_kernel_module_file(const FileSystem& files, const Host& host) {
  const std::string& release = host.kernel.release;
  KernelModuleFile module;
  for (const char* modules_directory :
       {"/lib/modules/", "/usr/lib/modules/", "/run/current-system/kernel-modules/lib/modules/"}) {
    if (module.path.empty() && files.exists(modules_directory + release)) {
      module.path = find_kernel_module(files, modules_directory + release);
    }
  }
  if (module.path.empty() && !host.kernel_driver) {
    module.path = find_kernel_module_in_modules_dep(files, "/lib/modules/" + release);
  }
  if (module.path.empty()) {
    return module;
  }
  // Decompressing the main module is slow. If a driver is loaded, read the version of a small sibling module instead.
  for (const char* suffix : {"-peermem.ko", "-drm.ko"}) {
    if (host.kernel_driver && !module.version && !module.path.ends_with(".ko")) {
      module.version = Version::parse(
          find_field_value(read_modinfo_or_empty(files, replace_all(module.path, ".ko", suffix)), "version"));
    }
  }
  if (!module.version) {
    const std::string modinfo = read_modinfo_or_empty(files, module.path);
    const std::string_view license = find_field_value(modinfo, "license");
    module.version = Version::parse(find_field_value(modinfo, "version"));
    if (!license.empty()) {
      module.flavour = license == "NVIDIA" ? KernelModuleFlavor::proprietary : KernelModuleFlavor::open;
    }
  }
  for (const std::string& initrd : {"/boot/initrd.img-" + release, "/boot/initramfs-" + release + ".img"}) {
    const auto status = files.get_status(initrd);
    if (status && status->modification_time < files.get_status(module.path).value_or(FileStatus()).modification_time) {
      module.is_newer_than_initrd = true;
    }
  }
  return module;
}

bool is_nvidia_blacklist_line(std::string_view line) {
  using Tokens = std::vector<std::string_view>;
  const Tokens tokens = split_nonempty(line);
  return tokens == Tokens{"blacklist", "nvidia"} || tokens == Tokens{"alias", "nvidia", "off"};
}

std::string find_module_blacklist_file(const FileSystem& files) {
  for (const char* pattern : {"/etc/modprobe.d/*", "/usr/lib/modprobe.d/*", "/lib/modprobe.d/*"}) {
    for (const std::string& path : files.expand_glob(pattern)) {
      if (!path.ends_with(".conf")) {
        continue;
      }
      const std::string text = files.read_or_empty(path);
      for (const std::string_view line : split_string(text, "\n")) {
        if (is_nvidia_blacklist_line(line)) {
          return path;
        }
      }
    }
  }
  return {};
}

bool requires_signed_modules(const FileSystem& files) {
  // An EFI variable is four bytes of attributes, then its value.
  return files.read_or_empty("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")
             .ends_with('\1') ||
         trim_whitespace(files.read_or_empty("/sys/module/module/parameters/sig_enforce")) == "Y" ||
         contains(files.read_or_empty("/sys/kernel/security/lockdown"), "[integrity]");
}

void read_module_load_prerequisites(const FileSystem& files, LinuxKernel& kernel) {
  kernel.has_headers = files.exists("/lib/modules/" + kernel.release + "/build");
  kernel.has_secure_boot = requires_signed_modules(files);
  kernel.blacklist_path = find_module_blacklist_file(files);
  if (kernel.module_file.path.empty()) {
    for (const char* pattern : {"/var/lib/dkms/nvidia*", "/usr/src/nvidia*", "/usr/src/akmods/nvidia*"}) {
      append_all(kernel.other_module_paths, files.expand_glob(pattern));
    }
    for (const std::string& directory : files.expand_glob("/lib/modules/*")) {
      if (std::string path = find_kernel_module(files, directory); !path.empty()) {
        kernel.other_module_paths.push_back(std::move(path));
      }
    }
  }
}

} // namespace

void read_kernel_state(const FileSystem& files, Host& host) {
  LinuxKernel& kernel = host.kernel;
  kernel.release = trim_whitespace(files.read_or_empty("/proc/sys/kernel/osrelease"));
  kernel.has_nvidia_modprobe = files.exists("/usr/bin/nvidia-modprobe");

  // "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.178.04  Release Build"
  const std::string banner = files.read_or_empty("/proc/driver/nvidia/version");
  auto version = Version::parse(trim_whitespace(files.read_or_empty("/sys/module/nvidia/version")));
  for (const std::string_view token : split_nonempty(find_field_value(banner, "NVRM version"))) {
    if (!version && contains(token, ".")) {
      version = Version::parse(token);
    }
  }
  if (version) {
    host.kernel_driver = Driver::make_for_version(*version);
    if (contains(banner, "Kernel Module")) {
      kernel.loaded_flavour = contains(banner, "Open") ? KernelModuleFlavor::open : KernelModuleFlavor::proprietary;
    }
  }

  // A container's /lib/modules, if it has one, is not the running kernel's.
  if (!host.is_container && !kernel.release.empty()) {
    kernel.module_file = read_kernel_module_file(files, host);
    if (!host.kernel_driver) {
      read_module_load_prerequisites(files, kernel);
    }
  }
}

} // namespace cuvet
