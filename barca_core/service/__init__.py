"""What barca does, as plain functions with plain results. The CLI, the Python API and the server all call these."""
