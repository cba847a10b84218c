#include "analysis/check/inputs/debian_package_reader.hpp"
#include "analysis/check/inputs/input_reader.hpp"
#include "facts/binary/binary_reader.hpp"
#include "facts/package/archives.hpp"
#include "facts/package/container_formats.hpp"
#include "util/error.hpp"
#include "util/fs/overlay_file_system.hpp"

namespace cuvet {

namespace {

constexpr int k_max_archive_depth = 4;

const ContainerFormat* read_container_format(const FileSystem& files, const std::string& path) {
  return detect_container_format(files, path, files.read(path, k_format_detection_size));
}

/// A file in one of the formats of container_formats.cpp, mounted as a directory at its own path.
class ArchiveReader final : public InputReader {
public:
  bool try_read(AnalysisContext& context, const Environment& variables, Input& input) const override {
    if (get_debian_package_reader().try_read(context, variables, input)) {
      input.reader = &get_debian_package_reader();
      return true;
    }
    const std::optional<FileStatus>& status = context.get_binary_cache().get_status(input.path);
    if (!status || status->type != FileType::regular) {
      return false;
    }
    try {
      if (read_container_format(context.get_file_system(), input.path) == nullptr) {
        return false;
      }
    } catch (const Error&) {
      return false; // The file reader reports the same error.
    }
    input.nested_inputs = {{input.path, this}};
    return true;
  }

  NestedFileAction classify_nested_file(const WalkState& state, const std::string& path,
                                        std::string_view head) const override {
    const FileSystem& files = state.context.get_file_system();
    const ContainerFormat* container_format = detect_container_format(files, path, head);
    if (container_format == nullptr ||
        (container_format->kind == ContainerKind::compressed && is_irrelevant_compressed_file(files, path, head))) {
      return NestedFileAction::not_this_kind;
    }
    return state.is_in_installation() && !container_format->is_program ? NestedFileAction::skip
                                                                       : NestedFileAction::mount;
  }

  void mount(AnalysisContext& outer_context, const std::string& path, const MountContext& mount_context,
             const MountVisitor& visit) const override {
    MountContext archive_context = mount_context;
    if (++archive_context.archive_depth > k_max_archive_depth) {
      throw Error("archives nest deeper here than the limit of {}", k_max_archive_depth);
    }
    const ContainerFormat* container_format = read_container_format(outer_context.get_file_system(), path);
    if (container_format == nullptr) {
      throw Error("it changed while it was being read");
    }
    const MappedFile file = outer_context.get_file_system().map(path, AccessPattern::sequential);
    if (!archive_context.extraction_quota) {
      archive_context.extraction_quota =
          std::make_shared<ExtractionQuota>(file.bytes.size(), *archive_context.progress);
    }
    archive_context.archive_path = path;
    archive_context.library_directory = container_format->kind == ContainerKind::pyinstaller ? path : "";
    const auto archive = open_archive(*container_format, file, path, *archive_context.extraction_quota);
    std::shared_ptr<const FileSystem> files = outer_context.get_shared_file_system();
    // A Debian package finds its own libraries at their installed paths.
    if (container_format->kind == ContainerKind::debian_package) {
      files = make_overlay_file_system(std::move(files), archive);
    }
    AnalysisContext context(make_mounted_file_system(std::move(files), path, archive), archive_context);
    visit({context, path, nullptr, describe_rejected_members(path, archive->get_rejected_paths())});
  }
};

} // namespace

const InputReader& get_archive_reader() {
  static const ArchiveReader k_reader;
  return k_reader;
}

} // namespace cuvet
