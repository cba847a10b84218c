// SIF, the image format of Apptainer and Singularity, is a launch line, a header, a table of descriptors, and the data
// objects that they describe. Its structures are little-endian and unpadded. See pkg/sif in github.com/apptainer/sif.

#include "facts/package/sif.hpp"

#include "util/error.hpp"
#include "util/fs/squashfs.hpp"

namespace cuvet {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view k_sif_launch_line = "#!/usr/bin/env run-singularity\n";

struct SifHeader {
  static constexpr size_t k_magic_offset = 32;
  static constexpr size_t k_version_offset = 42;
  static constexpr size_t k_descriptor_count_offset = 88;
  static constexpr size_t k_descriptor_table_offset = 96;
  static constexpr size_t k_size = 128;
};

struct SifDescriptor {
  static constexpr size_t k_is_used_offset = 4;
  static constexpr size_t k_data_offset = 17;
  static constexpr size_t k_data_size_offset = 25;
  static constexpr size_t k_file_system_offset = 201;
  static constexpr size_t k_partition_type_offset = 205;
  static constexpr size_t k_size = 585;
};

constexpr uint64_t k_max_sif_descriptor_count = 65536;
constexpr uint32_t k_sif_partition_data_type = 0x4004;
constexpr uint32_t k_sif_primary_system_partition = 2;
constexpr uint32_t k_sif_overlay_partition = 4;

bool is_singularity2_image(std::string_view head) {
  return head.starts_with(k_sif_launch_line) && has_squashfs_magic(head.substr(k_sif_launch_line.size()));
}

Bytes slice_sif_partition(Bytes file, Bytes descriptor) {
  switch (const uint32_t file_system = descriptor.read_u32(SifDescriptor::k_file_system_offset)) {
  case 1: break;
  case 2: throw Error("the root partition of the SIF image is ext3, which cuvet does not read");
  case 5: throw Error("the root partition of the SIF image is encrypted");
  case 6: throw Error("the root partition of the SIF image is encrypted with gocryptfs");
  default: throw Error("the root partition of the SIF image has the unsupported file system type {}", file_system);
  }
  const uint64_t offset = descriptor.read_u64(SifDescriptor::k_data_offset);
  const uint64_t size = descriptor.read_u64(SifDescriptor::k_data_size_offset);
  if (!file.contains_range(offset, size)) {
    throw Error("the SIF image is truncated: its root partition of {} bytes at offset {} is incomplete", size, offset);
  }
  return file.slice(offset, size);
}

} // namespace

bool has_sif_magic(std::string_view head) {
  return is_singularity2_image(head) || (head.size() > SifHeader::k_magic_offset &&
                                         head.substr(SifHeader::k_magic_offset).starts_with("SIF_MAGIC\0"sv));
}

Bytes find_sif_root_partition(Bytes file) {
  if (is_singularity2_image(file.to_string_view().substr(0, SifHeader::k_size))) {
    return file.slice_from(k_sif_launch_line.size());
  }
  if (file.size() < SifHeader::k_size || !file.slice_from(SifHeader::k_version_offset).starts_with("01\0"sv)) {
    throw Error("the SIF header is truncated, or its version is not 01");
  }
  const uint64_t descriptor_count = file.read_u64(SifHeader::k_descriptor_count_offset);
  const uint64_t table_offset = file.read_u64(SifHeader::k_descriptor_table_offset);
  if (descriptor_count > k_max_sif_descriptor_count ||
      !file.contains_range(table_offset, descriptor_count * SifDescriptor::k_size)) {
    throw Error("the SIF descriptor table is truncated, or has more entries than the limit of {}",
                k_max_sif_descriptor_count);
  }
  std::optional<Bytes> root_partition;
  for (uint64_t index = 0; index < descriptor_count; ++index) {
    const Bytes descriptor = file.slice(table_offset + (index * SifDescriptor::k_size), SifDescriptor::k_size);
    if (descriptor.read_u8(SifDescriptor::k_is_used_offset) == 0 ||
        descriptor.read_u32(0) != k_sif_partition_data_type) {
      continue;
    }
    const uint32_t partition_type = descriptor.read_u32(SifDescriptor::k_partition_type_offset);
    if (partition_type == k_sif_overlay_partition) {
      throw Error("the SIF image has an overlay partition, which can replace any file and which cuvet does not read");
    }
    if (partition_type == k_sif_primary_system_partition) {
      if (root_partition) {
        throw Error("the SIF image has several primary system partitions");
      }
      root_partition = slice_sif_partition(file, descriptor);
    }
  }
  if (!root_partition) {
    throw Error("the SIF image has no primary system partition; cuvet does not read OCI-SIF or data images");
  }
  return *root_partition;
}

} // namespace cuvet
