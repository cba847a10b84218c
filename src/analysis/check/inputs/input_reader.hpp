#pragma once

#include "analysis/check/analysis_context.hpp"
#include "analysis/check/inputs/input.hpp"
#include "facts/package/container.hpp"

#include <functional>
#include <span>

namespace cuvet {

/// The content of a NestedInput, readable as a directory of `context`.
struct MountedInput {
  AnalysisContext& context;
  /// "/" for a container image.
  std::string root_path;
  /// Set for a container image.
  const Container* container = nullptr;
  std::vector<UnreadableFile> rejected_members;
};

/// Scratch space is released when it returns.
using MountVisitor = std::function<void(const MountedInput&)>;

/// What a reader may consult while the directories of `parent` are walked.
struct WalkState {
  const AnalysisContext& context;
  const Input& parent;

  /// Whether the files belong to an installed environment or an image, most of which never runs.
  bool is_in_installation() const {
    return context.get_mount_context().is_in_image ||
           (parent.python_packages && parent.python_packages->environment->is_installed);
  }
};

enum class NestedFileAction : uint8_t {
  not_this_kind,
  /// Its content is evaluated. If `mount` throws, the verdict is `unknown`.
  mount,
  /// An archive that nothing loads, in an environment or an image. It is listed as skipped.
  skip,
};

/// All that `check` and `inspect` know about one kind of input.
class InputReader {
public:
  virtual ~InputReader() = default;

  /// Fills in `input` and returns true if `input.path` is of this kind. `variables` has PYTHONPATH and CUDA_HOME.
  virtual bool try_read(AnalysisContext& context, const Environment& variables, Input& input) const = 0;
  /// Whether the result lists its files as parts, even if there is only one.
  virtual bool is_collection() const { return false; }
  /// The files of `input` that get a verdict. Each other file needs a disposition in `input.ledger`.
  virtual std::vector<CheckUnit> select_units(AnalysisContext& /*context*/, const Input& /*input*/,
                                              const TargetConfig& /*target_config*/) const {
    return {};
  }

  // A kind that can be nested in a directory overrides one of these, and `mount`.
  /// `head` is the first k_format_detection_size bytes of the file. Called from any thread.
  virtual NestedFileAction classify_nested_file(const WalkState& /*state*/, const std::string& /*path*/,
                                                std::string_view /*head*/) const {
    return NestedFileAction::not_this_kind;
  }
  virtual bool is_nested_directory(const WalkState& /*state*/, const std::string& /*directory*/,
                                   const std::vector<DirectoryEntry>& /*entries*/) const {
    return false;
  }
  /// Calls `visit` once, or once for each of several images. By default `path` is a directory that needs only a context
  /// of its own. Throws Error.
  virtual void mount(AnalysisContext& outer_context, const std::string& path, const MountContext& mount_context,
                     const MountVisitor& visit) const;
};

const InputReader& get_python_reader();
const InputReader& get_container_image_reader();
const InputReader& get_squashfs_reader();
const InputReader& get_archive_reader();
const InputReader& get_directory_reader();
const InputReader& get_file_reader();

/// In the order in which they are tried. The last accepts any path.
std::span<const InputReader* const> get_input_readers();

/// Reads each path with the first reader that accepts it, and parses all their files in parallel.
std::vector<Input> read_inputs(AnalysisContext& context, const std::vector<std::string>& paths,
                               const Environment& variables);
/// Throws Error.
void mount_nested_input(AnalysisContext& outer_context, const NestedInput& nested_input, const MountVisitor& visit);
/// One entry for all of an archive's members whose names were rejected; empty if `member_paths` is.
std::vector<UnreadableFile> describe_rejected_members(const std::string& archive_path,
                                                      const std::vector<std::string>& member_paths);

} // namespace cuvet
