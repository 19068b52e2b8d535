# shellcheck shell=bash disable=SC2034,SC2154
# PostgreSQL with SCRAM and optional TLS. The role `cert_only`, once made, also needs $TEST_CLIENT_CERT.
packages=postgresql
stop_signal=QUIT
postgres_settings=()

service_start() {
    local bin
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
    bin=${bin%/*}
    export_service_variable TEST_PG_PORT "$(find_free_port)"
    export_service_variable TEST_PG_USER tester
    export_service_variable TEST_PG_PASSWORD pg-s3cret-f00d
    export_service_variable TEST_PG_SOCKET_DIR "$dir"
    export_service_variable TEST_PG_URL "postgres://$TEST_PG_USER:$TEST_PG_PASSWORD@127.0.0.1:$TEST_PG_PORT" # add /DATABASE
    copy_certs
    echo "$TEST_PG_PASSWORD" >"$dir/password"
    chown_service_files
    cd "$dir" || return
    "${unprivileged[@]}" "$bin/initdb" -D data -U "$TEST_PG_USER" --pwfile password -A scram-sha-256 \
        -E UTF8 --locale C.UTF-8 --no-sync
    cat >data/pg_hba.conf <<END
local   all all                    trust
hostssl all cert_only 127.0.0.1/32 scram-sha-256 clientcert=verify-ca
host    all cert_only 127.0.0.1/32 reject
host    all all       127.0.0.1/32 scram-sha-256
END
    cat >>data/postgresql.conf <<END
listen_addresses = '127.0.0.1'
port = $TEST_PG_PORT
unix_socket_directories = '$dir'
max_connections = 300
ssl = on
ssl_ca_file = '$dir/ca.crt'
ssl_cert_file = '$dir/server.crt'
ssl_key_file = '$dir/server.key'
END
    printf '%s\n' "${postgres_settings[@]}" >>data/postgresql.conf
    # Benchmarks keep the server's own durability.
    [ -n "${BENCH-}" ] || printf '%s\n' fsync=off full_page_writes=off autovacuum=off jit=off >>data/postgresql.conf
    start_daemon "${unprivileged[@]}" "$bin/postgres" -D data
    wait_until "$bin/pg_isready" -h 127.0.0.1 -p "$TEST_PG_PORT"
}
