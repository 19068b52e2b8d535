# shellcheck shell=bash disable=SC2034,SC2154
# A test CA and its certificates. Every suite and every other service gets these.
packages=openssl

make_ca() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30 -subj "/CN=Spillway test $1" \
        -keyout "$dir/$1.key" -out "$dir/$1.crt"
}

# sign_certificate NAME KEY COMMON_NAME ALTERNATIVE_NAMES
sign_certificate() {
    openssl req -x509 -CA "$dir/ca.crt" -CAkey "$dir/ca.key" -key "$dir/$2.key" -days 30 -subj "/CN=$3" \
        -addext basicConstraints=CA:FALSE -addext "subjectAltName=$4" -out "$dir/$1.crt"
}

service_start() {
    exec 2>>"$dir/log"
    make_ca ca
    make_ca other-ca
    openssl genrsa -out "$dir/server.key" 2048
    openssl genrsa -out "$dir/client.key" 2048
    sign_certificate server server localhost DNS:localhost,DNS:server.test,IP:127.0.0.1,IP:::1
    sign_certificate wrong-name server elsewhere.test DNS:elsewhere.test
    sign_certificate client client spillway DNS:spillway
    export_service_variable TEST_CA "$dir/ca.crt"
    export_service_variable TEST_OTHER_CA "$dir/other-ca.crt" # has signed nothing
    export_service_variable TEST_SERVER_CERT "$dir/server.crt"
    export_service_variable TEST_WRONG_NAME_CERT "$dir/wrong-name.crt" # for the same key
    export_service_variable TEST_SERVER_KEY "$dir/server.key"
    export_service_variable TEST_CLIENT_CERT "$dir/client.crt"
    export_service_variable TEST_CLIENT_KEY "$dir/client.key"
}
