# shellcheck shell=bash
# Starts nothing: it installs pyarrow and DuckDB, the independent Parquet readers and writers.

service_install() {
    install_conda_packages parquet pyarrow duckdb-cli
}

service_start() {
    export_service_variable TEST_PYARROW_PYTHON "$(command -v python3)"
    export_service_variable TEST_DUCKDB "$(command -v duckdb)"
}
