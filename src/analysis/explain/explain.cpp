#include "analysis/explain/explain.hpp"

#include "analysis/explain/log_scanner.hpp"
#include "diagnostics/rule_id.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"
#include "util/text_encoding.hpp"

#include <algorithm>
#include <array>

namespace cuvet {
namespace {

struct CandidateCause {
  /// Null if `finding` is not from data/causes.csv.
  const ErrorCause* cause = nullptr;
  Finding finding;
};

/// An explanation before its causes are compared with a host's findings. `explanation.causes` is still empty.
struct UnfilteredExplanation {
  Explanation explanation;
  std::vector<CandidateCause> candidates;
};

Finding make_cause_finding(const ErrorCause& cause) {
  return {.rule = to_string(cause.id),
          .severity = Severity::note,
          .message = std::string(cause.message),
          .fixes = {{std::string(cause.fix)}}};
}

std::string format_error_code(const ErrorCodeInfo& error_code) {
  return format("error {} ({}; {})", error_code.code, error_code.name, error_code.family);
}

// "invalid pitch value" for "cudaErrorInvalidPitchValue".
std::string format_error_name(std::string_view name) {
  for (const std::string_view prefix : {"Error", "ERROR_", "STATUS_"}) {
    if (contains(name, prefix)) {
      name = get_text_after(name, prefix);
    }
  }
  std::string words;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool follows_lowercase = i > 0 && name[i - 1] >= 'a';
    if (follows_lowercase && name[i] < 'a') {
      words += ' ';
    }
    words += name[i] == '_' ? ' ' : name[i];
  }
  return to_lowercase(words);
}

Finding make_error_code_finding(const ErrorCodeInfo& error_code) {
  Finding finding{.rule = to_string(RuleId::error_code), .severity = Severity::note};
  if (error_code.code == 0) {
    finding.message = "no error: the call succeeded";
  } else {
    finding.message = format("{}; no known cause in a machine's configuration", format_error_name(error_code.name));
  }
  return finding;
}

// One of `pattern` and `error_code` may be null.
std::vector<CandidateCause> collect_candidate_causes(const LogPattern* pattern, const ErrorCodeInfo* error_code) {
  std::vector<CandidateCause> candidates;
  if (pattern != nullptr) {
    for (const RuleId id : pattern->cause_ids) {
      const ErrorCause* cause = find_error_cause(id);
      candidates.push_back({cause, make_cause_finding(*cause)});
    }
  }
  if (error_code == nullptr) {
    return candidates;
  }
  if (candidates.empty()) {
    candidates.push_back({nullptr, make_error_code_finding(*error_code)});
  }
  if (is_runtime_error_code(*error_code) || is_driver_error_code(*error_code)) {
    for (CandidateCause& candidate : candidates) {
      candidate.finding.cuda_error = error_code->code;
    }
  }
  return candidates;
}

// `text` is in lowercase: "209", "error 209", "cublas 13" or a name. A number without a family matches every family,
// and the most likely one comes first.
std::vector<UnfilteredExplanation> explain_error_code(const std::string& text) {
  constexpr std::array<std::string_view, 4> k_ignored_words = {"error", "code", "status", "cuda"};
  std::vector<std::string_view> words = split_nonempty(text, " \t:=#()");
  std::erase_if(words, [&](std::string_view word) { return contains_value(k_ignored_words, word); });
  const auto number = words.empty() || words.size() > 2 ? std::nullopt : parse_number(words.back());
  const std::string_view family = words.size() == 2 ? words[0] : "";
  const auto matches_text = [&](const ErrorCodeInfo& error_code) {
    if (!number) {
      return to_lowercase(error_code.name) == text;
    }
    return *number == static_cast<uint64_t>(error_code.code) && to_lowercase(error_code.family).starts_with(family);
  };

  std::vector<UnfilteredExplanation> explanations;
  std::vector<std::string_view> matched_names;
  for (const ErrorCodeInfo& error_code : get_known_error_codes()) {
    if (!matches_text(error_code)) {
      continue;
    }
    // The driver uses the runtime's numbers, and runtimes before CUDA 10.1 use the same names with other numbers.
    const bool is_repeated_name = contains_value(matched_names, error_code.name);
    const bool is_alias = !explanations.empty() && (is_driver_error_code(error_code) || is_repeated_name);
    if (!is_alias) {
      explanations.push_back({{.heading = format_error_code(error_code)},
                              collect_candidate_causes(find_first_log_pattern(error_code.name), &error_code)});
    } else if (!number || !is_repeated_name) {
      explanations.front().explanation.notes.push_back("also " + format_error_code(error_code));
    }
    matched_names.push_back(error_code.name);
  }
  return explanations;
}

UnfilteredExplanation explain_rule(const RuleInfo& rule) {
  const ErrorCause* cause = find_error_cause(rule.id);
  Finding finding =
      cause != nullptr ? make_cause_finding(*cause) : Finding{.rule = to_string(rule.id), .severity = Severity::note};
  finding.message = rule.description;
  return {{.heading = to_string(rule.id)}, {{cause, std::move(finding)}}};
}

// The part of the line around `match_offset`.
std::string format_log_excerpt(std::string_view log, size_t line_offset, size_t match_offset) {
  constexpr size_t k_max_prefix_size = 100;
  constexpr size_t k_max_excerpt_size = 240;
  const bool is_truncated = match_offset - line_offset > k_max_prefix_size;
  const std::string_view excerpt =
      log.substr(is_truncated ? match_offset - k_max_prefix_size : line_offset, k_max_excerpt_size);
  return format("{}{}", is_truncated ? "..." : "", trim_whitespace(excerpt.substr(0, excerpt.find_first_of("\r\n"))));
}

std::vector<UnfilteredExplanation> explain_log(std::string_view log) {
  constexpr size_t k_note_context_size = 1024;
  std::vector<UnfilteredExplanation> explanations;
  int line_number = 1;
  size_t previous_offset = 0;
  for (const LogMatch& match : scan_log(log)) {
    const std::string_view skipped_text = log.substr(previous_offset, match.offset - previous_offset);
    line_number += static_cast<int>(std::ranges::count(skipped_text, '\n'));
    previous_offset = match.offset;

    const size_t line_offset = find_log_line_start(log, match.offset);
    Explanation explanation{.heading = format_log_excerpt(log, line_offset, match.offset), .line = line_number};
    if (match.error_code != nullptr) {
      explanation.notes.push_back("that is " + format_error_code(*match.error_code));
    }
    if (match.pattern != nullptr) {
      std::string note = format_log_pattern_note(*match.pattern, log.substr(line_offset, k_note_context_size));
      if (!note.empty()) {
        explanation.notes.push_back(std::move(note));
      }
    }
    explanations.push_back({std::move(explanation), collect_candidate_causes(match.pattern, match.error_code)});
  }
  return explanations;
}

std::vector<UnfilteredExplanation> collect_explanations(std::string_view text, RuleTable rules) {
  constexpr size_t k_max_name_size = 80;
  std::vector<UnfilteredExplanation> explanations;
  if (text.size() <= k_max_name_size) {
    const std::string name = to_lowercase(trim_whitespace(text));
    explanations = explain_error_code(name);
    if (const RuleInfo* rule = find_rule_info(rules, name)) {
      explanations.push_back(explain_rule(*rule));
    }
  }
  return explanations.empty() ? explain_log(text) : explanations;
}

void append_confirming_findings(std::vector<Finding>& confirmed, const ErrorCause& cause,
                                const std::vector<Finding>& host_findings) {
  for (const Finding& finding : host_findings) {
    const bool confirms_cause =
        std::ranges::any_of(cause.confirming_rule_ids, [&](RuleId id) { return has_rule_id(finding, id); });
    const bool is_duplicate = std::ranges::any_of(confirmed, [&](const Finding& previous) {
      return previous.message == finding.message && previous.target == finding.target;
    });
    if (confirms_cause && !is_duplicate) {
      confirmed.push_back(finding);
    }
  }
}

void filter_causes_by_host(Explanation& explanation, const std::vector<CandidateCause>& candidates,
                           const std::vector<Finding>& host_findings) {
  std::vector<Finding> confirmed;
  std::vector<Finding> unverifiable;
  for (const auto& [cause, finding] : candidates) {
    if (cause == nullptr || cause->confirming_rule_ids.empty()) {
      unverifiable.push_back(finding);
    } else {
      append_confirming_findings(confirmed, *cause, host_findings);
    }
  }

  if (!confirmed.empty()) {
    explanation.causes = std::move(confirmed);
  } else if (unverifiable.empty()) {
    explanation.notes.emplace_back(
        "none of these is detected on this machine now; check the environment that the program runs in");
  } else if (unverifiable.size() < candidates.size()) {
    explanation.notes.emplace_back("the other causes are ruled out on this machine");
    explanation.causes = std::move(unverifiable);
  }
}

} // namespace

std::vector<Explanation> explain_text(std::string_view text, RuleTable rules,
                                      const std::vector<Finding>* host_findings) {
  if (has_utf16_bom(text)) {
    return explain_text(decode_utf16(text), rules, host_findings);
  }
  std::vector<Explanation> explanations;
  for (auto& [explanation, candidates] : collect_explanations(strip_utf8_bom(text), rules)) {
    for (const CandidateCause& candidate : candidates) {
      explanation.causes.push_back(candidate.finding);
    }
    if (host_findings != nullptr) {
      filter_causes_by_host(explanation, candidates, *host_findings);
    }
    explanations.push_back(std::move(explanation));
  }
  return explanations;
}

std::vector<RuleInfo> list_explain_rules() {
  std::vector<RuleInfo> rules = {
      {RuleId::error_code,
       "The text names a CUDA status that has no known cause in a machine's configuration, or that means success.",
       {Subcommand::explain}}};
  for (const ErrorCause& cause : get_error_causes()) {
    rules.push_back({cause.id, cause.message, {Subcommand::explain}});
  }
  return rules;
}

} // namespace cuvet
