#pragma once

#include "output/document.hpp"

#include <string>

namespace cuvet {

/// GitHub Flavored Markdown, for a job summary or a comment. No string in `document` becomes markup.
std::string render_markdown(const Document& document);

} // namespace cuvet
