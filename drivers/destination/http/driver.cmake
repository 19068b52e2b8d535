spillway_destination(http)

# Each file in recipes/ becomes a row of `http_recipes` in recipe.c.
file(GLOB recipe_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/recipes/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recipe_files})
set(recipe_rows "")
foreach(recipe_file IN LISTS recipe_files)
  get_filename_component(recipe_name ${recipe_file} NAME_WE)
  file(READ ${recipe_file} recipe_bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," recipe_bytes "${recipe_bytes}")
  string(APPEND recipe_rows "{\"${recipe_name}\", (const char[]){${recipe_bytes} 0}},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/recipes.inc CONTENT "${recipe_rows}")
