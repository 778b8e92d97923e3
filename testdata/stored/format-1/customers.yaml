dataset: crm_customers
version: 4
owner: crm-team@example.com
columns:
  - {name: customer_id, type: string(8), nullable: false, key: true}
  - {name: branch, type: string(4), comment: The branch that holds the account}
  - {name: joined, type: date, pattern: dd/MM/yyyy, aliases: [date_joined]}
  - {name: balance, type: "decimal(12,2)"}
  - {name: segment, type: string, optional: true, default: unknown}
# The files are tiny, so one bad row is a large share.
rejects: {max_percent: 25}
