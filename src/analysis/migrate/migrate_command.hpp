#pragma once

#include "cuvet/migrate.hpp"

namespace cuvet {

// See the corresponding public functions in include/cuvet/. An invalid `request` throws Error.
MigrateReport run_migration(const MigrateRequest& request);

} // namespace cuvet
