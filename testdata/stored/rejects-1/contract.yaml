dataset: parcels
version: 1
columns:
  - {name: id, type: int64, unique: true}
  - {name: kg, type: int64, nullable: false, check: kg < 10}
rejects: {max_percent: 100}
