#pragma once

#include "output/document.hpp"

#include <string>

namespace cuvet {

/// One self-contained page with no script. No string in `document` becomes markup.
std::string render_html(const Document& document);

} // namespace cuvet
