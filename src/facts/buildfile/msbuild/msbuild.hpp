#pragma once

// MSBuild's evaluation of one configuration: properties and imports in order, then item definitions, then items.
// Microsoft's and NVIDIA's own imports are not read; msbuild_compile_commands.cpp models their effect.

#include "facts/buildfile/reader_context.hpp"

namespace cuvet::project {

struct XmlElement {
  std::string name;
  SourceOffset origin;
  TrackedString text;
  VariableMap attributes;
  std::vector<XmlElement> children;

  TrackedString get_attribute(std::string_view key) const;
};

/// Returns the root element. Throws SyntaxError.
XmlElement parse_xml(ReaderContext& context, const SourceBuffer& source);

/// Names are in lower case, as MSBuild ignores case.
struct MsbuildValues {
  VariableMap values;

  TrackedString operator[](std::string_view name) const;
};

struct MsbuildItem {
  /// "cudacompile" or "clcompile".
  std::string type;
  TrackedString name;
  MsbuildValues metadata;
  bool is_conditional = false;
};

struct MsbuildConfiguration {
  std::string directory;
  MsbuildValues properties;
  /// Keyed by item type.
  std::map<std::string, MsbuildValues> item_definitions;
  std::vector<MsbuildItem> items;
  /// Each "CUDA 10.1.props" and "CUDA 10.1.targets".
  TrackedStrings toolkit_imports;
};

/// Expands $(PROPERTY), and %(METADATA) if `item` is not null.
TrackedString expand_msbuild(ReaderContext& context, const TrackedString& text,
                             const MsbuildConfiguration& configuration, const MsbuildValues* item = nullptr);
Tristate evaluate_msbuild_condition(ReaderContext& context, const TrackedString& condition,
                                    const MsbuildConfiguration& configuration, const MsbuildValues* item = nullptr);
/// "10.1" in "...\CUDA 10.1.props"; empty for any other import.
TrackedString extract_import_toolkit_version(const TrackedString& import);
void add_msbuild_commands(ReaderContext& context, const MsbuildConfiguration& configuration);

} // namespace cuvet::project
