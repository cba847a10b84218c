#include "facts/package/archives.hpp"

#include "facts/binary/binary_reader.hpp"
#include "facts/binary/file_classification.hpp"
#include "facts/package/debian_package.hpp"
#include "facts/package/pyinstaller.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {
namespace {

using namespace std::string_view_literals;

static_assert(k_member_head_size >= k_format_detection_size);

// A wheel may store packages under NAME.data/platlib/ or NAME.data/purelib/, which install to the top level.
void map_to_installed_path(ArchiveEntry& member) {
  const std::string_view data_path = get_text_after(member.path, ".data/");
  if ((data_path.starts_with("platlib/") || data_path.starts_with("purelib/")) &&
      member.path.find('/') + 1 == member.path.size() - data_path.size()) {
    member.path = std::string(get_text_after(data_path, "/"));
  }
}

// libsolver.so for libsolver.so.gz.
std::string get_decompressed_name(std::string_view path) {
  constexpr std::array k_extensions = {".gz"sv, ".bz2"sv, ".xz"sv, ".lzma"sv, ".zst"sv};
  const std::string_view name = get_file_name(path);
  for (const std::string_view extension : k_extensions) {
    if (name.ends_with(extension) && name.find_first_not_of('.') < name.size() - extension.size()) {
      return std::string(name.substr(0, name.size() - extension.size()));
    }
  }
  return std::string(name);
}

bool has_squashfs_or_sif_head(std::string_view head) {
  return head.starts_with("hsqs") || contains(head.substr(0, 64), "SIF_MAGIC");
}

bool has_code_head(std::string_view head, std::string_view name, bool is_executable) {
  return classify_file(head, name, is_executable).file_class != FileClass::irrelevant;
}

/// nullopt if `compressed` is damaged, or too short to decide.
std::optional<bool> has_relevant_compressed_content(Bytes compressed, Codec codec, std::string_view path) {
  try {
    const std::string head = make_decompressor(codec, compressed)->read_string(k_format_detection_size);
    const std::string name = get_decompressed_name(path);
    // A man page can be named like a library: libnss_systemd.so.2.8.gz. It starts with a roff request or comment.
    const bool is_man_page = (head.starts_with('.') || head.starts_with('\'')) &&
                             classify_file(head, name, /*is_executable=*/false).file_class != FileClass::binary;
    return (!is_man_page && has_code_head(head, name, /*is_executable=*/false)) ||
           match_container_head(head, name) != nullptr || has_squashfs_or_sif_head(head) ||
           can_be_iso_image(head, name);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_metadata_path(std::string_view path) {
  constexpr std::array k_suffixes = {"ld.so.cache"sv, "ld.so.preload"sv, "etc/passwd"sv, "etc/group"sv,
                                     "os-release"sv,  "dpkg/status"sv,   ".py"sv,        ".pth"sv,
                                     ".cfg"sv,        ".conf"sv,         ".json"sv};
  constexpr std::array k_directories = {".dist-info/"sv, "conda-meta/"sv, ".singularity.d/"sv, "dpkg/status.d/"sv};
  return std::ranges::any_of(k_suffixes, [&](auto suffix) { return path.ends_with(suffix); }) ||
         std::ranges::any_of(k_directories, [&](auto directory) { return contains(path, directory); });
}

// An OCI layout has its blobs under blobs/. `skopeo dir:` names each by its SHA-256, beside a file called "version".
bool is_image_blob_path(std::string_view path) {
  constexpr size_t k_digest_length = 64;
  const std::string_view name = get_file_name(path);
  return contains(path, "blobs/") || name == "version" || name == "oci-layout" || name == "layer.tar" ||
         (name.size() == k_digest_length && name.find_first_not_of("0123456789abcdef") == std::string_view::npos);
}

// Outside an image, nested archives are mounted, so they are kept whole.
Extraction select_archive_extraction(std::string_view path, std::string_view head) {
  const bool is_needed = is_image_blob_path(path) || should_extract_member(path, head) != Extraction::none;
  return is_needed ? Extraction::all : Extraction::none;
}

ArchiveListing read_complete_tar(const MappedFile& file, ExtractionQuota& quota) {
  return read_tar(file, quota, select_archive_extraction, TarTermination::end_marker);
}

void add_zip_members(const MappedFile& file, ExtractionQuota& quota, ArchiveFileSystem& files) {
  ArchiveListing zip_listing = read_zip(file, quota);
  const auto is_conda_inner_archive = [](const ArchiveEntry& member) {
    return !contains(member.path, "/") && matches_path_suffix("pkg-*.tar.zst info-*.tar.zst", member.path);
  };
  if (std::ranges::none_of(zip_listing.members, is_conda_inner_archive)) {
    for (ArchiveEntry& member : zip_listing.members) {
      map_to_installed_path(member);
    }
    files.add(std::move(zip_listing));
    return;
  }
  for (const ArchiveEntry& member : zip_listing.members) {
    if (is_conda_inner_archive(member)) {
      files.add(read_complete_tar(zip_listing.store->map(member.offset, member.size), quota));
    }
  }
}

ArchiveListing read_compressed_stream(const MappedFile& file, const std::string& path, ExtractionQuota& quota) {
  const std::optional<Codec> codec = detect_codec(file.bytes.to_string_view());
  const std::string name = get_decompressed_name(path);
  if (!codec || name.ends_with(".tar") || name.ends_with(".tgz") ||
      has_tar_header(make_decompressor(*codec, file.bytes)->read_string(k_format_detection_size))) {
    return read_complete_tar(file, quota);
  }
  return read_compressed_file(file, *codec, name, quota, select_archive_extraction);
}

[[noreturn]] void throw_unsupported_format(const ContainerFormat& container_format, const std::string& path) {
  const std::string argument = quote_shell_argument(path.starts_with('-') ? "./" + path : path);
  throw Error("it is {}, which cuvet does not read; unpack it with `{}`, and check the result",
              container_format.description, replace_all(container_format.unpack_command, "{}", argument));
}

} // namespace

bool has_archive_magic(std::string_view head) { return match_container_head(head, "") != nullptr; }

bool has_package_extension(std::string_view name) {
  return name.ends_with(".whl") || name.ends_with(".conda") || name.ends_with(".deb");
}

Extraction should_extract_member(std::string_view path, std::string_view head) {
  const std::string_view name = get_file_name(path);
  if (is_metadata_path(path)) {
    return Extraction::all;
  }
  if (const std::optional<Codec> codec = detect_codec(head)) {
    const std::optional<bool> is_relevant = has_relevant_compressed_content(Bytes(head), *codec, path);
    if (is_relevant.has_value()) {
      return *is_relevant ? Extraction::head : Extraction::none;
    }
    // Its first block is longer than `head`, so is_irrelevant_compressed_file decides later.
    return contains(name, ".tar") ? Extraction::head : Extraction::all;
  }
  if (const ContainerFormat* container_format = match_container_head(head, name)) {
    return container_format->is_program ? Extraction::all : Extraction::head;
  }
  if (has_squashfs_or_sif_head(head)) {
    return Extraction::head;
  }
  if (has_code_head(head, name, /*is_executable=*/true) || head.starts_with("#!")) {
    return Extraction::all;
  }
  return can_be_iso_image(head, name) ? Extraction::head : Extraction::none;
}

bool is_irrelevant_compressed_file(const FileSystem& files, const std::string& path, std::string_view head) {
  const std::optional<Codec> codec = detect_codec(head);
  if (!codec) {
    return false;
  }
  std::optional<bool> is_relevant = has_relevant_compressed_content(Bytes(head), *codec, path);
  if (!is_relevant.has_value()) {
    is_relevant = has_relevant_compressed_content(files.map_or_empty(path).bytes, *codec, path);
  }
  return !is_relevant.value_or(true);
}

std::shared_ptr<ArchiveFileSystem> open_archive(const ContainerFormat& container_format, const MappedFile& file,
                                                const std::string& path, ExtractionQuota& quota) {
  auto files = std::make_shared<ArchiveFileSystem>();
  switch (container_format.kind) {
  case ContainerKind::zip: add_zip_members(file, quota, *files); break;
  case ContainerKind::tar: files->add(read_complete_tar(file, quota)); break;
  case ContainerKind::compressed: files->add(read_compressed_stream(file, path, quota)); break;
  case ContainerKind::pyinstaller: files->add(read_pyinstaller_program(file, quota)); break;
  case ContainerKind::debian_package:
    for (ArchiveListing& listing : read_debian_package(file, quota, select_archive_extraction)) {
      files->add(std::move(listing));
    }
    break;
  case ContainerKind::misnamed:
    if (file.bytes.empty()) {
      throw Error("it is empty");
    }
    // A tar without members is only its end marker.
    if (!path.ends_with(".tar") || file.bytes.size() < k_format_detection_size ||
        file.bytes.to_string_view().find_first_not_of('\0') != std::string_view::npos) {
      throw Error("it is truncated, or its content is not the format that its name indicates");
    }
    break;
  case ContainerKind::unsupported: throw_unsupported_format(container_format, path);
  }
  return files;
}

} // namespace cuvet
