dataset: parcels
version: 1
columns:
  - {name: grams, type: int64}
  - {name: fee, type: "decimal(6,2)"}
  - {name: sent, type: date}
derive:
  - {name: kilos, sql: grams / 1000}
  - {name: pounds, sql: cast(fee as bigint)}
  - {name: share, sql: fee / 3}
  - {name: due, sql: sent + interval '1 month'}
  - {name: label, sql: "'g' || grams"}
