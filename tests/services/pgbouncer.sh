# shellcheck shell=bash disable=SC2034,SC2154
# PgBouncer in transaction mode, in front of every database of the postgres service.
packages=pgbouncer
requires=postgres

service_start() {
    export_service_variable TEST_PGBOUNCER_PORT "$(find_free_port)"
    echo "\"$TEST_PG_USER\" \"$TEST_PG_PASSWORD\"" >"$dir/users"
    # Round robin moves a client between server connections, which shows up any reliance on a session.
    cat >"$dir/pgbouncer.ini" <<END
[databases]
* = host=127.0.0.1 port=$TEST_PG_PORT
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $TEST_PGBOUNCER_PORT
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $dir/users
pool_mode = transaction
server_round_robin = 1
max_client_conn = 300
END
    chown_service_files
    start_daemon "${unprivileged[@]}" pgbouncer "$dir/pgbouncer.ini"
    wait_until is_port_open "$TEST_PGBOUNCER_PORT"
}
