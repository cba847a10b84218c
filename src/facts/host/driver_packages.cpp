#include "facts/host/host_readers.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

// Calls `visit` with the name and version of each installed package whose name begins with `prefix`.
template <typename Visit>
void for_each_deb_package(Bytes dpkg_status, std::string_view prefix, Visit visit) {
  const std::string marker = format("Package: {}", prefix);
  for (auto offset = dpkg_status.find(marker); offset; offset = dpkg_status.find(marker, *offset + 1)) {
    const std::string_view remaining_text = dpkg_status.to_string_view().substr(*offset);
    const std::string_view stanza = remaining_text.substr(0, remaining_text.find("\n\n"));
    if (find_field_value(stanza, "Status").ends_with(" installed")) {
      visit(find_field_value(stanza, "Package"), find_field_value(stanza, "Version"));
    }
  }
}

void read_deb_packages(const FileSystem& files, Host& host) {
  const MappedFile dpkg_status = files.map_or_empty("/var/lib/dpkg/status");
  for (const char* prefix : {"libnvidia-compute", "libcuda1", "nvidia-l4t-cuda"}) {
    for_each_deb_package(dpkg_status.bytes, prefix, [&](std::string_view name, std::string_view) {
      append_unique(host.installers.packages, std::string(name));
    });
  }
  if (host.fabric.switch_count != 0) {
    for_each_deb_package(dpkg_status.bytes, "nvidia-fabricmanager", [&](std::string_view, std::string_view version) {
      host.fabric.manager_version = Version::parse_prefix(version);
    });
  }
}

} // namespace

void read_driver_packages(const FileSystem& files, Host& host) {
  try {
    read_deb_packages(files, host);
  } catch (const Error&) {
    host.installers.packages.clear(); // The installer is then unknown, which is not an error.
  }
  // Reading the RPM database requires librpm, but each driver package has a license directory of the same name.
  for (const char* pattern : {"/var/lib/pacman/local/nvidia-*", "/usr/share/licenses/nvidia-driver*",
                              "/usr/share/licenses/xorg-x11-drv-nvidia*"}) {
    for (const std::string& path : files.expand_glob(pattern)) {
      if (!contains(path, "pacman") || contains(path, "-utils-")) {
        append_unique(host.installers.packages, std::string(get_file_name(path)));
      }
    }
  }
}

} // namespace cuvet
