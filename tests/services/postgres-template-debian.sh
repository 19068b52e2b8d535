# shellcheck shell=bash disable=SC2034,SC2154
# A data directory for Debian's PostgreSQL.
# shellcheck source=tests/services/postgres-template.bash
. "$root/tests/services/postgres-template.bash"
packages=postgresql

service_start() {
    create_postgres_template TEST_PG_DEBIAN "$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)"
}
