#include "analysis/migrate/source_editor.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet::migration {
namespace {

// The first calls of a typical program, which fail if the driver is missing or broken.
const SpellingList k_startup_queries = {"cudaGetDeviceCount",     "cuDeviceGetCount",      "cudaDriverGetVersion",
                                        "cuDriverGetVersion",     "cudaRuntimeGetVersion", "cuDeviceGet",
                                        "cudaGetDeviceProperties"};

// The index of the name that the "=" at `assignment_index` assigns to.
size_t find_assigned_name(const TokenizedSource& source, size_t statement_start, size_t assignment_index) {
  size_t index = assignment_index - 1;
  // In `int (*pointer)(int*) =`, the name precedes the parameter list.
  if (source[index] == ")" && source[source.get_token(index).matching_bracket - 1] == ")" &&
      source[statement_start] != "*") {
    index = source.get_token(index).matching_bracket - 2;
  }
  return source[index] == ")" ? index - 1 : index;
}

// `query`, and the function pointers that are assigned from a lookup such as dlsym(library, "cudaDriverGetVersion").
std::vector<std::string_view> collect_query_aliases(const TokenizedSource& source, std::string_view query) {
  std::vector<std::string_view> names = {query};
  for (const size_t literal_index : source.find_tokens(format("\"{}\"", query))) {
    const size_t lookup_index = source.find_statement_start(literal_index) - 2;
    if (!source.is_one_of(lookup_index, {"dlsym", "GetProcAddress"})) {
      continue;
    }
    const size_t statement_start = source.find_statement_start(lookup_index);
    for (size_t index = statement_start; index < lookup_index; ++index) {
      if (source[index] == "=") {
        append_unique(names, source[find_assigned_name(source, statement_start, index)]);
      }
    }
  }
  return names;
}

// The index of the first read of `variable` after `call`, if only `call` initializes it and no error check precedes the
// read; otherwise 0.
size_t find_first_unchecked_read(const TokenizedSource& source, const FunctionDefinition& function, TokenRange call,
                                 std::string_view variable) {
  bool is_declared = false;
  for (size_t index = function.body.begin; index < call.begin; ++index) {
    if (source[index] == variable) {
      if (is_declared || !source.is_one_of(index + 1, {";", ","}) ||
          source[source.find_statement_start(index)] == "static" ||
          (source.find_declared_type(index) == 0 && source[index - 1] != ",")) {
        return 0;
      }
      is_declared = true;
    }
  }
  for (size_t index = call.end; is_declared && index < function.body.end; ++index) {
    const std::string lowercase_name = source.is_identifier(index) ? to_lowercase(source[index]) : "";
    if (contains(lowercase_name, "err") && lowercase_name != "stderr" && lowercase_name != "cerr") {
      break;
    }
    if (source[index] == variable) {
      return source[index + 1] == "=" || source[index - 1] == "&" ? 0 : index;
    }
  }
  return 0;
}

void check_query_call(SourceEditor& editor, size_t name_index, std::string_view query) {
  const TokenizedSource& source = editor.source;
  const bool is_dereferenced =
      source[name_index - 2] == "(" && source[name_index - 1] == "*" && source[name_index + 1] == ")";
  const size_t open_index = name_index + (is_dereferenced ? 2 : 1);
  const TokenRange call{name_index - (is_dereferenced ? 2 : 0), source.skip_balanced(open_index)};
  const FunctionDefinition* function = source.find_enclosing_function(name_index);
  if (function == nullptr || source[open_index] != "(" || source[open_index + 1] != "&" ||
      !source.is_one_of(open_index + 3, {",", ")"}) || !source.is_one_of(call.begin - 1, {";", "{", "}"}) ||
      source[call.end] != ";") {
    return;
  }
  const size_t read_index = find_first_unchecked_read(source, *function, call, source[open_index + 2]);
  if (read_index != 0 && editor.mark_first_occurrence(function->head_index)) {
    editor.report(name_index, Severity::warning,
                  format("the status of {} is ignored; if it fails, line {} reads {} uninitialised", query,
                         source.get_line_number(read_index), source[read_index]),
                  "check the status before using the result");
  }
}

void check_query_outputs(SourceEditor& editor) {
  for (const std::string_view query : k_startup_queries) {
    for (const std::string_view name : collect_query_aliases(editor.source, query)) {
      for (const size_t index : editor.source.find_tokens(name)) {
        check_query_call(editor, index, query);
      }
    }
  }
}

} // namespace

MigrationRule make_unchecked_output_rule() {
  return {RuleId::unchecked_output,
          "The program ignores the status of a query such as `cudaGetDeviceCount`, and then reads a variable that "
          "only that call would have set. Without a working driver it continues with an uninitialised value.",
          check_query_outputs};
}

} // namespace cuvet::migration
