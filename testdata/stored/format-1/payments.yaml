# A payment run: facts about the batch, the payments, and a trailer that totals them.
dataset: payments
version: 1
owner: treasury@example.com
sections:
  - name: header
    header: false
    until: blank_row
    columns:
      - {name: field, type: string, nullable: false}
      - {name: value, type: string}
  - name: body
    until: blank_row
    columns:
      - {name: reference, type: string, nullable: false}
      - {name: payee, type: string}
      - {name: due, type: date, pattern: dd/MM/yyyy}
      - {name: amount, type: "decimal(18,2)", nullable: false}
  - name: footer
    header: false
    columns:
      - {name: label, type: string}
      - {name: row_count, type: int64}
      - {name: total, type: "decimal(18,2)"}
controls:
  - name: row count
    actual: select count(*) from body
    expected: select row_count from footer
  - name: total
    actual: select coalesce(sum(amount), 0) from body
    expected: select total from footer
