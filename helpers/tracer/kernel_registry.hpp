#pragma once

// After a kernel faults, every driver query fails, so each name is saved when its handle is created.

#include "hook.hpp"
#include "log_writer.hpp"

namespace cuvet::tracer {

void set_kernel_name(Word handle, const char* name);
/// Empty if the name is unknown.
const char* get_kernel_name(Word handle);

/// The pseudo-handle that record_launch takes for a graph launch.
constexpr Word k_graph_launch_handle = 1;

void record_launch(Word handle);
/// Adds the latest launches, newest first.
void add_recent_launches(RecordBuilder& record);

} // namespace cuvet::tracer
