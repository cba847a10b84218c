add_layer(buildfile USES system LIBRARIES cuvet::pugixml cuvet::re2)
