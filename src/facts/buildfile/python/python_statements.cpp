#include "facts/buildfile/python/python_interpreter.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"

#include <span>

namespace cuvet::project {

SetupPyInterpreter::SetupPyInterpreter(ReaderContext& context, const std::string& path)
    : m_context(context), m_directory(get_parent_directory(path)) {
  const auto cuda_version = context.options.find_torch().value_or(TorchInstallation()).cuda_version;
  m_predefined_names = {{"None", {PythonValue::Kind::none}},
                        {"True", PythonValue::make(Tristate::yes)},
                        {"False", PythonValue::make(Tristate::no)},
                        {"__name__", PythonValue::make(TrackedString("__main__"))},
                        {"__file__", PythonValue::make(TrackedString(make_absolute_path(context.files, path)))},
                        {"sys.platform", PythonValue::make(TrackedString("linux"))},
                        {"os.name", PythonValue::make(TrackedString("posix"))},
                        {"IS_WINDOWS", PythonValue::make(Tristate::no)}};
  if (cuda_version) {
    m_predefined_names["torch.version.cuda"] = PythonValue::make(TrackedString(cuda_version->str()));
    m_predefined_names["torch.version.hip"] = m_predefined_names["ROCM_HOME"] = m_predefined_names["None"];
    m_predefined_names["IS_HIP_EXTENSION"] = m_predefined_names["False"];
  }
  const TrackedString* cuda_home = context.find_environment_variable("CUDA_HOME");
  if (const std::string directory = context.find_toolkit("").directory; cuda_home != nullptr || !directory.empty()) {
    m_predefined_names["CUDA_HOME"] = PythonValue::make(cuda_home != nullptr ? *cuda_home : TrackedString(directory));
  }
}

// A list may contain itself or nest to any depth, so all lists are cleared before any is freed.
SetupPyInterpreter::~SetupPyInterpreter() {
  for (const auto& list : m_allocated_lists) {
    list->clear();
  }
}

void SetupPyInterpreter::run_module(const PythonNode& module) {
  run_statement(module);
  // setuptools calls the methods of a build_ext.
  for (size_t i = 0; i < m_methods.size() && i < k_max_method_count; ++i) {
    call_function(*m_methods[i], {});
  }
}

void SetupPyInterpreter::assign(const PythonNode& target, const PythonValue& value, bool is_conditional) {
  if (target.kind == Kind::name) {
    PythonValue& variable = m_frames.back().names[target.text.str()];
    variable = is_conditional ? merge_conditional_assignment(variable, value) : value;
  } else if (target.kind == Kind::list) {
    const auto items = value.get_elements();
    for (size_t i = 0; i < target.children.size(); ++i) {
      assign(target.children[i],
             items.size() == target.children.size() ? items[i]
                                                    : PythonValue{PythonValue::Kind::unknown, value.to_string()},
             is_conditional);
    }
  } else if (target.kind == Kind::subscript) {
    const PythonValue object = evaluate_expression(target.children[0]);
    const PythonValue key = evaluate_expression(target.children.back());
    if (is_environment(object)) {
      TrackedString text = value.to_string();
      if (m_is_conditional) {
        const TrackedString* old_text = m_context.find_environment_variable(key.text.str(), m_exported_variables);
        text = merge_conditional_assignment(old_text != nullptr ? *old_text : TrackedString(), text, ";");
      }
      m_exported_variables[key.text.str()] = std::move(text);
    } else if (PythonValue* entry = object.find_entry(key.text.str())) {
      *entry = m_is_conditional ? merge_conditional_assignment(*entry, value) : value;
    } else if (object.kind == PythonValue::Kind::dictionary) {
      append_all(*object.items, {key, value.make_conditional(m_is_conditional)});
    }
  }
}

void SetupPyInterpreter::run_assignment(const PythonNode& node) {
  PythonValue value = evaluate_expression(node.children.back());
  if (node.text.str() == "+=") {
    const PythonValue old_value = evaluate_expression(node.children[0]);
    if (old_value.items) {
      call_python_builtin({"extend", {}, old_value, {value}}, m_is_conditional);
      return;
    }
    value = apply_python_operator("+", old_value, value);
  }
  for (size_t i = 0; i + 1 < node.children.size(); ++i) {
    assign(node.children[i], value, m_frames.back().is_conditional);
  }
}

const PythonNode* SetupPyInterpreter::run_branch(const PythonNode& node) {
  const Tristate condition = evaluate_expression(node.children[0]).is_truthy();
  if (condition == Tristate::yes) {
    return run_statement(node.children[1]);
  }
  if (condition == Tristate::no) {
    return node.children.size() > 2 ? run_statement(node.children[2]) : nullptr;
  }
  const ScopedValue conditional_scope(m_is_conditional, true);
  const ScopedValue frame_conditional_scope(m_frames.back().is_conditional, true);
  for (const PythonNode& block : std::span(node.children).subspan(1)) {
    const PythonNode* jump = run_statement(block);
    m_may_have_jumped = m_may_have_jumped || (jump != nullptr && jump->text.str() != "raise");
  }
  return nullptr;
}

const PythonNode* SetupPyInterpreter::run_block(const PythonNode& node) {
  const ScopedValue conditional_scope(m_is_conditional, m_is_conditional);
  const ScopedValue frame_conditional_scope(m_frames.back().is_conditional, m_frames.back().is_conditional);
  const ScopedValue jump_scope(m_may_have_jumped, false);
  for (const PythonNode& statement : node.children) {
    if (const PythonNode* jump = run_statement(statement)) {
      return jump;
    }
    m_is_conditional = m_is_conditional || m_may_have_jumped;
    m_frames.back().is_conditional = m_frames.back().is_conditional || m_may_have_jumped;
  }
  return nullptr;
}

const PythonNode* SetupPyInterpreter::run_loop(const PythonNode& node) {
  const PythonNode* jump = nullptr;
  for_each_element(node.children[0], node.children[1], [&] {
    jump = run_statement(node.children[2]);
    return jump == nullptr || jump->text.str() == "continue";
  });
  const std::optional<PythonValue>& return_value = m_frames.back().return_value;
  const bool has_returned =
      jump != nullptr && jump->text.str() == "return" && return_value && !return_value->text.is_conditional();
  return has_returned ? jump : nullptr;
}

const PythonNode* SetupPyInterpreter::run_statement(const PythonNode& node) {
  const auto nesting_guard = m_context.enter_nested_scope(node.text.get_origin());
  switch (node.kind) {
  case Kind::block: return run_block(node);
  case Kind::branch: return run_branch(node);
  case Kind::assignment: run_assignment(node); break;
  case Kind::function:
    m_frames.back().names[node.text.str()] = {PythonValue::Kind::function, {}, nullptr, &node};
    break;
  case Kind::class_definition:
    for (const PythonNode& member : node.children[0].children) {
      if (member.kind == Kind::function) {
        m_methods.push_back(&member);
      }
    }
    break;
  case Kind::loop: return run_loop(node);
  case Kind::jump:
    if (node.text.str() == "return") {
      const PythonValue value = evaluate_expression(node.children[0]);
      std::optional<PythonValue>& result = m_frames.back().return_value;
      result = result ? merge_conditional_assignment(*result, value)
                      : value.make_conditional(m_frames.back().is_conditional);
    }
    // A module-level raise is ignored, because the code after it still describes the intended build.
    return node.text.str() == "raise" && m_frames.size() == 1 ? nullptr : &node;
  default: evaluate_expression(node);
  }
  return nullptr;
}

void read_setup_py(ReaderContext& context, const std::string& path) {
  SetupPyInterpreter(context, path).run_module(parse_python(context, context.load_text(path)));
}

} // namespace cuvet::project
