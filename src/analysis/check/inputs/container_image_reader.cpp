#include "analysis/check/inputs/input_reader.hpp"
#include "facts/package/archives.hpp"
#include "facts/package/container_image.hpp"
#include "facts/package/image_reference.hpp"
#include "util/error.hpp"
#include "util/os/external_tool.hpp"
#include "util/os/system_info.hpp"

#include <set>

namespace cuvet {

namespace {

uint64_t compute_compressed_size(const FileSystem& files, const ContainerImageSource& image) {
  uint64_t size = 0;
  for (const std::string& layer_path : std::set(image.layer_paths.begin(), image.layer_paths.end())) {
    size += files.get_status(layer_path).value_or(FileStatus()).size;
  }
  return size;
}

std::string_view get_oci_architecture() { return get_cpu_architecture() == "aarch64" ? "arm64" : "amd64"; }

// Mounts each image in `directory` as "/". Results name it `input_path`.
void mount_container_images(const std::shared_ptr<const FileSystem>& files, const std::string& directory,
                            const std::string& input_path, MountContext image_context, const MountVisitor& visit) {
  const std::vector<ContainerImageSource> images = find_container_images(*files, directory, get_oci_architecture());
  image_context.is_in_image = true;
  image_context.archive_path.clear();
  for (const ContainerImageSource& image : images) {
    std::shared_ptr<ExtractionQuota> quota = image_context.extraction_quota;
    if (!quota) {
      quota = std::make_shared<ExtractionQuota>(compute_compressed_size(*files, image), *image_context.progress);
    }
    const ContainerImageFiles image_files = open_image_files(files, image, *quota);
    AnalysisContext context(image_files.files, image_context);
    const std::string name = images.size() > 1 ? input_path + ":" + image.tag : input_path;
    const Container container = Container::read(context.get_binary_cache(), name, image.config);
    visit({context, "/", &container, describe_rejected_members(input_path, image_files.rejected_members)});
  }
}

/// Mounts the images of a directory that ContainerImageReader accepted.
class ImageDirectoryMounter final : public InputReader {
public:
  bool try_read(AnalysisContext& /*context*/, const Environment& /*variables*/, Input& /*input*/) const override {
    return false;
  }

  void mount(AnalysisContext& outer_context, const std::string& path, const MountContext& mount_context,
             const MountVisitor& visit) const override {
    mount_container_images(outer_context.get_shared_file_system(), path, path, mount_context, visit);
  }
};

/// docker://NAME or docker-daemon:NAME.
class ImageReferenceReader final : public InputReader {
public:
  // Only a path argument has depth 0, so the content of an input never starts a tool. Nor does a file name that the
  // shell expanded from a wildcard, because an existing file takes precedence.
  bool try_read(AnalysisContext& context, const Environment& /*variables*/, Input& input) const override {
    const FileSystem& files = context.get_file_system();
    if (context.get_mount_context().depth != 0 || !is_image_reference(input.path) || files.exists(input.path) ||
        files.read_symlink(input.path)) {
      return false;
    }
    input.nested_inputs = {{input.path, this}};
    if (is_registry_reference(input.path)) {
      input.ledger->skip(input.path + " (other platforms)",
                         format("of a multi-platform image, only linux/{} is downloaded", get_oci_architecture()),
                         /*may_contain_cuda=*/false);
    }
    return true;
  }

  void mount(AnalysisContext& /*outer_context*/, const std::string& path, const MountContext& mount_context,
             const MountVisitor& visit) const override {
    const ToolOutputDirectory output_directory;
    const std::string image_path = copy_referenced_image(path, output_directory.get_path());
    // The copy is outside any --root.
    const std::shared_ptr<const FileSystem> files = make_real_file_system();
    if (files->is_directory(image_path)) {
      mount_container_images(files, image_path, path, mount_context, visit);
      return;
    }
    const MappedFile file = files->map(image_path, AccessPattern::sequential);
    ExtractionQuota quota(file.bytes.size(), *mount_context.progress);
    mount_container_images(open_archive({.kind = ContainerKind::tar}, file, path, quota), "/", path, mount_context,
                           visit);
  }
};

void record_skipped_manifests(const FileSystem& files, Input& input) {
  try {
    for (const SkippedImageManifest& manifest :
         select_container_images(files, input.path, get_oci_architecture()).skipped) {
      input.ledger->skip(format("{} ({})", input.path, manifest.label), manifest.reason, manifest.may_contain_cuda);
    }
  } catch (const Error&) {
    return; // Mounting the input reports the same error.
  }
}

/// An image reference, an OCI or `skopeo dir:` layout, the content of `docker save`, or a root file system. A nested
/// directory has the default `mount`, so that it also passes through `try_read` and gets a ledger.
class ContainerImageReader final : public InputReader {
public:
  bool try_read(AnalysisContext& context, const Environment& variables, Input& input) const override {
    if (m_reference_reader.try_read(context, variables, input)) {
      return true;
    }
    const FileSystem& files = context.get_file_system();
    if (context.get_mount_context().is_in_image || !context.is_directory(input.path) ||
        !contains_container_image(files, input.path, files.list_or_empty(input.path))) {
      return false;
    }
    input.nested_inputs = {{input.path, &m_directory_mounter}};
    record_skipped_manifests(files, input);
    return true;
  }

  // A root file system that is stored in an environment or in another image is not what runs.
  bool is_nested_directory(const WalkState& state, const std::string& directory,
                           const std::vector<DirectoryEntry>& entries) const override {
    return !state.parent.python_packages && !state.context.get_mount_context().is_in_image &&
           contains_container_image(state.context.get_file_system(), directory, entries);
  }

private:
  ImageReferenceReader m_reference_reader;
  ImageDirectoryMounter m_directory_mounter;
};

} // namespace

const InputReader& get_container_image_reader() {
  static const ContainerImageReader k_reader;
  return k_reader;
}

} // namespace cuvet
