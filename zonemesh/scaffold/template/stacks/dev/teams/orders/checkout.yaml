# yaml-language-server: $schema=../../../schema.json
# A team's folder holds only its own objects. This application gets the Keycloak client `orders--checkout`.
apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: checkout
spec:
  team: orders
  teamEmail: orders@example.com
  zone:
    name: north
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventType
metadata:
  name: order-placed
spec:
  type: com.example.order.placed.v1
  version: 1.0.0
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventExposure
metadata:
  name: checkout--order-placed
spec:
  eventType: com.example.order.placed.v1
  zone:
    name: north
  provider:
    name: checkout
  approval:
    strategy: Simple # each subscription waits for `zonemesh approve`,
    trustedTeams: [shipping] # except those of these teams
