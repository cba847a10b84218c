#pragma once

#include "cuda/arch.hpp"
#include "util/version.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace cuvet {

enum class ImageKind : uint8_t { cubin, ptx, lto, unknown };
enum class Compression : uint8_t { none, lz4, zstd };

/// One device code image, for one architecture.
struct FatbinEntry {
  ImageKind kind = ImageKind::cubin;
  Compression compression = Compression::none;
  Arch arch;
  /// Only for PTX.
  Version ptx_version;
  /// The range of the stored, possibly compressed, bytes in the file.
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t uncompressed_size = 0;
  /// For a member of a concatenated entry (nvcc --concat), whose stored bytes decompress to all its members: their
  /// total size, and the offset of this one. Otherwise both are 0.
  uint32_t concatenated_size = 0;
  uint32_t concatenated_offset = 0;

  /// Its share of the file. Concatenated images divide their entry in proportion to their uncompressed sizes.
  uint64_t get_stored_size() const {
    return concatenated_size == 0 ? size : size * uncompressed_size / concatenated_size;
  }

  /// "sm_90", "compute_90" or "lto_90", as nvcc names it.
  std::string get_arch_name() const {
    switch (kind) {
    case ImageKind::ptx: return arch.to_string("compute_");
    case ImageKind::lto: return arch.to_string("lto_");
    default: return arch.to_string("sm_");
    }
  }
};

enum class ModuleRole : uint8_t {
  /// The runtime registers it at start-up.
  registered,
  /// The output of nvcc's device link step. Empty if there were no relocatable modules.
  device_linked,
  /// From separate compilation. In a linked file, the driver's fallback if the device-linked module is incompatible.
  relocatable,
  /// A separate file, or embedded data that the program passes to the driver.
  explicitly_loaded,
};

/// The images from which the driver selects one: a fatbin, usually of one source file.
struct Module {
  std::vector<FatbinEntry> images;
  ModuleRole role = ModuleRole::registered;
  /// A cubin or PTX text that is not wrapped in a fatbin.
  bool is_standalone = false;
  uint64_t offset = 0;
  /// The source file or archive member, if the headers name it.
  std::string source_name;
};

} // namespace cuvet
