# For `dagster dev` in this folder. `gamerec ui` uses the instance in the home instead.
telemetry:
  enabled: false
