# shellcheck shell=bash disable=SC2034,SC2154
# MySQL 8.4, with caching_sha2_password.
# shellcheck source=tests/services/mysql-common.bash
. "$root/tests/services/mysql-common.bash"

# Initializing a data directory dominates start-up time, so an empty one is cached.
service_install() {
    install_conda_packages mysql mysql-server=8.4
    empty=$cache/conda/mysql/empty
    (
        flock 9
        [ ! -d "$empty" ] || exit 0
        rm -rf "$empty.new"
        mysqld --no-defaults --user="$(id -un)" --initialize-insecure --datadir="$empty.new" \
            --innodb-redo-log-capacity=16M --innodb-flush-method=nosync --innodb-doublewrite=0 --log-error-verbosity=1
        mv "$empty.new" "$empty"
    ) 9>"$cache/conda/.lock"
}

service_start() {
    local redo=16M
    [ -z "${BENCH-}" ] || redo=512M
    cp -r "$empty" "$dir/data"
    start_mysql TEST_MYSQL mysqld --mysqlx=OFF --performance-schema=OFF --innodb-redo-log-capacity=$redo
}
