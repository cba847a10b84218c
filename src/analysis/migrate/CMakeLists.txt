add_layer(migrate USES build LIBRARIES cuvet::re2)
