# What MariaDB and MySQL share. `root` needs no password, and `driftline_client` needs the client certificate.

# serve NAME PROGRAM [OPTIONS...]
serve() {
    local port client tls=$state/certificates
    port=$(free_ports 1)
    client=(mariadb --no-defaults --host=127.0.0.1 --port="$port" --user=root --execute)
    detach "$2" --no-defaults --user="$(id -un)" --datadir="$dir/data" --socket="$dir/socket" --pid-file="$dir/pid" \
        --bind-address=127.0.0.1 --port="$port" --max-connections=300 --local-infile=1 --max-allowed-packet=256M \
        --character-set-server=utf8mb4 --default-time-zone=+00:00 --innodb-flush-log-at-trx-commit=0 \
        --log-bin=bin --server-id=1 --binlog-format=ROW --binlog-row-metadata=FULL --sync-binlog=0 \
        --ssl-ca="$tls/ca.crt" --ssl-cert="$tls/server.crt" --ssl-key="$tls/server.key" "${@:3}"
    await "${client[@]}" 'select 1'
    quietly "${client[@]}" 'create user driftline_client require x509'
    publish "$1_PORT" "$port"
}
