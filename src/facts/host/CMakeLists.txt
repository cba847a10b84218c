add_layer(system DIRECTORIES . ../toolkit ../package ../snapshot USES binary HEADER_LIBRARIES cuvet::json_headers)
