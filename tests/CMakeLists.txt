pkg_check_modules(criterion REQUIRED QUIET IMPORTED_TARGET criterion)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.c)
add_library(support STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(support PUBLIC core strict PkgConfig::criterion)
target_compile_definitions(support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Each directory with a `needs` file and C files is the program test-NAME. Its suite.cmake may add to ${suite}.
file(GLOB suites CONFIGURE_DEPENDS */needs)
foreach(needs IN LISTS suites)
  cmake_path(GET needs PARENT_PATH directory)
  cmake_path(GET directory FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.c ${directory}/suite.cmake)
  list(FILTER sources INCLUDE REGEX "\\.c$")
  if(sources)
    set(suite test-${name})
    add_executable(${suite} EXCLUDE_FROM_ALL ${sources} sanitizer.c)
    target_link_libraries(${suite} PRIVATE support)
    target_link_options(${suite} PRIVATE -Wl,--no-gc-sections) # nothing refers to the sections that list the tests
  endif()
  include(${directory}/suite.cmake OPTIONAL)
endforeach()

# Each bench/programs/NAME.c is the program bench-NAME, which may use the test servers.
file(GLOB programs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/programs/*.c)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  add_executable(bench-${name} EXCLUDE_FROM_ALL ${program})
  target_link_libraries(bench-${name} PRIVATE support)
endforeach()

add_library(c11_threads OBJECT EXCLUDE_FROM_ALL c11_threads.c)
if(CMAKE_C_FLAGS MATCHES "-fsanitize=thread")
  target_link_libraries(spillway PRIVATE c11_threads -rdynamic)
endif()
