sources:
  - name: raw
    schema: main
    tables:
      - name: raw_orders

models:
  - name: revenue
    columns:
      - name: customer
        data_tests: [unique]
