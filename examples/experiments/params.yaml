data:
  rows: 2000
train:
  rate: 0.5
  epochs: 200
  degrees: [1, 2, 3]
scoring:
  threshold: 0.5
