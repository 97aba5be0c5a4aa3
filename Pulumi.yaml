name: zonemesh
description: Zones, APIs and event meshes on Keycloak and Kong
runtime:
  name: python
  options:
    toolchain: pip # or a uv.lock or poetry.lock in any folder above would choose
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
