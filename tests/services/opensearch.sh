# shellcheck shell=bash disable=SC2034,SC2154
# One OpenSearch node, without the security plugin.
packages=curl
stop_signal=KILL

service_install() {
    install_conda_packages opensearch opensearch=3
}

service_start() {
    local prefix=$cache/conda/opensearch port
    port=$(find_free_port)
    export_service_variable TEST_OPENSEARCH_URL "http://127.0.0.1:$port"
    # It refuses to run as root, and root's cache is closed to others, so it gets a copy.
    cp -a "$prefix/libexec/opensearch" "$dir/home"
    cp -rL "$prefix/lib/jvm" "$dir/jvm"
    mkdir -p "$dir/home/plugins" "$dir/tmp"
    cat >>"$dir/home/config/opensearch.yml" <<END
discovery.type: single-node
network.host: 127.0.0.1
http.port: $port
transport.port: $(find_free_port)
cluster.routing.allocation.disk.threshold_enabled: false
END
    chown_service_files
    start_daemon "${unprivileged[@]}" env OPENSEARCH_JAVA_HOME="$dir/jvm" OPENSEARCH_TMPDIR="$dir/tmp" \
        OPENSEARCH_JAVA_OPTS='-Xms256m -Xmx256m -XX:TieredStopAtLevel=1 -XX:-AlwaysPreTouch' home/bin/opensearch
    wait_until curl -sf --noproxy '*' "$TEST_OPENSEARCH_URL/_cluster/health?wait_for_status=yellow&timeout=1s"
}
