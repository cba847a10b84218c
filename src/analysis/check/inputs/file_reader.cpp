#include "analysis/check/inputs/input_reader.hpp"
#include "facts/binary/binary_reader.hpp"
#include "facts/binary/file_classification.hpp"
#include "util/fs/path.hpp"

namespace cuvet {

namespace {

/// A single file. One that is missing or unreadable gets a unit too, for which the rules report the error.
class FileReader final : public InputReader {
public:
  bool try_read(AnalysisContext& context, const Environment& /*variables*/, Input& input) const override {
    // Other text is reported as not using CUDA.
    if (context.get_binary_cache().read(input.path).kind == FileKind::text) {
      const std::string head = context.get_file_system().read_or_empty(input.path, k_format_detection_size);
      const FileClassification classification = classify_file(head, get_file_name(input.path), /*is_executable=*/false);
      if (!classification.reason.empty()) {
        input.ledger->add_unreadable({input.path, std::string(classification.reason)});
        return true;
      }
    }
    input.file_paths = {input.path};
    return true;
  }

  std::vector<CheckUnit> select_units(AnalysisContext& /*context*/, const Input& input,
                                      const TargetConfig& /*target_config*/) const override {
    if (input.file_paths.empty()) {
      return {};
    }
    return {{input.path}};
  }
};

} // namespace

const InputReader& get_file_reader() {
  static const FileReader k_reader;
  return k_reader;
}

} // namespace cuvet
