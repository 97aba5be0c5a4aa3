name: own-program
description: A zone on servers that another stack installs
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: ../../venv
stackConfigDir: stacks
plugins:
  providers:
    - name: kong
      path: ../../plugins/kong
    - name: zonemesh
      path: ../../plugins/zonemesh
