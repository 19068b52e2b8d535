# shellcheck shell=bash disable=SC2034,SC2154
# What the MySQL and MariaDB services share.
packages=mariadb-client-core

# start_mysql PREFIX SERVER [OPTION...]: serves $dir/data with optional TLS, and provides PREFIX_PORT, _USER,
# _PASSWORD, _SOCKET and _URL. The defaults are unusual on purpose: a client must set what it relies on.
start_mysql() {
    local prefix=$1 port password=my-s3cret-f00d
    local -a tuning=(--innodb-buffer-pool-size=64M --innodb-flush-log-at-trx-commit=0 --innodb-flush-method=nosync)
    [ -z "${BENCH-}" ] || tuning=(--innodb-buffer-pool-size=1G --innodb-flush-log-at-trx-commit=0)
    port=$(find_free_port)
    export_service_variable "${prefix}_PORT" "$port"
    export_service_variable "${prefix}_USER" tester
    export_service_variable "${prefix}_PASSWORD" "$password"
    export_service_variable "${prefix}_SOCKET" "$dir/socket"
    export_service_variable "${prefix}_URL" "mysql://tester:$password@127.0.0.1:$port" # add /DATABASE
    copy_certs
    printf '%s\n' "CREATE USER tester IDENTIFIED BY '$password';" 'GRANT ALL ON *.* TO tester WITH GRANT OPTION;' \
        >"$dir/init.sql"
    start_daemon "$2" --no-defaults --user="$(id -un)" --datadir="$dir/data" --tmpdir="$dir" --pid-file="$dir/pid" \
        --socket="$dir/socket" --bind-address=127.0.0.1 --port="$port" --skip-name-resolve --skip-log-bin \
        --ssl-ca="$dir/ca.crt" --ssl-cert="$dir/server.crt" --ssl-key="$dir/server.key" --init-file="$dir/init.sql" \
        --max-connections=300 --max-allowed-packet=256M --innodb-doublewrite=0 --innodb-file-per-table=0 \
        --default-time-zone=+05:30 --character-set-server=utf8mb4 --sql-mode=ANSI_QUOTES,NO_BACKSLASH_ESCAPES \
        "${tuning[@]}" "${@:3}"
    wait_until mariadb --no-defaults --socket="$dir/socket" -u tester "-p$password" -e 'SELECT 1'
}
stop_signal=KILL
