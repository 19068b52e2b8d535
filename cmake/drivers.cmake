# A driver is a directory with a driver.cmake that calls one of these: its name, then the libraries that it needs.
# spillway_source(NAME) registers `source_NAME`, and spillway_destination(NAME) `destination_NAME`.
function(spillway_source name)
  set_property(GLOBAL APPEND_STRING PROPERTY spillway_sources " X(${name})")
  spillway_link(${ARGN})
endfunction()

function(spillway_destination name)
  set_property(GLOBAL APPEND_STRING PROPERTY spillway_destinations " X(${name})")
  spillway_link(${ARGN})
endfunction()

function(spillway_add_drivers)
  file(GLOB drivers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/drivers/*/*/driver.cmake)
  foreach(driver IN LISTS drivers)
    include(${driver})
  endforeach()
  get_property(sources GLOBAL PROPERTY spillway_sources)
  get_property(destinations GLOBAL PROPERTY spillway_destinations)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/registry.h
       CONTENT "#define SOURCES(X)${sources}\n#define DESTINATIONS(X)${destinations}\n")
endfunction()
