# Runs at install time: the binary prints its own man page and completions.
cmake_path(GET spillway PARENT_PATH build)

function(capture_output name)
  execute_process(COMMAND ${spillway} ${ARGN} OUTPUT_FILE ${build}/${name} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(install_file name directory)
  cmake_path(ABSOLUTE_PATH directory BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}/)
  file(INSTALL ${build}/${name} DESTINATION ${directory} PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ ${ARGN})
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()

capture_output(spillway.1 help --man)
execute_process(COMMAND gzip -9nf ${build}/spillway.1 COMMAND_ERROR_IS_FATAL ANY)
install_file(spillway.1.gz ${mandir}/man1)

capture_output(spillway.bash completion bash)
install_file(spillway.bash ${share}/bash-completion/completions RENAME spillway)

# Debian's zsh does not look in /usr/share/zsh/site-functions.
capture_output(_spillway completion zsh)
if(CMAKE_INSTALL_PREFIX MATCHES "(^|/)usr$")
  install_file(_spillway ${share}/zsh/vendor-completions)
else()
  install_file(_spillway ${share}/zsh/site-functions)
endif()
