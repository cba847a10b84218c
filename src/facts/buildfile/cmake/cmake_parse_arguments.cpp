#include "facts/buildfile/cmake/cmake.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

// The keyword lists of cmake_parse_arguments().
struct CmakeKeywords {
  TrackedStrings options;
  TrackedStrings single_value;
  TrackedStrings multi_value;
};

// Maps each keyword, and UNPARSED_ARGUMENTS, to its values in `words`.
std::map<std::string, TrackedStrings> group_by_keyword(const CmakeKeywords& keywords, const TrackedStrings& words) {
  enum class KeywordKind : uint8_t { option, single_value, multi_value };
  const std::string unparsed_key = "UNPARSED_ARGUMENTS";
  std::map<std::string, KeywordKind> kinds;
  std::map<std::string, TrackedStrings> values = {{unparsed_key, {}}};
  const auto declare_keywords = [&](const TrackedStrings& names, KeywordKind kind,
                                    const TrackedStrings& initial_value) {
    for (const TrackedString& name : names) {
      kinds[name.str()] = kind;
      values[name.str()] = initial_value;
    }
  };
  declare_keywords(keywords.options, KeywordKind::option, {"FALSE"});
  declare_keywords(keywords.single_value, KeywordKind::single_value, {});
  declare_keywords(keywords.multi_value, KeywordKind::multi_value, {});

  std::string key = unparsed_key;
  bool accepts_multiple_values = true;
  for (const TrackedString& word : words) {
    const auto keyword = kinds.find(word.str());
    if (keyword == kinds.end()) {
      values[key].push_back(word);
      if (!accepts_multiple_values) {
        key = unparsed_key;
      }
    } else if (keyword->second == KeywordKind::option) {
      values[word.str()] = {"TRUE"};
      key = unparsed_key;
    } else {
      key = word.str();
      accepts_multiple_values = keyword->second == KeywordKind::multi_value;
    }
  }
  return values;
}

} // namespace

// cmake_parse_arguments(PREFIX OPTIONS ONE_VALUE MANY_VALUES ARGUMENT...), or with PARSE_ARGV N first.
void CmakeInterpreter::run_parse_arguments_command(const TrackedStrings& arguments) {
  const bool uses_argv = arguments[0].str() == "PARSE_ARGV";
  const size_t prefix_index = uses_argv ? 2 : 0;
  if (arguments.size() < prefix_index + 4) {
    return;
  }
  const CmakeKeywords keywords{arguments[prefix_index + 1].split_fields(";"),
                               arguments[prefix_index + 2].split_fields(";"),
                               arguments[prefix_index + 3].split_fields(";")};
  TrackedStrings words;
  if (uses_argv) {
    words = get_variable("ARGV").split_fields(";");
    const size_t skipped_count = std::min<size_t>(words.size(), parse_number(arguments[1].str()).value_or(0));
    words.erase(words.begin(), words.begin() + static_cast<ptrdiff_t>(skipped_count));
  } else {
    words = join_tracked({arguments.begin() + 4, arguments.end()}, ";").split_fields(";");
  }
  for (const auto& [name, items] : group_by_keyword(keywords, words)) {
    m_scopes.back()[arguments[prefix_index].str() + "_" + name] =
        items.empty() ? std::nullopt : std::optional(join_tracked(items, ";"));
  }
}

} // namespace cuvet::project
