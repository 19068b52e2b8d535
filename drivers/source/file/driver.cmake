spillway_source(file)
