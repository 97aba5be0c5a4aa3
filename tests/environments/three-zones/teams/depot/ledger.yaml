apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: ledger
spec:
  team: depot
  teamEmail: depot@example.com
  zone:
    name: dataplane1
---
# Served from dataplane1, and from dataplane2 while dataplane1 is unhealthy.
apiVersion: api.cp.ei.telekom.de/v1
kind: ApiExposure
metadata:
  name: ledger--stock
  labels:
    cp.ei.telekom.de/application: ledger
spec:
  apiBasePath: /depot/stock/v3
  zone:
    name: dataplane1
  upstreams:
    - url: https://ledger.depot.example.com/rest
  visibility: World
  approval:
    strategy: Simple
    trustedTeams: [shop]
  traffic:
    failover:
      zones:
        - name: dataplane2
  security:
    m2m:
      claims:
        aud:
          valueFrom: ProviderClientId
---
# In the backend zone: the callback passes one gateway.
apiVersion: event.cp.ei.telekom.de/v1
kind: EventSubscription
metadata:
  name: ledger--parcel-shipped
spec:
  eventType: com.acme.parcel.shipped.v2
  zone:
    name: dataplane1
  requestor:
    kind: Application
    name: ledger
  scopes: [all]
  delivery:
    type: Callback
    callback: https://ledger.depot.example.com/events
