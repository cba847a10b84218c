add_layer(diagnostics USES util)
