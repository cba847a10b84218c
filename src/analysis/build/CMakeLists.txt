add_layer(build USES check buildfile)
