#pragma once

#include "facts/buildfile/python/python.hpp"

#include <deque>
#include <set>

namespace cuvet::project {

class SetupPyInterpreter {
public:
  SetupPyInterpreter(ReaderContext& context, const std::string& path);
  ~SetupPyInterpreter();

  void run_module(const PythonNode& module);

private:
  using Kind = PythonNode::Kind;
  using SymbolTable = std::map<std::string, PythonValue>;
  static constexpr size_t k_max_method_count = 256;

  struct Frame {
    SymbolTable names;
    const PythonNode* function = nullptr;
    std::optional<PythonValue> return_value;
    /// Inside a condition of this function that could not be evaluated.
    bool is_conditional = false;
  };

  // In python_expressions.cpp.
  PythonValue lookup_name(const TrackedString& name) const;
  static bool is_environment(const PythonValue& value);
  PythonValue get_environment_variable(const PythonValue& name, const PythonValue& default_value);
  PythonValue call_function(const PythonNode& function, const PythonCall& call);
  /// Simulates a `call` that queries the environment, the file system, the platform or the GPU.
  std::optional<PythonValue> simulate_system_query(const PythonCall& call);
  PythonValue evaluate_call(const PythonNode& node);
  PythonValue evaluate_operation(const PythonNode& node);
  PythonValue evaluate_subscript(const PythonNode& node);
  void for_each_element(const PythonNode& variable, const PythonNode& list, const std::function<bool()>& body);
  PythonValue evaluate_collection(const PythonNode& node);
  PythonValue evaluate_expression(const PythonNode& node);
  PythonValue evaluate_node(const PythonNode& node);

  // In python_statements.cpp.
  void assign(const PythonNode& target, const PythonValue& value, bool is_conditional);
  void run_assignment(const PythonNode& node);
  /// Like run_block and run_statement, returns the jump statement that certainly ended it, or null.
  const PythonNode* run_branch(const PythonNode& node);
  const PythonNode* run_block(const PythonNode& node);
  const PythonNode* run_loop(const PythonNode& node);
  const PythonNode* run_statement(const PythonNode& node);

  ReaderContext& m_context;
  std::string m_directory;
  /// The built-in and imported names whose values are known.
  SymbolTable m_predefined_names;
  std::deque<Frame> m_frames = std::deque<Frame>(1);
  std::vector<const PythonNode*> m_methods;
  std::set<std::shared_ptr<std::vector<PythonValue>>> m_allocated_lists;
  VariableMap m_exported_variables;
  bool m_is_conditional = false;
  bool m_may_have_jumped = false;
};

} // namespace cuvet::project
