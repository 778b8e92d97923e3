# PostgreSQL. `postgres` needs no password, `driftline_client` needs the client certificate, and others use SCRAM.

fetch() { apt_packages postgresql unixodbc odbc-postgresql pgbouncer; }

start() {
    local bin port as_owner=()
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
    bin=${bin%/*}
    port=$(free_ports 1)
    mkdir own
    install -m 600 "$state"/certificates/{ca.crt,server.crt,server.key} own
    if ((UID == 0)); then
        # It refuses to run as root.
        chown -R postgres own
        as_owner=(setpriv --reuid postgres --regid postgres --init-groups)
    fi
    quietly "${as_owner[@]}" "$bin/initdb" -D own/data -U postgres -A trust -E UTF8 --no-locale --no-sync
    cat >own/data/pg_hba.conf <<HBA
host    all postgres         127.0.0.1/32 trust
hostssl all driftline_client 127.0.0.1/32 cert
host    all all              127.0.0.1/32 scram-sha-256
HBA
    cat >>own/data/postgresql.conf <<SETTINGS
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
max_connections = 300
max_prepared_transactions = 50
max_locks_per_transaction = 256
wal_level = logical
max_replication_slots = 50
timezone = 'UTC'
fsync = off
full_page_writes = off
ssl = on
ssl_ca_file = '../ca.crt'
ssl_cert_file = '../server.crt'
ssl_key_file = '../server.key'
SETTINGS
    # Killed outright, it would leave its children and its shared memory behind.
    echo QUIT >signal
    detach "${as_owner[@]}" "$bin/postgres" -D own/data
    await "$bin/pg_isready" -h 127.0.0.1 -p "$port" -U postgres
    quietly "$bin/psql" -X "postgres://postgres@127.0.0.1:$port/postgres" -c 'create role driftline_client login'
    publish POSTGRES_PORT "$port"
}
