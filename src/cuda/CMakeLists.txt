add_layer(cuda USES util)
