# shellcheck shell=bash disable=SC2034,SC2154
# Shared by the services that prepare a PostgreSQL data directory with wal_level=logical and start no server. Each test
# starts its own copy, because slots, settings and restarts affect a whole server.

# create_postgres_template PREFIX BIN_DIRECTORY: exports PREFIX_BIN and PREFIX_DATA.
create_postgres_template() {
    export_service_variable "$1_BIN" "$2"
    export_service_variable "$1_DATA" "$dir/data"
    echo pg-s3cret-f00d >"$dir/password"
    chown_service_files
    cd "$dir" || return
    "${unprivileged[@]}" "$2/initdb" -D data -U tester --pwfile password --auth-local trust --auth-host scram-sha-256 \
        -E UTF8 --locale C.UTF-8 --no-sync --wal-segsize 1
    printf '%s\n' "listen_addresses = '127.0.0.1'" wal_level=logical max_slot_wal_keep_size=1GB shared_buffers=16MB \
        max_prepared_transactions=4 fsync=off full_page_writes=off autovacuum=off jit=off >>data/postgresql.conf
}
