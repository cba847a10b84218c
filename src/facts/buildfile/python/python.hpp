#pragma once

// Evaluates the strings, lists and dictionaries of a setup.py to find its extensions. Nothing is imported or executed.

#include "facts/buildfile/python/python_syntax.hpp"

namespace cuvet::project {

/// The torch.utils.cpp_extension function that defines a CUDA extension.
constexpr std::string_view k_cuda_extension_function = "CUDAExtension";

struct PythonValue {
  enum class Kind : uint8_t { unknown, none, boolean, number, version, string, list, dictionary, function };

  Kind kind = Kind::unknown;
  /// For an unknown value, the dotted name that refers to it, such as "os.environ".
  TrackedString text;
  /// Shared between copies, as in Python. A dictionary stores keys and values alternately.
  std::shared_ptr<std::vector<PythonValue>> items;
  const PythonNode* function = nullptr;

  static PythonValue make(TrackedString string) { return {Kind::string, std::move(string)}; }
  static PythonValue make(Tristate result);
  static PythonValue make(std::vector<PythonValue> items, Kind kind = Kind::list);

  /// The result of str().
  TrackedString to_string() const;
  Tristate is_truthy() const;
  bool is_import() const { return kind == Kind::unknown && !text.empty() && !text.has_unknown(); }
  /// The elements that a for loop iterates over.
  std::vector<PythonValue> get_elements() const;
  /// Returns null if `key` is absent.
  PythonValue* find_entry(std::string_view key) const;
  PythonValue make_conditional(bool should_mark = true, int depth = 0) const;
};

struct PythonCall {
  std::string name;
  SourceOffset origin;
  /// The object of a method call.
  PythonValue self;
  std::vector<PythonValue> arguments;
  std::map<std::string, PythonValue> keywords;

  PythonValue get_argument(size_t index) const {
    return index < arguments.size() ? arguments[index] : PythonValue{PythonValue::Kind::none};
  }
};

PythonValue apply_python_operator(const std::string& name, const PythonValue& left, const PythonValue& right);
/// Calls a built-in function, or a method of a string, list or dictionary. Returns nullopt if the call is not
/// supported.
std::optional<PythonValue> call_python_builtin(const PythonCall& call, bool is_conditional);
/// The value of a variable after a conditional assignment.
PythonValue merge_conditional_assignment(const PythonValue& before, const PythonValue& assigned);

/// Adds the compile commands of a `call` that defines an extension or runs nvcc.
void add_python_commands(ReaderContext& context, const PythonCall& call, CompileCommand command,
                         const VariableMap& exported);

} // namespace cuvet::project
