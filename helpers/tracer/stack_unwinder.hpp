#pragma once

#include "hook.hpp"
#include "log_writer.hpp"

namespace cuvet::tracer {

/// Adds the path of the loaded object that contains `address`, and the address minus the load bias of that object.
/// Returns false if no object contains it.
bool add_address(RecordBuilder& record, std::string_view file_field, std::string_view address_field, Word address);
/// Adds fields::k_frame_file and fields::k_frame_address for each frame, innermost first.
void add_stack_trace(RecordBuilder& record);

} // namespace cuvet::tracer
