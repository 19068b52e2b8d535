# shellcheck shell=bash disable=SC2034,SC2154
# MongoDB with SCRAM and optional TLS. It starts without users: the first client makes $TEST_MONGO_USER.
service_install() { install_conda_packages mongodb 'mongodb=8.0'; }

service_start() {
    export_service_variable TEST_MONGO_PORT "$(find_free_port)"
    export_service_variable TEST_MONGO_USER tester
    export_service_variable TEST_MONGO_PASSWORD mongo-s3cret-f00d
    mkdir "$dir/data"
    cat "$TEST_SERVER_CERT" "$TEST_SERVER_KEY" >"$dir/server.pem"
    start_daemon mongod --dbpath data --bind_ip 127.0.0.1 --port "$TEST_MONGO_PORT" --nounixsocket --quiet --auth \
        --tlsMode allowTLS --tlsCertificateKeyFile server.pem --tlsCAFile "$TEST_CA" \
        --tlsAllowConnectionsWithoutCertificates --wiredTigerCacheSizeGB 1 \
        --setParameter diagnosticDataCollectionEnabled=false
    wait_until is_port_open "$TEST_MONGO_PORT"
}
