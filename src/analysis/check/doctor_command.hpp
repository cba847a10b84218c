#pragma once

#include "cuvet/doctor.hpp"

namespace cuvet {

/// Implements cuvet::doctor. Throws Error on a bad request.
DoctorReport run_doctor(const DoctorRequest& request);

} // namespace cuvet
