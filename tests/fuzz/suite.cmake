file(GLOB targets CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/targets/*.c)
target_sources(${suite} PRIVATE ${targets})

# Only clang can link this one: see fuzz.sh.
add_executable(fuzzer EXCLUDE_FROM_ALL ${targets} ${CMAKE_CURRENT_LIST_DIR}/libfuzzer/entry.c)
target_link_libraries(fuzzer PRIVATE core strict)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer -Wl,--no-gc-sections)

# Each file seeds/NAME declares the target fuzz_NAME.
file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR}/seeds ${CMAKE_CURRENT_LIST_DIR}/seeds/*)
list(TRANSFORM names REPLACE ".+" "X(\\0)")
list(JOIN names " " calls)
file(CONFIGURE OUTPUT fuzz/fuzz_target_list.h CONTENT "#define FUZZ_TARGETS(X) ${calls}\n")
target_include_directories(${suite} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/fuzz)
target_include_directories(fuzzer PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/fuzz)
