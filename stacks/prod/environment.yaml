apiVersion: admin.cp.ei.telekom.de/v1
kind: Environment
metadata:
  name: prod
---
apiVersion: zonemesh/v1
kind: Settings
metadata:
  name: settings
spec:
  # A stack for each zone (prod.north, prod.south, ...), each with its own state and credentials.
  layout: perZone
