# shellcheck shell=bash
# Starts nothing: it puts helm, kubectl and the programs of a cluster on PATH.

service_install() {
    install_conda_packages kubernetes kubernetes-{server,node,client}=1.34 kubernetes-helm etcd
}

service_start() {
    export_service_variable PATH "$PATH"
}
