name: zonemesh
description: Zones, APIs and event meshes on Keycloak and Kong
runtime:
  name: python
  options:
    virtualenv: venv
stackConfigDir: stacks
plugins:
  providers:
    - name: kong
      path: ./plugins/kong
    - name: horizon
      path: ./plugins/horizon
    - name: zonemesh
      path: ./plugins/zonemesh
