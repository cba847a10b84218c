#include "analysis/check/inputs/input_reader.hpp"
#include "facts/binary/binary_reader.hpp"
#include "facts/package/appimage.hpp"
#include "facts/package/sif.hpp"
#include "facts/package/squashfs_container.hpp"
#include "util/error.hpp"
#include "util/fs/squashfs.hpp"

namespace cuvet {

namespace {

constexpr int k_max_squashfs_nesting_depth = 4;

enum class SquashfsWrapper : uint8_t { none, sif, appimage };

/// nullopt if the file contains no SquashFS image.
std::optional<SquashfsWrapper> detect_squashfs_wrapper(std::string_view head) {
  if (has_squashfs_magic(head)) {
    return SquashfsWrapper::none;
  }
  if (has_sif_magic(head)) {
    return SquashfsWrapper::sif;
  }
  return has_appimage_magic(head) ? std::optional(SquashfsWrapper::appimage) : std::nullopt;
}

Bytes find_squashfs_payload(Bytes file, SquashfsWrapper wrapper) {
  switch (wrapper) {
  case SquashfsWrapper::sif: return find_sif_root_partition(file);
  case SquashfsWrapper::appimage: return find_appimage_payload(file);
  case SquashfsWrapper::none: break;
  }
  return file;
}

// Only the entry "etc" is passed, because an OCI layout or a runtime bundle is left to the reader of those.
bool is_root_file_system_directory(const FileSystem& files, const std::string& directory) {
  return contains_container_image(files, directory, {{"etc", FileType::directory}});
}

void visit_squashfs_container(const SquashfsImage& image, const std::string& path, bool is_apptainer,
                              MountContext mount_context, const MountVisitor& visit) {
  mount_context.is_in_image = true;
  mount_context.archive_path.clear();
  AnalysisContext context(image.get_file_system(), std::move(mount_context));
  const SquashfsContainer root = is_apptainer ? read_apptainer_container(context.get_binary_cache(), path)
                                              : read_enroot_container(context.get_binary_cache(), path);
  MountedInput mounted{context, "/", &root.container};
  for (const auto& [name, script_path] : root.unknown_variables) {
    mounted.rejected_members.push_back({script_path,
                                        format("it sets {} conditionally or from a command's output", name),
                                        format("assign {} a literal value in that script", name)});
  }
  visit(mounted);
}

/// A SquashFS image, alone or in a SIF file or an AppImage. A root file system is mounted as "/", and any other image
/// as a directory at its own path.
class SquashfsReader final : public InputReader {
public:
  bool try_read(AnalysisContext& context, const Environment& /*variables*/, Input& input) const override {
    const std::optional<FileStatus>& status = context.get_binary_cache().get_status(input.path);
    if (!status || status->type != FileType::regular ||
        !detect_squashfs_wrapper(context.get_file_system().read_or_empty(input.path, k_format_detection_size))) {
      return false;
    }
    input.nested_inputs = {{input.path, this}};
    return true;
  }

  NestedFileAction classify_nested_file(const WalkState& state, const std::string& /*path*/,
                                        std::string_view head) const override {
    const std::optional<SquashfsWrapper> wrapper = detect_squashfs_wrapper(head);
    if (!wrapper) {
      return NestedFileAction::not_this_kind;
    }
    // An AppImage is a program, which can run from an environment or an image.
    return state.is_in_installation() && wrapper != SquashfsWrapper::appimage ? NestedFileAction::skip
                                                                              : NestedFileAction::mount;
  }

  void mount(AnalysisContext& outer_context, const std::string& path, const MountContext& mount_context,
             const MountVisitor& visit) const override {
    MountContext image_context = mount_context;
    if (++image_context.archive_depth > k_max_squashfs_nesting_depth) {
      throw Error("archives nest deeper here than the limit of {}", k_max_squashfs_nesting_depth);
    }
    const MappedFile file = outer_context.get_file_system().map(path, AccessPattern::random);
    if (!image_context.extraction_quota) {
      image_context.extraction_quota = std::make_shared<ExtractionQuota>(file.bytes.size(), *image_context.progress);
    }
    const SquashfsWrapper wrapper =
        detect_squashfs_wrapper(file.bytes.to_string_view().substr(0, k_format_detection_size))
            .value_or(SquashfsWrapper::none);
    const Bytes payload = find_squashfs_payload(file.bytes, wrapper);
    const SquashfsImage image(file, file.bytes.get_slice_offset(payload), payload.size(),
                              image_context.extraction_quota);

    image_context.archive_path = path;
    AnalysisContext context(
        make_mounted_file_system(outer_context.get_shared_file_system(), path, image.get_file_system()), image_context);
    const bool is_apptainer = wrapper == SquashfsWrapper::sif || is_apptainer_root(*image.get_file_system());
    if (wrapper != SquashfsWrapper::appimage &&
        (is_apptainer || is_root_file_system_directory(context.get_file_system(), path))) {
      visit_squashfs_container(image, path, is_apptainer, image_context, visit);
    } else {
      visit({context, path});
    }
    image.throw_if_read_failed();
  }
};

} // namespace

const InputReader& get_squashfs_reader() {
  static const SquashfsReader k_reader;
  return k_reader;
}

} // namespace cuvet
