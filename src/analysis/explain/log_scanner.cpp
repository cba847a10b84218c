// One pass of an RE2::Set finds which patterns occur in each chunk of the log. Each pattern is then located only in the
// first chunk that contains it, so a log that repeats one error a million times takes no longer.

#include "analysis/explain/log_scanner.hpp"

#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>

namespace cuvet {
namespace {

// Group 1 is the name of an error, which may have no pattern. Group 2 is the status of a runtime call, as in
// "cudaMalloc returned 2" and "CUDA error 700".
constexpr std::string_view k_error_code_regex =
    R"(\b(cudaError[A-Z]\w+|CUDA_ERROR_\w+|NVML_ERROR_\w+|CU(?:BLAS|DNN)_STATUS_\w+)|\b(?:cuda[A-Z]\w+(?:\(\))? (?:returned|failed with(?: error)?)|CUDA (?:runtime )?error(?: code)?)[ :=(]+(\d+)\b)";

RE2::Options make_log_regex_options() {
  RE2::Options options(RE2::Latin1);
  options.set_case_sensitive(false);
  options.set_max_mem(int64_t{64} << 20);
  return options;
}

// Sorted indices into get_log_patterns(). The index one past its end means k_error_code_regex.
std::vector<int> find_matching_pattern_indices(std::string_view text) {
  static const auto k_regex_set = [] {
    auto regex_set = std::make_unique<RE2::Set>(make_log_regex_options(), RE2::UNANCHORED);
    for (const LogPattern& pattern : get_log_patterns()) {
      regex_set->Add(make_whitespace_tolerant_regex(pattern.regex), nullptr);
    }
    regex_set->Add(k_error_code_regex, nullptr);
    regex_set->Compile();
    return regex_set;
  }();
  std::vector<int> indices;
  RE2::Set::ErrorInfo error{};
  if (!k_regex_set->Match(text, &indices, &error) && error.kind != RE2::Set::kNoError) {
    throw Error("cannot search the log: RE2 exceeded its memory limit");
  }
  std::ranges::sort(indices);
  return indices;
}

std::vector<std::string_view> split_log_into_chunks(std::string_view log) {
  constexpr size_t k_min_chunk_size = size_t{256} << 10;
  std::vector<std::string_view> chunks;
  while (!log.empty()) {
    chunks.push_back(log.substr(0, log.find('\n', k_min_chunk_size)));
    log.remove_prefix(chunks.back().size());
  }
  return chunks;
}

// A number that the current runtime does not use is looked up in the numbering before CUDA 10.1.
const ErrorCodeInfo* find_logged_error_code(std::string_view name, std::string_view number_text) {
  const auto number = parse_number(number_text);
  return find_first(get_known_error_codes(), [&](const ErrorCodeInfo& row) {
    if (row.code == 0) {
      return false;
    }
    return number ? is_runtime_error_code(row) && *number == static_cast<uint64_t>(row.code) : row.name == name;
  });
}

void append_error_code_matches(std::vector<LogMatch>& matches, std::string_view log, std::string_view chunk) {
  static const RE2 k_regex(k_error_code_regex, make_log_regex_options());
  std::array<re2::StringPiece, 3> groups;
  const auto get_group = [&](size_t index) {
    return std::string_view(groups.at(index).data(), groups.at(index).size());
  };
  size_t offset = 0;
  while (k_regex.Match(chunk, offset, chunk.size(), RE2::UNANCHORED, groups.data(), groups.size())) {
    const ErrorCodeInfo* error_code = find_logged_error_code(get_group(1), get_group(2));
    if (error_code != nullptr && std::ranges::find(matches, error_code, &LogMatch::error_code) == matches.end()) {
      matches.push_back(
          {find_first_log_pattern(error_code->name), error_code, static_cast<size_t>(groups[0].data() - log.data())});
    }
    offset = static_cast<size_t>(groups[0].end() - chunk.data());
  }
}

void append_pattern_match(std::vector<LogMatch>& matches, std::string_view log, std::string_view chunk,
                          const LogPattern& pattern) {
  const RE2 regex(make_whitespace_tolerant_regex(pattern.regex), make_log_regex_options());
  re2::StringPiece matched_text;
  if (regex.Match(chunk, 0, chunk.size(), RE2::UNANCHORED, &matched_text, 1)) {
    matches.push_back({&pattern, nullptr, static_cast<size_t>(matched_text.data() - log.data())});
  }
}

// The matches of patterns, followed by those of error codes.
std::vector<LogMatch> collect_log_matches(std::string_view log) {
  // Enough to find the errors that follow from the first one, without reading every repetition.
  constexpr size_t k_max_error_code_chunks = 4;
  const std::vector<std::string_view> chunks = split_log_into_chunks(log);
  std::vector<std::vector<int>> indices_by_chunk(chunks.size());
  run_in_parallel(chunks.size(), [&](size_t i) { indices_by_chunk[i] = find_matching_pattern_indices(chunks[i]); });

  const std::vector<LogPattern>& patterns = get_log_patterns();
  std::vector<size_t> chunk_counts(patterns.size() + 1);
  std::vector<LogMatch> matches;
  std::vector<LogMatch> error_code_matches;
  for (size_t i = 0; i < chunks.size(); ++i) {
    for (const int signed_index : indices_by_chunk[i]) {
      const auto index = static_cast<size_t>(signed_index);
      const size_t chunk_count = ++chunk_counts[index];
      if (index < patterns.size() && chunk_count == 1) {
        append_pattern_match(matches, log, chunks[i], patterns[index]);
      } else if (index == patterns.size() && chunk_count <= k_max_error_code_chunks) {
        append_error_code_matches(error_code_matches, log, chunks[i]);
      }
    }
  }
  append_all(matches, std::move(error_code_matches));
  return matches;
}

// On one line, the first pattern in the table takes precedence, and an error code only adds its number.
std::vector<LogMatch> merge_matches_by_line(std::string_view log, const std::vector<LogMatch>& matches) {
  std::map<size_t, LogMatch> matches_by_line;
  for (const LogMatch& match : matches) {
    const size_t line_offset = find_log_line_start(log, match.offset);
    const auto has_same_pattern = [&](const auto& entry) { return entry.second.pattern == match.pattern; };
    if (const auto existing = matches_by_line.find(line_offset); existing != matches_by_line.end()) {
      if (existing->second.error_code == nullptr) {
        existing->second.error_code = match.error_code;
      }
    } else if (match.pattern == nullptr || std::ranges::none_of(matches_by_line, has_same_pattern)) {
      matches_by_line[line_offset] = match;
    }
  }
  std::vector<LogMatch> merged_matches;
  for (const auto& [line_offset, match] : matches_by_line) {
    merged_matches.push_back(match);
  }
  return merged_matches;
}

} // namespace

size_t find_log_line_start(std::string_view log, size_t offset) {
  constexpr size_t k_max_search_size = 512;
  const size_t search_start = offset - std::min(offset, k_max_search_size);
  const size_t line_break = log.substr(search_start, offset - search_start).find_last_of("\r\n");
  return line_break == std::string_view::npos ? search_start : search_start + line_break + 1;
}

const LogPattern* find_first_log_pattern(std::string_view text) {
  const std::vector<int> indices = find_matching_pattern_indices(text);
  if (indices.empty() || static_cast<size_t>(indices[0]) == get_log_patterns().size()) {
    return nullptr;
  }
  return &get_log_patterns()[static_cast<size_t>(indices[0])];
}

std::vector<LogMatch> scan_log(std::string_view log) {
  std::vector<LogMatch> matches = merge_matches_by_line(log, collect_log_matches(log));
  const auto is_high_priority = [](const LogMatch& match) {
    return match.pattern != nullptr && !match.pattern->is_low_priority;
  };
  if (std::ranges::any_of(matches, is_high_priority)) {
    std::erase_if(matches, std::not_fn(is_high_priority));
  }
  return matches;
}

} // namespace cuvet
