# MySQL 8.
source "$recipes/mysql-family.sh"
home=$programs/mysql-8.4

fetch() {
    apt_packages mariadb-client
    once "$home" conda_packages "$home" mysql-server=8.4
}

start() {
    quietly "$home/bin/mysqld" --no-defaults --user="$(id -un)" --initialize-insecure --datadir="$dir/data"
    serve MYSQL8 "$home/bin/mysqld" --mysqlx=OFF
}
