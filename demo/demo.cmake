add_executable(demo-receiver EXCLUDE_FROM_ALL demo/receiver.c tests/support/net.c tests/support/server.c
  tests/support/server_connection.c)
target_link_libraries(demo-receiver PRIVATE core strict)
