# shellcheck shell=bash disable=SC2034,SC2154
# A data directory for PostgreSQL 18.
# shellcheck source=tests/services/postgres-template.bash
. "$root/tests/services/postgres-template.bash"

service_install() { install_conda_packages postgresql postgresql=18; }

service_start() {
    # It refuses to run as root, other users cannot read root's cache, and its paths are fixed at installation.
    (flock 9 && create_conda_environment "$dir/prefix" postgresql=18) 9>"$cache/conda/.lock"
    create_postgres_template TEST_PG_LATEST "$dir/prefix/bin"
}
