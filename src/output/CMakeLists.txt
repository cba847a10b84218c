add_layer(output USES diagnostics HEADER_LIBRARIES cuvet::json_headers)
