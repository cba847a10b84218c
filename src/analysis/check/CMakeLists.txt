add_layer(check USES system diagnostics LIBRARIES cuvet::re2 HEADER_LIBRARIES cuvet::toml_headers)
