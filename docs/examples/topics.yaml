topics:
  - name: orders
    partitions: 3
    records: {file: orders.csv, format: csv, key-field: id}
  - name: payments
