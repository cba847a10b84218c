#include "analysis/check/inputs/input_reader.hpp"

#include "util/error.hpp"
#include "util/parallel.hpp"

#include <algorithm>
#include <array>

namespace cuvet {

namespace {

constexpr int k_max_nesting_depth = 32;

Input read_input(AnalysisContext& context, const std::string& path, const Environment& variables) {
  Input input{path};
  for (const InputReader* reader : get_input_readers()) {
    input.reader = reader;
    if (reader->try_read(context, variables, input)) {
      break;
    }
  }
  for (const std::string& file_path : input.file_paths) {
    input.ledger->add_pending(file_path);
  }
  return input;
}

void parse_input_files(AnalysisContext& context, const std::vector<Input>& inputs) {
  BinaryCache& binary_cache = context.get_binary_cache();
  std::vector<std::pair<uint64_t, std::string>> sizes_and_paths;
  for (const Input& input : inputs) {
    for (const std::string& path : input.file_paths) {
      sizes_and_paths.emplace_back(binary_cache.get_status(path).value_or(FileStatus()).size, path);
    }
  }
  // Largest first, so that no thread starts a large file when the others have finished.
  std::ranges::sort(sizes_and_paths, std::greater());

  // An archive reports its own progress, in smaller steps.
  const MountContext& mount_context = context.get_mount_context();
  ProgressTracker unobserved_progress({});
  ProgressTracker& progress =
      mount_context.progress && mount_context.archive_path.empty() ? *mount_context.progress : unobserved_progress;
  for (const auto& [size, path] : sizes_and_paths) {
    progress.add_to_total(size);
  }
  run_in_parallel(sizes_and_paths.size(), [&](size_t index) {
    binary_cache.read(sizes_and_paths[index].second);
    progress.advance(sizes_and_paths[index].first);
  });
}

} // namespace

void InputReader::mount(AnalysisContext& outer_context, const std::string& path, const MountContext& mount_context,
                        const MountVisitor& visit) const {
  AnalysisContext context(outer_context.get_shared_file_system(), mount_context);
  visit({context, path});
}

std::span<const InputReader* const> get_input_readers() {
  static const std::array k_readers = {&get_python_reader(),  &get_container_image_reader(), &get_squashfs_reader(),
                                       &get_archive_reader(), &get_directory_reader(),       &get_file_reader()};
  return k_readers;
}

std::vector<Input> read_inputs(AnalysisContext& context, const std::vector<std::string>& paths,
                               const Environment& variables) {
  std::vector<Input> inputs;
  for (const std::string& path : paths) {
    inputs.push_back(read_input(context, path, variables));
  }
  parse_input_files(context, inputs);
  return inputs;
}

void mount_nested_input(AnalysisContext& outer_context, const NestedInput& nested_input, const MountVisitor& visit) {
  MountContext mount_context = outer_context.get_mount_context();
  if (++mount_context.depth > k_max_nesting_depth) {
    throw Error("environments and images nest deeper here than the limit of {}", k_max_nesting_depth);
  }
  nested_input.reader->mount(outer_context, nested_input.path, mount_context, visit);
}

std::vector<UnreadableFile> describe_rejected_members(const std::string& archive_path,
                                                      const std::vector<std::string>& member_paths) {
  if (member_paths.empty()) {
    return {};
  }
  std::string error = format("the name of its member {} leads outside it or is too long", member_paths[0]);
  if (member_paths.size() > 1) {
    error += format(", as with {} more", member_paths.size() - 1);
  }
  return {{archive_path, std::move(error)}};
}

} // namespace cuvet
