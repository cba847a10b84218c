add_layer(explain USES check LIBRARIES cuvet::re2)
