apiVersion: admin.cp.ei.telekom.de/v1
kind: Environment
metadata: {name: prod}
---
apiVersion: zonemesh/v1
kind: Settings
metadata: {name: settings}
spec:
  layout: perZone
  include: [../common]
  values: {ENV: prod, DOMAIN: prod.example.com, SECRETS: PROD_, LABELS: labels.prod}
