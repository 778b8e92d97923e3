dataset: prices
columns:
  - {name: id, type: int64, key: true}
  - {name: price, type: int64}
  - {name: day, type: date}
merge_order: day
history: true
deletes: mark
delete_when: price is null
