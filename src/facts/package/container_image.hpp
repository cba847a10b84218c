#pragma once

#include "util/fs/archive_members.hpp"
#include "util/os/process.hpp"

namespace cuvet {

/// The image's configuration for starting a container.
struct ContainerImageConfig {
  Environment environment;
  /// The entry point, and then its arguments.
  std::vector<std::string> command;
  std::string working_directory = "/";
};

/// One image in an OCI layout, a `skopeo dir:` layout, the output of `docker save`, or an extracted root file system.
struct ContainerImageSource {
  /// Distinguishes the images of one layout or archive.
  std::string tag;
  ContainerImageConfig config;
  /// The base layer is first.
  std::vector<std::string> layer_paths;
  /// Set instead of `layer_paths` for an extracted image.
  std::string rootfs_directory;
};

/// An entry of an image index that is not evaluated.
struct SkippedImageManifest {
  /// Its tag, and its platform or digest.
  std::string label;
  std::string reason;
  bool may_contain_cuda = true;
};

struct ContainerImageSelection {
  std::vector<ContainerImageSource> images;
  std::vector<SkippedImageManifest> skipped;
};

struct ContainerImageFiles {
  std::shared_ptr<const FileSystem> files;
  std::vector<std::string> rejected_members;
};

/// Whether `directory`, whose listing is `entries`, contains images or is the root file system of one.
bool contains_container_image(const FileSystem& files, const std::string& directory,
                              const std::vector<DirectoryEntry>& entries);

// These functions throw Error.

/// For a multi-platform image, prefers the variant for `architecture` ("amd64").
ContainerImageSelection select_container_images(const FileSystem& files, const std::string& directory,
                                                std::string_view architecture);
/// The `images` of select_container_images.
std::vector<ContainerImageSource> find_container_images(const FileSystem& files, const std::string& directory,
                                                        std::string_view architecture);
ContainerImageFiles open_image_files(const std::shared_ptr<const FileSystem>& files, const ContainerImageSource& image,
                                     ExtractionQuota& quota);

} // namespace cuvet
