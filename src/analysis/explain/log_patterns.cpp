#include "analysis/explain/log_patterns.hpp"

#include "cuda/driver.hpp"
#include "cuda/library.hpp"
#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <re2/re2.h>

#include <array>

namespace cuvet {
namespace {

// `encoded_version` is a result of cuDriverGetVersion, such as "12080".
std::string describe_driver_cuda_version(std::string_view encoded_version) {
  const Version cuda = Version::decode_cuda_version(Version::parse(encoded_version).value_or(Version()).get_major());
  const auto branch = find_min_driver_for_cuda(cuda);
  return format("{}{}, so it runs programs for CUDA {} and older", cuda.str(),
                branch ? format(" (branch {})", branch->str()) : "", cuda.get_major());
}

std::string describe_toolkit_range_for_arch(std::string_view arch_number) {
  const ArchInfo* info = find_arch(Arch::parse(arch_number).value_or(Arch()));
  if (info == nullptr) {
    return "no toolkit that cuvet knows";
  }
  return format("CUDA {} {}", info->first_toolkit.str(),
                info->last_toolkit ? "to " + info->last_toolkit->str() : "and later");
}

std::string describe_cuda_library_name(std::string_view name) {
  const LibraryInfo* library = find_library(name);
  if (library == nullptr) {
    return format("it requires {}", name);
  }
  const auto cuda = library->find_min_cuda(name);
  return format("{} is {}{}", name, library->display_name, cuda ? format(", from CUDA {}", cuda->get_major()) : "");
}

} // namespace

const std::vector<LogPattern>& get_log_patterns() {
  static const auto k_patterns = read_csv_table("symptoms", [](const CsvReader& row) {
    return LogPattern{.regex = row.get_text("pattern"),
                      .cause_ids = read_rule_ids(row, "causes"),
                      .note_template = row.get_text("note"),
                      .details_regex = row.get_text("details"),
                      .is_low_priority = row.get_bool("weak")};
  });
  return k_patterns;
}

std::string make_whitespace_tolerant_regex(std::string_view regex) {
  return "(?m)" + replace_all(regex, " ", R"((?:(?: |\xC2\xA0)+))");
}

std::string format_log_pattern_note(const LogPattern& pattern, std::string_view log_text) {
  const RE2 details_regex(make_whitespace_tolerant_regex(pattern.details_regex), RE2::Latin1);
  std::array<re2::StringPiece, 3> groups;
  if (!details_regex.Match(log_text, 0, log_text.size(), RE2::UNANCHORED, groups.data(),
                           1 + details_regex.NumberOfCapturingGroups())) {
    return {};
  }
  const std::string_view first_group(groups[1].data(), groups[1].size());
  const std::string_view second_group(groups[2].data(), groups[2].size());
  std::string note = replace_all(pattern.note_template, "{1:cuda}", describe_driver_cuda_version(first_group));
  note = replace_all(note, "{1:toolkits}", describe_toolkit_range_for_arch(first_group));
  note = replace_all(note, "{1:library}", describe_cuda_library_name(first_group));
  note = replace_all(note, "{2}", second_group);
  return replace_all(note, "{1}", first_group);
}

const std::vector<ErrorCause>& get_error_causes() {
  static const auto k_causes = read_csv_table("causes", [](const CsvReader& row) {
    return ErrorCause{.id = read_rule_ids(row, "id").at(0),
                      .confirming_rule_ids = read_rule_ids(row, "confirmed_by"),
                      .message = row.get_text("text"),
                      .fix = row.get_text("fix"),
                      .is_fix_rebuild = row.get_bool("fix_is_rebuild")};
  });
  return k_causes;
}

const ErrorCause* find_error_cause(RuleId id) {
  return find_first(get_error_causes(), [&](const ErrorCause& cause) { return cause.id == id; });
}

std::vector<RuleId> read_rule_ids(const CsvReader& row, std::string_view column) {
  std::vector<RuleId> ids;
  for (const std::string_view id_text : split_nonempty(row.get_text(column))) {
    const std::optional<RuleId> id = parse_rule_id(id_text);
    if (!id) {
      throw Error("built-in table: '{}' in column '{}' is not in rule_ids.inc", id_text, column);
    }
    ids.push_back(*id);
  }
  return ids;
}

} // namespace cuvet
