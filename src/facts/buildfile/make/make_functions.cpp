// The built-in functions of GNU make.

#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/make/make.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

template <typename Transform>
TrackedString transform_words(const TrackedString& list, Transform transform) {
  TrackedStrings results;
  for (const TrackedString& word : list.split_fields()) {
    if (TrackedString result = transform(word); !result.empty()) {
      results.push_back(std::move(result));
    }
  }
  return join_tracked(results, " ");
}

// Evaluates dir, notdir, suffix or basename for one word.
TrackedString extract_name_part(const std::string& function, const TrackedString& word) {
  const size_t name_offset = word.str().rfind('/') + 1;
  const size_t dot_offset = word.str().rfind('.');
  const size_t suffix_offset = dot_offset != k_npos && dot_offset >= name_offset ? dot_offset : word.size();
  if (function == "dir") {
    if (word.has_unknown()) {
      return word + "/";
    }
    return name_offset == 0 ? "./" : word.slice(0, name_offset);
  }
  if (function == "suffix") {
    return word.str().ends_with(k_unknown_marker) ? word : word.slice(suffix_offset);
  }
  return function == "notdir" ? word.slice(name_offset) : word.slice(0, suffix_offset);
}

// Evaluates the functions whose result would be wrong, not just incomplete, if an argument were unknown.
TrackedString select_words(const std::string& name, const TrackedStrings& arguments, SourceOffset origin) {
  TrackedStrings words = arguments.back().split_fields();
  const auto parse_index = [&](size_t index) {
    return parse_number(trim_whitespace(arguments[index].str())).value_or(0);
  };
  if (name == "findstring") {
    return contains(arguments[1].str(), arguments[0].str()) ? arguments[0] : TrackedString();
  }
  if (name == "words") {
    return {std::to_string(words.size()), origin};
  }
  size_t first = 1;
  if (name == "lastword") {
    first = words.size();
  } else if (name != "firstword") {
    first = parse_index(0);
  }
  const size_t last = std::min<size_t>(name == "wordlist" ? parse_index(1) : first, words.size());
  return first == 0 || first > last ? TrackedString() : join_tracked({&words[first - 1], words.data() + last}, " ");
}

TrackedString filter_words(const TrackedStrings& arguments, bool keeps_matches, SourceOffset origin) {
  const TrackedStrings patterns = arguments[0].split_fields();
  if (arguments[0].has_unknown()) {
    return keeps_matches ? TrackedString::make_unknown(origin) : arguments[1].make_conditional();
  }
  return transform_words(arguments[1], [&](const TrackedString& word) {
    const TrackedString* match = find_first(
        patterns, [&](const TrackedString& pattern) { return match_pattern_stem(pattern.str(), word).has_value(); });
    if (word.has_unknown() || (match != nullptr && match->is_conditional())) {
      return word.make_conditional();
    }
    return (match != nullptr) == keeps_matches ? word : TrackedString();
  });
}

TrackedString sort_words(const TrackedString& text) {
  TrackedStrings list = text.split_fields();
  std::ranges::stable_sort(list, {}, &TrackedString::str);
  list.erase(std::ranges::unique(list, {}, &TrackedString::str).begin(), list.end());
  return join_tracked(list, " ");
}

TrackedString evaluate_path_function(const Makefile& makefile, const std::string& function, const TrackedString& word) {
  const FileSystem& files = makefile.context.files;
  const std::string path = make_absolute_path(files, resolve_path_from(makefile.directory, word.str()));
  if (word.has_unknown()) {
    return word;
  }
  std::string result;
  if (function == "wildcard") {
    result = join_strings(files.expand_glob(word.str(), makefile.directory), " ");
  } else if (function == "abspath") {
    result = path;
  } else if (files.exists(path)) {
    result = files.resolve_real_path(path).value_or("");
  }
  return result == word.str() ? word : TrackedString(result, word.get_origin()).make_conditional(word.is_conditional());
}

Tristate is_nonblank(const TrackedString& text) {
  const TrackedStrings list = text.split_fields();
  return std::ranges::any_of(list, &TrackedString::is_certain) ? Tristate::yes : make_tristate(false, list.empty());
}

TrackedString call_text_function(const std::string& name, const TrackedStrings& arguments, SourceOffset origin) {
  const TrackedString& first = arguments[0];
  if (name == "subst") {
    return arguments[2].replace_all(first.str(), arguments[1]);
  }
  if (name == "patsubst") {
    return substitute_pattern(first.strip_whitespace(), arguments[1].strip_whitespace(), arguments[2]);
  }
  if (name == "strip") {
    return join_tracked(first.split_fields(), " ");
  }
  if (name == "sort") {
    return sort_words(first);
  }
  if (name == "filter" || name == "filter-out") {
    return filter_words(arguments, /*keeps_matches=*/name == "filter", origin);
  }
  if (name == "addprefix") {
    return transform_words(arguments[1], [&](const TrackedString& word) { return first + word; });
  }
  if (name == "addsuffix") {
    return transform_words(arguments[1], [&](const TrackedString& word) { return word + first; });
  }
  if (is_one_of(name, {"dir", "notdir", "suffix", "basename"})) {
    return transform_words(first, [&](const TrackedString& word) { return extract_name_part(name, word); });
  }
  const TrackedString argument_text = join_tracked(arguments, "");
  if (!is_one_of(name, {"findstring", "words", "word", "wordlist", "firstword", "lastword"}) ||
      argument_text.has_unknown()) {
    return TrackedString::make_unknown(origin);
  }
  const TrackedString selection = select_words(name, arguments, origin);
  if (argument_text.is_conditional() && selection.empty()) {
    return TrackedString::make_unknown(origin);
  }
  return selection.make_conditional(argument_text.is_conditional());
}

} // namespace

TrackedString substitute_pattern(const TrackedString& pattern, const TrackedString& replacement,
                                 const TrackedString& list) {
  return transform_words(list, [&](const TrackedString& word) {
    const auto stem = match_pattern_stem(pattern.str(), word);
    return stem ? replacement.replace_all("%", *stem).make_conditional(word.is_conditional()) : word;
  });
}

TrackedString Makefile::call_conditional_function(const std::string& name, const TrackedStrings& arguments) {
  if (name == "if") {
    const Tristate condition = is_nonblank(expand(arguments[0]));
    if (condition == Tristate::unknown) {
      return expand(arguments[1].make_conditional()) + " " + expand(arguments[2].make_conditional());
    }
    return expand(condition == Tristate::yes ? arguments[1] : arguments[2]);
  }
  TrackedString value;
  for (const TrackedString& argument : arguments) {
    value = expand(argument).strip_whitespace();
    if (is_nonblank(value) != make_tristate(name == "and")) {
      break;
    }
  }
  return value;
}

TrackedString Makefile::call_variable(const TrackedStrings& arguments) {
  // $(0) to $(9) are always bound, so that they shadow the arguments of an enclosing $(call).
  constexpr size_t k_min_binding_count = 10;
  VariableMap bindings;
  for (size_t i = 0; i < std::max(arguments.size(), k_min_binding_count); ++i) {
    bindings[std::to_string(i)] = i < arguments.size() ? arguments[i] : TrackedString();
  }
  TrackedString result;
  run_with_variables(bindings, [&] { result = expand_variable(arguments[0].strip_whitespace().str()); });
  return result;
}

TrackedString Makefile::call_function(const std::string& name, const TrackedStrings& arguments, SourceOffset origin) {
  if (name == "if" || name == "and" || name == "or") {
    return call_conditional_function(name, arguments);
  }
  if (name == "foreach") {
    const std::string variable = expand(arguments[0]).strip_whitespace().str();
    return transform_words(expand(arguments[1]), [&](const TrackedString& word) {
      TrackedString result;
      run_with_variables({{variable, word}},
                         [&] { result = expand(arguments[2].make_conditional(word.is_conditional())); });
      return result;
    });
  }
  TrackedStrings expanded_arguments;
  for (const TrackedString& argument : arguments) {
    expanded_arguments.push_back(expand(argument));
  }
  return call_eager_function(name, expanded_arguments, origin);
}

// Calls a function whose `arguments` are all expanded before the call.
TrackedString Makefile::call_eager_function(const std::string& name, const TrackedStrings& arguments,
                                            SourceOffset origin) {
  if (name == "call") {
    return call_variable(arguments);
  }
  if (name == "eval") {
    parse(arguments[0]);
    return {};
  }
  if (name == "shell") {
    return simulate_shell_output(context, arguments[0], directory);
  }
  if (is_one_of(name, {"wildcard", "realpath", "abspath"})) {
    return transform_words(arguments[0],
                           [&](const TrackedString& word) { return evaluate_path_function(*this, name, word); });
  }
  if (name == "value" || name == "origin") {
    const MakeVariable* variable = find_variable(arguments[0].str());
    if (variable == nullptr) {
      return name == "value" ? "" : "undefined";
    }
    return name == "value" ? variable->value : TrackedString(variable->origin);
  }
  if (is_one_of(name, {"error", "warning", "info"})) {
    return {};
  }
  return call_text_function(name, arguments, origin);
}

} // namespace cuvet::project
