"""Has Debezium count the changes in the slot `peer`, and prints the seconds that takes once it has started."""

import os
import sys
import time
from collections.abc import Sized

from pydbzengine import DebeziumEngine


class Counter:
    def __init__(self, expected: int) -> None:
        self.expected = expected
        self.seen = 0
        self.first_batch = 0
        self.started = 0.0

    def handleJsonBatch(self, records: Sized) -> None:
        """The clock starts after the first batch, so that Java's start is left out."""
        if not self.seen:
            self.first_batch = len(records)
            self.started = time.perf_counter()
        self.seen += len(records)
        if self.seen >= self.expected:
            seconds = time.perf_counter() - self.started
            print(f"\n{seconds * self.seen / max(1, self.seen - self.first_batch)}", flush=True)
            os._exit(0)


def main(port: str, database: str, changes: str) -> None:
    settings = {
        "name": "peer",
        "topic.prefix": "peer",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": "127.0.0.1",
        "database.port": port,
        "database.user": "postgres",
        "database.password": "unchecked",
        "database.dbname": database,
        "database.sslmode": "disable",
        "plugin.name": "pgoutput",
        "slot.name": "peer",
        "publication.name": "peer",
        "publication.autocreate.mode": "disabled",
        "snapshot.mode": "no_data",
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "tombstones.on.delete": "false",
        "max.batch.size": "8192",
        "max.queue.size": "32768",
        "poll.interval.ms": "20",
        "converter.schemas.enable": "false",
    }
    DebeziumEngine(settings, Counter(int(changes))).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
