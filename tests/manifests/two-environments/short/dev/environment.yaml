apiVersion: admin.cp.ei.telekom.de/v1
kind: Environment
metadata: {name: dev}
---
apiVersion: zonemesh/v1
kind: Settings
metadata: {name: settings}
spec:
  include: [../common]
  values: {ENV: dev, DOMAIN: example.com, SECRETS: "", LABELS: labels.shipping}
