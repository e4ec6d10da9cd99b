"""The step's side of a run: import, load inputs, call, save. Executors start it through `worker.process`."""
