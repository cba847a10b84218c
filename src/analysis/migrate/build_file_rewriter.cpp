#include "analysis/migrate/build_file_rewriter.hpp"

#include "analysis/migrate/findings.hpp"
#include "analysis/migrate/removals.hpp"
#include "cuda/toolkit.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <re2/re2.h>

#include <array>
#include <deque>

namespace cuvet::migration {
namespace {

// A regular expression whose matches are the spans of its first capture group.
class CapturePattern {
public:
  explicit CapturePattern(const std::string& pattern) : m_regex(pattern, RE2::Latin1) {}

  std::vector<ByteSpan> find_all(std::string_view text) const {
    std::vector<ByteSpan> spans;
    std::array<re2::StringPiece, 2> groups;
    size_t offset = 0;
    while (m_regex.Match({text.data(), text.size()}, offset, text.size(), RE2::UNANCHORED, groups.data(), 2)) {
      const auto begin = static_cast<size_t>(groups[1].data() - text.data());
      offset = begin + groups[1].size();
      spans.push_back({begin, offset});
    }
    return spans;
  }

private:
  RE2 m_regex;
};

class BuildFileRewriter {
public:
  BuildFileRewriter(const project::SourceManager& sources, const project::SourceBuffer& source,
                    const BuildFileUsage& usage, Version toolkit)
      : m_sources(sources), m_source(source), m_text(source.get_text()), m_usage(usage), m_toolkit(toolkit) {
    static const CapturePattern k_version_check(
        R"((?i)((?:cuda|nvcc)\w*_ver|nvcc[)}"]* +(?:--version|-V)|version\.cuda|cuda_?(?:major|release)))");
    m_has_version_check = !k_version_check.find_all(m_text).empty();
  }

  void rewrite_used_archs() {
    std::map<ByteSpan, std::vector<TextEdit>> edits_by_item;
    for (const auto& [digits, reference] : m_usage.arch_references) {
      std::vector<TextEdit>& edits = edits_by_item[reference.item_span];
      if (const auto replacement = find_replacement_arch(reference.arch, m_toolkit);
          replacement && can_rewrite(digits)) {
        const bool is_dotted = contains(get_text(digits), ".");
        edits.push_back({digits.begin, digits.end,
                         is_dotted ? format("{}.{}", replacement->get_major(), replacement->number % 10)
                                   : std::to_string(replacement->number)});
      } else if (replacement) {
        report(digits, Severity::warning,
               format("CUDA {} does not support {}, and the CUDA version check in this file may not exclude it",
                      m_toolkit.str(), reference.arch.to_string()),
               "remove the architecture, unless the version check excludes it");
      }
    }
    for (auto item = edits_by_item.begin(); item != edits_by_item.end(); ++item) {
      if (!item->second.empty() && has_later_duplicate(item, edits_by_item.end())) {
        replace({item->first.begin, std::next(item)->first.begin}, "");
        continue;
      }
      for (const TextEdit& edit : item->second) {
        const ByteSpan digits{edit.begin, edit.end};
        if (m_usage.arch_references.at(digits).needs_ptx) {
          replace_with_ptx(digits, item->first, edit.text);
        } else {
          replace(digits, edit.text);
        }
      }
    }
  }

  // Architectures in a branch that was not taken, or in a fragment that only another tool uses.
  void rewrite_unused_archs() {
    static const CapturePattern k_arch_name(R"(\b(?:sm|compute)_(\d+)\b)");
    static const CapturePattern k_arch_option("(-arch|-code|gencode|gpu-arch|gpu-name|CodeGeneration)");
    for (const ByteSpan digits : k_arch_name.find_all(m_text)) {
      const auto replacement = find_replacement_arch(Arch::parse(get_text(digits)).value_or(Arch()), m_toolkit);
      if (replacement && !m_usage.arch_references.contains(digits) && can_rewrite(digits) &&
          !k_arch_option.find_all(get_line_prefix(digits)).empty()) {
        replace(digits, std::to_string(replacement->number));
      }
    }
  }

  void rewrite_toolkit_versions() {
    static const CapturePattern k_versioned_path(R"((?:/(?i:cuda)-|CUDA[\\/]+v|CUDA_PATH_V|[\\/]CUDA )(\d+[._]\d+)\b)");
    std::set<ByteSpan> spans = m_usage.version_spans;
    std::ranges::copy(k_versioned_path.find_all(m_text), std::inserter(spans, spans.end()));
    for (const ByteSpan span : spans) {
      const std::string separator = contains(get_text(span), "_") ? "_" : ".";
      const auto version = Version::parse(replace_all(get_text(span), separator, "."));
      if (version && *version < m_toolkit && can_rewrite(span)) {
        replace(span, format("{}{}{}", m_toolkit.get_major(), separator, m_toolkit.get_minor()));
      }
    }
  }

  // Thrust and CUB require C++17 since CUDA 13.
  void upgrade_cxx_standards() {
    for (const ByteSpan year : m_usage.standard_spans) {
      const std::string_view text = get_text(year);
      if ((text == "03" || text == "11" || text == "14") && can_rewrite(year)) {
        replace(year, "17");
      }
    }
  }

  void rewrite_removed_options(bool builds_cutil) {
    static const std::deque<CapturePattern> k_patterns = [] {
      std::deque<CapturePattern> patterns;
      for (const Removal& removal : get_removed_options()) {
        patterns.emplace_back(format(R"((?:^|[\s=;>"'(,])({})(?:$|[^\w-]|\b))", removal.name));
      }
      return patterns;
    }();
    for (size_t index = 0; index < k_patterns.size(); ++index) {
      const Removal& removal = get_removed_options()[index];
      for (ByteSpan span : k_patterns[index].find_all(m_text)) {
        // The match may include the closing parenthesis of an enclosing call.
        while (std::ranges::count(get_text(span), ')') > std::ranges::count(get_text(span), '(')) {
          --span.end;
        }
        if (m_toolkit < removal.removed_in || !can_rewrite(span) ||
            (builds_cutil && contains(get_text(span), "cutil"))) {
          continue;
        }
        if (removal.action == RemovalAction::manual) {
          report(span, Severity::error, format("{} is removed as of CUDA {}", get_text(span), removal.removed_in.str()),
                 std::string(removal.replacement));
        } else {
          replace(removal.replacement.empty() ? extend_over_separator(span) : span, std::string(removal.replacement));
        }
      }
    }
  }

  BuildFileRewrite finish() && {
    normalize_edits(m_result.edits);
    return std::move(m_result);
  }

private:
  using ItemIterator = std::map<ByteSpan, std::vector<TextEdit>>::const_iterator;

  std::string_view get_text(ByteSpan span) const { return m_text.substr(span.begin, span.end - span.begin); }
  std::string_view get_line_prefix(ByteSpan span) const {
    return get_text({m_text.substr(0, span.begin).rfind('\n') + 1, span.begin});
  }
  project::SourceRange locate(size_t offset) const {
    return m_sources.locate({.position = (m_source.start_position + static_cast<uint32_t>(offset)) & 0x3fffffffU});
  }

  // False in a comment. In a file that checks the toolkit version, also false for a line that no command uses
  // unconditionally, because it may be meant for older toolkits.
  bool can_rewrite(ByteSpan span) const {
    const std::string_view line_prefix = get_line_prefix(span);
    const auto unconditional_offset = m_usage.unconditional_offsets.lower_bound(span.begin - line_prefix.size());
    return !contains(line_prefix, "#") && !contains(line_prefix, "<!--") &&
           (!m_has_version_check || (unconditional_offset != m_usage.unconditional_offsets.end() &&
                                     *unconditional_offset < m_text.find('\n', span.begin)));
  }

  // Extends the span of an option that is being deleted over its separator.
  ByteSpan extend_over_separator(ByteSpan span) const {
    const char previous_char = span.begin > 0 ? m_text[span.begin - 1] : '\n';
    const std::string_view following_text = m_text.substr(span.end);
    const bool is_quoted = (previous_char == '\'' || previous_char == '"') && following_text.starts_with(previous_char);
    if (!is_quoted || !m_source.name.ends_with(".py")) {
      return {previous_char == ' ' ? span.begin - 1 : span.begin, span.end};
    }
    // The whole list element goes, because an empty string would be passed to the compiler as an argument.
    ByteSpan element{span.begin - 1, span.end + 1};
    if (following_text.substr(1).starts_with(", ")) {
      element.end += 2;
    } else if (following_text.substr(1).starts_with(',')) {
      element.end += 1;
    }
    return element;
  }

  std::string apply_item_edits(ItemIterator item) const {
    FilePatch patch{.original_content = std::string(get_text(item->first)), .edits = item->second};
    for (TextEdit& edit : patch.edits) {
      edit.begin -= item->first.begin;
      edit.end -= item->first.begin;
    }
    return patch.apply();
  }

  // Whether a later item of the same list is identical after its edits. Deleting from the start of `item` to the start
  // of the next item keeps the list well-formed, whatever its quotes and separators.
  bool has_later_duplicate(ItemIterator item, ItemIterator end) const {
    for (ItemIterator previous = item, next = std::next(item); next != end && next->first.begin > previous->first.end;
         previous = next++) {
      if (get_text({previous->first.end, next->first.begin}).find_first_not_of(" \t\r\n\\\"',;") !=
          std::string_view::npos) {
        break;
      }
      if (apply_item_edits(next) == apply_item_edits(item)) {
        return true;
      }
    }
    return false;
  }

  // Adds PTX, because SASS for the oldest supported architecture does not run on later GPU generations.
  void replace_with_ptx(ByteSpan digits, ByteSpan item, const std::string& number) {
    const std::string_view preceding_text = m_text.substr(0, digits.begin);
    if (contains(number, ".")) {
      replace(digits, number + (m_text.substr(digits.end).starts_with('+') ? "" : "+PTX"));
    } else if (preceding_text.ends_with(",code=sm_")) {
      replace({digits.begin - 3, digits.end}, format("[sm_{0},compute_{0}]", number));
    } else if (get_text(item).ends_with("-real")) {
      replace({digits.begin, item.end}, number);
    } else if (preceding_text.ends_with("sm_") && contains(get_text(item), "code")) {
      replace(digits, format("{0},compute_{0}", number));
    } else {
      replace(digits, number);
    }
  }

  void replace(ByteSpan span, std::string text) {
    m_result.edits.push_back({locate(span.begin).begin_offset, locate(span.end - 1).end_offset, std::move(text),
                              RuleId::dead_build_setting});
  }

  void report(ByteSpan span, Severity severity, std::string message, std::string fix) {
    m_result.findings.push_back(make_file_finding(RuleId::dead_build_setting, severity, m_source.name,
                                                  locate(span.begin).line, std::move(message), std::move(fix)));
  }

  const project::SourceManager& m_sources;
  const project::SourceBuffer& m_source;
  std::string_view m_text;
  const BuildFileUsage& m_usage;
  Version m_toolkit;
  bool m_has_version_check = false;
  BuildFileRewrite m_result;
};

} // namespace

BuildFileRewrite rewrite_build_file(const project::SourceManager& sources, const project::SourceBuffer& source,
                                    const BuildFileUsage& usage, const BuildRequirements& requirements) {
  BuildFileRewriter rewriter(sources, source, usage, requirements.toolkit_version);
  rewriter.rewrite_used_archs();
  rewriter.rewrite_unused_archs();
  rewriter.rewrite_toolkit_versions();
  rewriter.rewrite_removed_options(requirements.builds_cutil);
  if (requirements.uses_cccl && requirements.toolkit_version >= Version(13)) {
    rewriter.upgrade_cxx_standards();
  }
  return std::move(rewriter).finish();
}

std::optional<Arch> find_replacement_arch(Arch arch, Version toolkit) {
  const ArchInfo* info = find_arch({arch.number});
  if (info == nullptr || !info->last_toolkit || info->is_supported_by(toolkit) || toolkit < info->first_toolkit) {
    return std::nullopt;
  }
  const auto* renamed =
      find_first(get_known_archs(), [&](const ArchInfo& candidate) { return candidate.renamed_from == info->arch; });
  return renamed != nullptr ? renamed->arch : get_nearest_toolkit(toolkit).min_arch;
}

} // namespace cuvet::migration
