#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/msbuild/msbuild.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/fs/windows_path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

#include <set>

namespace cuvet::project {
namespace {

using XmlCache = std::map<std::string, XmlElement>;

const XmlElement& load_cached_xml(ReaderContext& context, XmlCache& xml_cache, const std::string& path) {
  if (!xml_cache.contains(path)) {
    xml_cache[path] = parse_xml(context, context.load_source(path));
  }
  return xml_cache[path];
}

class MsbuildEvaluator {
public:
  MsbuildEvaluator(ReaderContext& context, XmlCache& xml_cache, VariableMap global_properties)
      : m_context(context), m_xml_cache(xml_cache), m_global_properties(std::move(global_properties)) {}

  MsbuildConfiguration evaluate(const std::string& path, const std::string& solution_path) && {
    const auto get_absolute_directory = [&](const std::string& file) {
      return TrackedString(make_absolute_path(m_context.files, get_parent_directory(file)) + "/");
    };
    const std::string_view name = get_file_name(path);
    m_result.directory = get_parent_directory(path);
    VariableMap& properties = m_result.properties.values = m_global_properties;
    properties.insert(
        {{"projectdir", get_absolute_directory(path)},
         {"msbuildprojectdirectory", get_absolute_directory(path)},
         {"solutiondir", get_absolute_directory(solution_path.empty() ? path : solution_path)},
         {"os", "Windows_NT"},
         {"projectname", name.substr(0, name.rfind('.'))},
         {"platformname", m_global_properties["platform"]},
         {"configurationname", m_global_properties["configuration"]},
         {"platformarchitecture", to_lowercase(m_global_properties["platform"].str()) == "win32" ? "32" : "64"}});
    find_visual_studio();
    import_from_ancestor("Directory.Build.props");
    import_file(path);
    import_from_ancestor("Directory.Build.targets");
    for (const auto& [group, is_conditional, directory] : m_definition_groups) {
      m_result.properties.values["msbuildthisfiledirectory"] = directory;
      for_each_active_child(*group, is_conditional, [&](const XmlElement& type, bool is_child_conditional) {
        set_metadata(type, m_result.item_definitions[to_lowercase(type.name)], is_child_conditional);
      });
    }
    for (const auto& [group, is_conditional, directory] : m_item_groups) {
      m_result.properties.values["msbuildthisfiledirectory"] = directory;
      for_each_active_child(*group, is_conditional, [&](const XmlElement& item, bool is_child_conditional) {
        add_items(item, is_child_conditional);
      });
    }
    return std::move(m_result);
  }

private:
  struct DeferredGroup {
    const XmlElement* group;
    bool is_conditional;
    TrackedString directory;
  };

  TrackedString expand(const TrackedString& text, const MsbuildValues* item = nullptr) {
    return expand_msbuild(m_context, text, m_result, item);
  }
  Tristate evaluate_condition(const XmlElement& element, const MsbuildValues* item = nullptr) {
    return evaluate_msbuild_condition(m_context, element.get_attribute("Condition"), m_result, item);
  }

  // Sets VCTargetsPath if exactly one edition is installed. With several, it is unknown which one opens the project.
  void find_visual_studio() {
    const std::string drive = resolve_windows_path(m_context.files, "", "C:");
    if (drive.empty() || !expand("$(VCTargetsPath)").has_unknown()) {
      return;
    }
    const auto paths = m_context.files.expand_glob(
        escape_glob(drive) +
        "/Program Files*/Microsoft Visual Studio/*/*/MSBuild/Microsoft/VC/v1*/BuildCustomizations");
    const auto get_edition = [](const std::string& path) { return path.substr(0, path.find("/MSBuild/")); };
    if (!paths.empty() && get_edition(paths.front()) == get_edition(paths.back())) {
      m_result.properties.values.emplace("vctargetspath", get_parent_directory(paths.back()));
    }
  }

  void for_each_active_child(const XmlElement& group, bool is_conditional,
                             const std::function<void(const XmlElement&, bool)>& body,
                             const MsbuildValues* item = nullptr) {
    const Tristate group_condition = evaluate_condition(group, item);
    if (group_condition == Tristate::no) {
      return;
    }
    for (const XmlElement& child : group.children) {
      const Tristate condition = combine_and(group_condition, evaluate_condition(child, item));
      if (condition != Tristate::no) {
        body(child, is_conditional || condition == Tristate::unknown);
      }
    }
  }

  static void store_value(VariableMap& values, const std::string& name, const TrackedString& value,
                          bool is_conditional) {
    TrackedString& stored_value = values[to_lowercase(name)];
    stored_value = is_conditional ? merge_conditional_assignment(stored_value, value, ";") : value;
  }

  void set_metadata(const XmlElement& element, MsbuildValues& metadata, bool is_conditional) {
    for (const auto& [name, value] : element.attributes) {
      if (!is_one_of(name, {"Include", "Update", "Remove", "Condition"})) {
        store_value(metadata.values, name, expand(value, &metadata), is_conditional);
      }
    }
    for_each_active_child(
        element, is_conditional,
        [&](const XmlElement& child, bool is_child_conditional) {
          store_value(metadata.values, child.name, expand(child.text, &metadata), is_child_conditional);
        },
        &metadata);
  }

  void add_items(const XmlElement& element, bool is_conditional) {
    const std::string type = to_lowercase(element.name);
    if (type != "cudacompile" && type != "clcompile") {
      return;
    }
    for (const TrackedString& name : expand(element.get_attribute("Include")).split_fields(";")) {
      m_result.items.push_back({type, name, m_result.item_definitions[type], is_conditional});
      set_metadata(element, m_result.items.back().metadata, /*is_conditional=*/false);
    }
    if (element.attributes.contains("Include")) {
      return;
    }
    const auto is_named = [&](const MsbuildItem& item, const char* attribute) {
      return item.type == type &&
             contains_value(split_nonempty(to_lowercase(expand(element.get_attribute(attribute)).str()), ";"),
                            to_lowercase(item.name.str()));
    };
    for (MsbuildItem& item : m_result.items) {
      if (is_named(item, "Update")) {
        set_metadata(element, item.metadata, is_conditional);
      } else if (is_named(item, "Remove")) {
        store_value(item.metadata.values, "ExcludedFromBuild", "true", is_conditional);
      }
    }
  }

  void import_from_ancestor(const char* name) {
    for (std::string directory = make_absolute_path(m_context.files, m_result.directory); directory != "/";
         directory = get_parent_directory(directory)) {
      if (const std::string path = resolve_path_from(directory, name); m_context.files.exists(path)) {
        import_file(path);
        return;
      }
    }
  }

  void import_file(const std::string& path, bool is_conditional = false) {
    if (m_imported_paths.insert(make_absolute_path(m_context.files, path)).second) {
      const ScopedValue directory_scope(
          m_result.properties.values["msbuildthisfiledirectory"],
          TrackedString(make_absolute_path(m_context.files, get_parent_directory(path)) + "/"));
      const ScopedValue path_scope(m_current_path, path);
      process_children(load_cached_xml(m_context, m_xml_cache, path), is_conditional);
    }
  }

  void process_import(const XmlElement& element, bool is_conditional) {
    const TrackedString unexpanded_name = element.get_attribute("Project");
    const TrackedString name = expand(unexpanded_name).make_conditional(is_conditional);
    if (const TrackedString version = extract_import_toolkit_version(name); !version.empty()) {
      m_result.toolkit_imports.push_back(name);
      define_toolkit_properties(version);
      return;
    }
    const std::string path = resolve_windows_path(m_context.files, get_parent_directory(m_current_path), name.str());
    const bool is_microsoft_import = to_lowercase(unexpanded_name.str()).starts_with("$(vctargetspath") ||
                                     to_lowercase(unexpanded_name.str()).starts_with("$(msbuildextensionspath") ||
                                     contains(to_lowercase(unexpanded_name.str()), "microsoft.cpp");
    if (is_microsoft_import) {
      return;
    }
    std::vector<std::string> paths;
    if (contains(path, "*")) {
      // MSBuild has no character classes, so a bracket is always part of a name.
      paths = m_context.files.expand_glob(replace_all(path, "[", escape_glob("[")));
    } else if (!path.empty() && m_context.files.exists(path)) {
      paths.push_back(path);
    }
    for (const std::string& imported_path : paths) {
      import_file(imported_path, is_conditional);
    }
    if (paths.empty() && !is_conditional && !contains(name.str(), "*")) {
      m_context.add_diagnostic(element.origin, format("the imported file {} does not exist", unexpanded_name.str()));
    }
  }

  // Defines the properties that NVIDIA's "CUDA X.Y.props" would define.
  void define_toolkit_properties(const TrackedString& version) {
    VariableMap& properties = m_result.properties.values;
    if (!properties["cudatoolkitdir"].empty()) {
      return;
    }
    const TrackedString custom_directory = m_result.properties["cudatoolkitcustomdir"];
    const TrackedString directory =
        custom_directory.empty()
            ? expand(TrackedString("$(CUDA_PATH_V", version.get_origin()) + version.replace_all(".", "_") + ")")
            : custom_directory;
    const TrackedString default_directory =
        TrackedString(R"(C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v)", version.get_origin()) + version;
    const TrackedString toolkit_directory =
        custom_directory.empty() && directory.has_unknown() ? default_directory : directory;
    properties["cudatoolkitdir"] = toolkit_directory;
    properties["cudatoolkitincludedir"] = toolkit_directory + "\\include";
    properties["cudatoolkitlibdir"] = toolkit_directory + "\\lib\\" + m_global_properties["platform"];
    properties["cudatoolkitversion"] = version;
    m_result.item_definitions["clcompile"].values.emplace("additionalincludedirectories",
                                                          properties["cudatoolkitincludedir"]);
  }

  void process_choose(const XmlElement& choice, bool is_conditional) {
    Tristate is_earlier_taken = Tristate::no;
    for (const XmlElement& branch : choice.children) {
      const Tristate is_taken = combine_and(negate_tristate(is_earlier_taken), evaluate_condition(branch));
      is_earlier_taken = combine_or(is_earlier_taken, evaluate_condition(branch));
      if (is_taken != Tristate::no) {
        process_children(branch, is_conditional || is_taken == Tristate::unknown);
      }
    }
  }

  void process_children(const XmlElement& parent, bool is_conditional) {
    const auto nesting_guard = m_context.enter_nested_scope(parent.origin);
    for (const XmlElement& element : parent.children) {
      const Tristate is_taken = element.name.starts_with("Import") ? evaluate_condition(element) : Tristate::yes;
      if (element.name == "PropertyGroup") {
        for_each_active_child(element, is_conditional, [&](const XmlElement& property, bool is_child_conditional) {
          if (!m_global_properties.contains(to_lowercase(property.name))) {
            store_value(m_result.properties.values, property.name, expand(property.text), is_child_conditional);
          }
        });
      } else if (element.name == "ItemDefinitionGroup" || element.name == "ItemGroup") {
        auto& groups = element.name == "ItemGroup" ? m_item_groups : m_definition_groups;
        groups.push_back({&element, is_conditional, m_result.properties["msbuildthisfiledirectory"]});
      } else if (element.name == "Choose") {
        process_choose(element, is_conditional);
      } else if (element.name == "ImportGroup" && is_taken != Tristate::no) {
        process_children(element, is_conditional || is_taken == Tristate::unknown);
      } else if (element.name == "Import" && is_taken != Tristate::no) {
        process_import(element, is_conditional || is_taken == Tristate::unknown);
      }
    }
  }

  ReaderContext& m_context;
  XmlCache& m_xml_cache;
  VariableMap m_global_properties;
  MsbuildConfiguration m_result;
  std::string m_current_path;
  std::set<std::string> m_imported_paths;
  std::vector<DeferredGroup> m_definition_groups;
  std::vector<DeferredGroup> m_item_groups;
};

// Returns names such as "Debug|x64".
TrackedStrings list_project_configurations(const XmlElement& root) {
  TrackedStrings names;
  for (const XmlElement& group : root.children) {
    for (const XmlElement& item : group.children) {
      if (item.name == "ProjectConfiguration") {
        names.push_back(item.get_attribute("Include"));
      }
    }
  }
  return names.empty() ? TrackedStrings{"Debug|x64", "Release|x64"} : names;
}

void collect_slnx_projects(const XmlElement& element, TrackedStrings& paths) {
  if (element.name == "Project") {
    paths.push_back(element.get_attribute("Path"));
  }
  for (const XmlElement& child : element.children) {
    collect_slnx_projects(child, paths);
  }
}

// Project("{KIND}") = "NAME", "PATH", "{ID}"
TrackedStrings parse_solution_projects(const TrackedString& text) {
  if (!contains(text.str(), "Visual Studio Solution File")) {
    throw SyntaxError(text.get_origin(), "missing the 'Visual Studio Solution File' header");
  }
  TrackedStrings paths;
  for (const TrackedString& line : text.split_fields("\n")) {
    if (!line.strip_whitespace().starts_with("Project(")) {
      continue;
    }
    const TrackedStrings parts = line.split_fields("\"");
    if (parts.size() < 8) {
      throw SyntaxError(line.get_origin(), "the Project entry must have a name, a path and a GUID");
    }
    paths.push_back(parts[5]);
  }
  return paths;
}

} // namespace

void read_msbuild(ReaderContext& context, const std::string& path, const std::string& solution_path) {
  XmlCache xml_cache;
  const XmlElement& root = load_cached_xml(context, xml_cache, path);
  if (root.name != "Project") {
    throw SyntaxError(root.origin,
                      format("the root element of an MSBuild file must be <Project>, got <{}>", root.name));
  }
  VariableMap definitions;
  for (const auto& [name, value] : context.definitions) {
    definitions[to_lowercase(name)] = value;
  }
  for (const TrackedString& name : list_project_configurations(root)) {
    VariableMap global_properties = definitions;
    const TrackedStrings parts = name.split_fields("|");
    // Returns false if a -D option selects another value.
    const auto try_select = [&](const char* property, const TrackedString& value) {
      TrackedString& selected = global_properties.try_emplace(property, value).first->second;
      const bool is_match = to_lowercase(selected.str()) == to_lowercase(value.str());
      selected = value;
      return is_match;
    };
    if (parts.size() == 2 && try_select("configuration", parts[0]) && try_select("platform", parts[1])) {
      MsbuildConfiguration configuration =
          MsbuildEvaluator(context, xml_cache, std::move(global_properties)).evaluate(path, solution_path);
      // A property sheet has settings but no items, so add one item that uses the settings.
      if (configuration.items.empty() && configuration.item_definitions.contains("cudacompile")) {
        configuration.items.push_back({"cudacompile", TrackedString(get_file_name(path), root.origin),
                                       configuration.item_definitions["cudacompile"]});
      }
      add_msbuild_commands(context, configuration);
    }
  }
}

void read_solution(ReaderContext& context, const std::string& path) {
  TrackedStrings projects;
  if (to_lowercase(path).ends_with(".slnx")) {
    collect_slnx_projects(parse_xml(context, context.load_source(path)), projects);
  } else {
    projects = parse_solution_projects(context.load_text(path));
  }
  for (const TrackedString& name : projects) {
    const std::string project = resolve_windows_path(context.files, get_parent_directory(path), name.str());
    if (to_lowercase(name.str()).ends_with(".vcxproj") && context.files.exists(project)) {
      context.run_catching_errors(project, [&] { read_msbuild(context, project, path); });
    } else if (to_lowercase(name.str()).ends_with(".vcxproj") || to_lowercase(name.str()).ends_with(".vcproj")) {
      context.add_diagnostic(name.get_origin(),
                             format("the project {} {}", name.str(),
                                    name.str().ends_with("xproj")
                                        ? "does not exist"
                                        : "has the Visual Studio 2008 format (.vcproj), which is not supported"));
    }
  }
}

} // namespace cuvet::project
