// An OCI layout has an index.json, which points by digest to manifests or further indexes under blobs/. A manifest
// points to a configuration and to layers. `docker save` writes a manifest.json that names both by path, and from
// Docker 25 on an OCI layout as well. An OCI bundle is a rootfs/ beside a config.json.
// A `skopeo dir:` layout is flat: a file named version, a manifest or index in manifest.json, each blob under its
// hexadecimal digest, and each manifest of an index in DIGEST.manifest.json.
// See github.com/opencontainers/image-spec, and directory/ in github.com/containers/image.

#include "facts/package/container_image.hpp"

#include "facts/package/archives.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

#include <nlohmann/json.hpp>

#include <array>

namespace cuvet {
namespace {

using ManifestJson = nlohmann::json;

constexpr size_t k_max_manifest_size = size_t{4} << 20;
constexpr int k_max_manifest_depth = 64;
constexpr size_t k_max_manifests = 256;
constexpr size_t k_max_layers = 1024;

bool has_directory_entry(const std::vector<DirectoryEntry>& entries, std::string_view name) {
  return std::ranges::find(entries, name, &DirectoryEntry::name) != entries.end();
}

bool has_docker_save_manifest(const FileSystem& files, const std::string& directory) {
  return contains(files.read_or_empty(join_path(directory, "manifest.json")), "\"Layers\"");
}

// The content of `version` is not extracted from a compressed tar. An interrupted copy has no manifest.
bool is_skopeo_directory(const FileSystem& files, const std::string& directory) {
  const std::string version_path = join_path(directory, "version");
  if (files.read_or_empty(version_path).starts_with("Directory Transport Version:")) {
    return true;
  }
  const std::string manifest = files.read_or_empty(join_path(directory, "manifest.json"));
  return files.exists(version_path) && contains(manifest, "\"schemaVersion\"") && contains(manifest, "\"sha256:");
}

bool is_root_file_system(const FileSystem& files, const std::string& directory) {
  const auto has_entry = [&](const char* path) {
    return files.exists(join_path(directory, path)) || files.read_symlink(join_path(directory, path));
  };
  return (has_entry("etc/os-release") || has_entry("etc/ld.so.cache") || has_entry("etc/ld.so.conf")) &&
         (has_entry("usr") || has_entry("lib") || has_entry("lib64")) && files.resolve_real_path(directory) != "/";
}

// Returns JSON null for a missing member. Image builders also write null for empty values.
const ManifestJson& get_manifest_member(const ManifestJson& object, const char* name) {
  static const ManifestJson k_null;
  return object.contains(name) ? object[name] : k_null;
}

std::string get_manifest_string(const ManifestJson& object, const char* name) {
  return get_manifest_member(object, name).is_null() ? "" : get_manifest_member(object, name).get<std::string>();
}

ContainerImageConfig parse_image_config(const ManifestJson& env_entries,
                                        std::initializer_list<const ManifestJson*> command_parts,
                                        std::string directory) {
  ContainerImageConfig config{.working_directory = directory.empty() ? "/" : std::move(directory)};
  for (const ManifestJson& entry : env_entries) {
    const auto assignment = entry.get<std::string>();
    config.environment[assignment.substr(0, assignment.find('='))] = get_text_after(assignment, "=");
  }
  for (const ManifestJson* command_part : command_parts) {
    for (const ManifestJson& argument : *command_part) {
      config.command.push_back(argument.get<std::string>());
    }
  }
  return config;
}

// A descriptor without a media type is identified by its content.
bool is_manifest_media_type(std::string_view media_type) {
  constexpr std::array k_media_types = {"",
                                        "application/vnd.oci.image.index.v1+json",
                                        "application/vnd.oci.image.manifest.v1+json",
                                        "application/vnd.docker.distribution.manifest.list.v2+json",
                                        "application/vnd.docker.distribution.manifest.v2+json",
                                        "application/vnd.docker.distribution.manifest.v1+json",
                                        "application/vnd.docker.distribution.manifest.v1+prettyjws"};
  return contains_value(k_media_types, media_type);
}

bool is_image_config_media_type(std::string_view media_type) {
  constexpr std::array k_media_types = {"", "application/vnd.oci.image.config.v1+json",
                                        "application/vnd.docker.container.image.v1+json", "application/octet-stream"};
  return contains_value(k_media_types, media_type);
}

struct LayerDescriptor {
  std::string name;
  /// Zero if the manifest does not declare it.
  uint64_t size = 0;
  /// The manifest gives URLs for it, so a layout need not contain it.
  bool is_foreign = false;
};

/// One platform's variant of a tag.
struct ImageVariant {
  ContainerImageSource source;
  std::string os;
  std::string architecture;
  /// False if an index lists it, but its manifest or configuration was not saved.
  bool is_stored = true;
  std::vector<LayerDescriptor> layers;
  /// The digests of the uncompressed layers, if the configuration has them.
  std::vector<std::string> diff_ids;

  std::string format_label() const {
    return std::string(trim_whitespace(format("{} {}/{}", source.tag, os, architecture)));
  }
};

class ManifestReader {
public:
  ManifestReader(const FileSystem& files, std::string directory) : m_files(files), m_directory(std::move(directory)) {}

  void read_index(const ManifestJson& index, const std::string& parent_tag) {
    for (const ManifestJson& entry : get_manifest_member(index, "manifests")) {
      const std::string entry_tag =
          get_manifest_string(get_manifest_member(entry, "annotations"), "org.opencontainers.image.ref.name");
      read_index_entry(entry, entry_tag.empty() ? parent_tag : entry_tag);
    }
  }

  void read_skopeo_directory() {
    m_is_flat_layout = true;
    read_manifest(read_document("manifest.json"), "");
  }

  void read_docker_manifest() {
    for (const ManifestJson& entry : read_document("manifest.json")) {
      const ManifestJson& tags = get_manifest_member(entry, "RepoTags");
      std::vector<LayerDescriptor> layers;
      for (std::string& name : get_manifest_member(entry, "Layers").get<std::vector<std::string>>()) {
        layers.push_back({std::move(name)});
      }
      add_image(tags.empty() ? "" : tags.at(0).get<std::string>(), get_manifest_string(entry, "Config"),
                std::move(layers));
    }
  }

  ManifestJson read_document(const std::string& name) {
    if (++m_document_count > k_max_manifests) {
      throw Error("the image has more manifests than the limit of {}", k_max_manifests);
    }
    const auto check_depth = [](int depth, auto /*event*/, const auto& /*value*/) {
      if (depth > k_max_manifest_depth) {
        throw Error("the JSON nests too deeply: the depth limit is {}", k_max_manifest_depth);
      }
      return true;
    };
    try {
      return ManifestJson::parse(m_files.read(resolve_image_path(name), k_max_manifest_size), check_depth);
    } catch (const std::exception& error) {
      throw Error("{}: {}", name, error.what());
    }
  }

  ContainerImageSelection select_images(std::string_view preferred_architecture) && {
    const std::string architecture = select_architecture(preferred_architecture);
    ContainerImageSelection selection{.skipped = std::move(m_skipped)};
    for (const ImageVariant& variant : m_variants) {
      if (variant.os != "linux" || variant.architecture != architecture) {
        selection.skipped.push_back({variant.format_label(),
                                     format("it is for another platform than linux/{}", architecture),
                                     variant.is_stored});
      } else if (variant.is_stored) {
        verify_layers(variant);
        selection.images.push_back(variant.source);
      }
    }
    for (const ImageVariant& variant : m_variants) {
      if (variant.is_stored || variant.os != "linux" || variant.architecture != architecture) {
        continue;
      }
      // One tag can have several variants for an architecture, such as amd64/v2 and amd64/v3.
      if (std::ranges::find(selection.images, variant.source.tag, &ContainerImageSource::tag) ==
          selection.images.end()) {
        throw Error("the manifest or configuration of {} is missing", variant.format_label());
      }
      selection.skipped.push_back({variant.format_label(), "this variant is in the index, but was not saved", false});
    }
    return selection;
  }

private:
  std::string get_blob_path(const ManifestJson& descriptor) const {
    const std::string digest = get_manifest_string(descriptor, "digest");
    return m_is_flat_layout ? std::string(get_text_after(digest, ":")) : "blobs/" + replace_all(digest, ":", "/");
  }

  void read_index_entry(const ManifestJson& entry, const std::string& tag) {
    if (const std::string media_type = get_manifest_string(entry, "mediaType"); !is_manifest_media_type(media_type)) {
      m_skipped.push_back({get_manifest_string(entry, "digest"),
                           format("its media type, {}, is not that of an image", media_type), false});
      return;
    }
    const ManifestJson& platform = get_manifest_member(entry, "platform");
    const std::string os = get_manifest_string(platform, "os");
    // Attestations have the platform "unknown".
    if (os == "unknown") {
      return;
    }
    const std::string name = get_blob_path(entry) + (m_is_flat_layout ? ".manifest.json" : "");
    if (os.empty()) {
      read_manifest(read_document(name), tag);
      return;
    }
    // An image that was saved for one platform still lists the others, and may have their manifests.
    if (m_files.exists(resolve_image_path(name))) {
      const ManifestJson manifest = read_document(name);
      if (!manifest.contains("config") || m_files.exists(resolve_image_path(get_blob_path(manifest["config"])))) {
        read_manifest(manifest, tag);
        return;
      }
    }
    m_variants.push_back(
        {.source = {tag}, .os = os, .architecture = get_manifest_string(platform, "architecture"), .is_stored = false});
  }

  void read_manifest(const ManifestJson& manifest, const std::string& tag) {
    if (manifest.contains("manifests")) {
      read_index(manifest, tag);
      return;
    }
    if (manifest.contains("fsLayers")) {
      throw Error("the manifest has Docker's schema 1; convert the image with `skopeo copy --format oci`");
    }
    const ManifestJson& config = manifest.at("config");
    if (const std::string media_type = get_manifest_string(config, "mediaType");
        !is_image_config_media_type(media_type)) {
      m_skipped.push_back({tag.empty() ? get_manifest_string(config, "digest") : tag,
                           format("it is an artifact with the configuration type {}, not an image", media_type)});
      return;
    }
    std::vector<LayerDescriptor> layers;
    for (const ManifestJson& layer : get_manifest_member(manifest, "layers")) {
      const ManifestJson& size = get_manifest_member(layer, "size");
      layers.push_back({.name = get_blob_path(layer),
                        .size = size.is_number_unsigned() ? size.get<uint64_t>() : 0,
                        .is_foreign = !get_manifest_member(layer, "urls").empty()});
    }
    add_image(tag, get_blob_path(config), std::move(layers));
  }

  std::string select_architecture(std::string_view preferred_architecture) const {
    std::vector<std::string> architectures;
    for (const ImageVariant& variant : m_variants) {
      if (variant.is_stored && variant.os == "linux") {
        architectures.push_back(variant.architecture);
      }
    }
    if (architectures.empty() && !m_skipped.empty()) {
      throw Error("no Linux image was found; {}: {}", m_skipped[0].label, m_skipped[0].reason);
    }
    if (architectures.empty()) {
      throw Error("no Linux image was found");
    }
    if (contains_value(architectures, preferred_architecture)) {
      return std::string(preferred_architecture);
    }
    // Signatures are stored as images without an architecture.
    return std::ranges::min(architectures, {}, [](const std::string& name) { return std::pair(name.empty(), name); });
  }

  // A tar that is empty, or truncated between two members, would parse without an error.
  void verify_layers(const ImageVariant& variant) const {
    constexpr std::string_view k_empty_digest =
        "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    const size_t layer_count = variant.layers.size();
    if (!variant.diff_ids.empty() && variant.diff_ids.size() != layer_count) {
      throw Error("the manifest has {}, but the configuration has {}", format_count(layer_count, "layer"),
                  variant.diff_ids.size());
    }
    for (size_t index = 0; index < layer_count; ++index) {
      const LayerDescriptor& layer = variant.layers[index];
      const std::string label = format("layer {} of {}", index + 1, layer_count);
      const std::optional<FileStatus> status = m_files.get_status(variant.source.layer_paths[index]);
      if (!status) {
        throw Error("{}: {} is missing{}", label, layer.name,
                    layer.is_foreign ? "; it is a foreign layer, which must be downloaded separately" : "");
      }
      if (layer.size != 0 && layer.size != status->size) {
        throw Error("{}: truncated or corrupt: its size is {}, expected {}", label, status->size, layer.size);
      }
      if (status->size == 0 && (variant.diff_ids.empty() || variant.diff_ids[index] != k_empty_digest)) {
        throw Error("{}: truncated or corrupt: it is empty", label);
      }
    }
  }

  std::string resolve_image_path(const std::string& name) const {
    std::string path = join_path(m_directory, name);
    const std::string directory_prefix = join_path(m_files.resolve_real_path(m_directory).value_or(""), "");
    if (!m_files.resolve_real_path(path).value_or("").starts_with(directory_prefix)) {
      throw Error("{} resolves to a path outside the image", name);
    }
    return path;
  }

  void add_image(const std::string& tag, const std::string& configuration_name, std::vector<LayerDescriptor> layers) {
    const ManifestJson configuration = read_document(configuration_name);
    const ManifestJson& process = get_manifest_member(configuration, "config");
    ContainerImageSource image{
        tag, parse_image_config(get_manifest_member(process, "Env"),
                                {&get_manifest_member(process, "Entrypoint"), &get_manifest_member(process, "Cmd")},
                                get_manifest_string(process, "WorkingDir"))};
    if (layers.size() > k_max_layers) {
      throw Error("the image has more layers than the limit of {}", k_max_layers);
    }
    for (const LayerDescriptor& layer : layers) {
      image.layer_paths.push_back(resolve_image_path(layer.name));
    }
    if (contains_value(m_seen_images, std::pair(configuration_name, image.layer_paths))) {
      return;
    }
    m_seen_images.emplace_back(configuration_name, image.layer_paths);
    const std::string os = get_manifest_string(configuration, "os");
    ImageVariant variant{.source = std::move(image),
                         .os = os.empty() ? "linux" : os,
                         .architecture = get_manifest_string(configuration, "architecture"),
                         .layers = std::move(layers)};
    for (const ManifestJson& diff_id : get_manifest_member(get_manifest_member(configuration, "rootfs"), "diff_ids")) {
      variant.diff_ids.push_back(diff_id.get<std::string>());
    }
    m_variants.push_back(std::move(variant));
  }

  const FileSystem& m_files;
  std::string m_directory;
  size_t m_document_count = 0;
  std::vector<std::pair<std::string, std::vector<std::string>>> m_seen_images;
  std::vector<ImageVariant> m_variants;
  std::vector<SkippedImageManifest> m_skipped;
  bool m_is_flat_layout = false;
};

} // namespace

bool contains_container_image(const FileSystem& files, const std::string& directory,
                              const std::vector<DirectoryEntry>& entries) {
  return (has_directory_entry(entries, "index.json") && has_directory_entry(entries, "blobs")) ||
         (has_directory_entry(entries, "manifest.json") && has_docker_save_manifest(files, directory)) ||
         (has_directory_entry(entries, "version") && is_skopeo_directory(files, directory)) ||
         (has_directory_entry(entries, "config.json") && has_directory_entry(entries, "rootfs")) ||
         (has_directory_entry(entries, "etc") && is_root_file_system(files, directory));
}

ContainerImageSelection select_container_images(const FileSystem& files, const std::string& directory,
                                                std::string_view architecture) {
  ManifestReader reader(files, directory);
  try {
    if (has_docker_save_manifest(files, directory)) {
      reader.read_docker_manifest();
    } else if (files.exists(join_path(directory, "index.json"))) {
      reader.read_index(reader.read_document("index.json"), "");
    } else if (is_skopeo_directory(files, directory)) {
      reader.read_skopeo_directory();
    } else if (is_root_file_system(files, directory)) {
      return {.images = {ContainerImageSource{.rootfs_directory = directory}}};
    } else {
      const ManifestJson process = get_manifest_member(reader.read_document("config.json"), "process");
      ContainerImageSource bundle{.config = parse_image_config(get_manifest_member(process, "env"),
                                                               {&get_manifest_member(process, "args")},
                                                               get_manifest_string(process, "cwd")),
                                  .rootfs_directory = join_path(directory, "rootfs")};
      return {.images = {std::move(bundle)}};
    }
  } catch (const ManifestJson::exception& error) {
    throw Error("the image manifest or configuration is corrupt: {}", error.what());
  }
  return std::move(reader).select_images(architecture);
}

std::vector<ContainerImageSource> find_container_images(const FileSystem& files, const std::string& directory,
                                                        std::string_view architecture) {
  return select_container_images(files, directory, architecture).images;
}

ContainerImageFiles open_image_files(const std::shared_ptr<const FileSystem>& files, const ContainerImageSource& image,
                                     ExtractionQuota& quota) {
  if (!image.rootfs_directory.empty()) {
    return {make_rooted_file_system(files, image.rootfs_directory)};
  }
  std::vector<ArchiveListing> listings(image.layer_paths.size());
  run_in_parallel(listings.size(), [&](size_t i) {
    try {
      listings[i] = read_tar(files->map(image.layer_paths[i], AccessPattern::sequential), quota, should_extract_member);
    } catch (const Error& error) {
      throw Error("layer {} of {}: {}", i + 1, listings.size(), error.what());
    }
  });
  const auto merged_files = std::make_shared<ArchiveFileSystem>();
  for (ArchiveListing& listing : listings) {
    merged_files->add_layer(std::move(listing));
  }
  return {merged_files, merged_files->get_rejected_paths()};
}

} // namespace cuvet
