mesh:
  fullMesh: false
  zoneNames:
    - dataplane2
    - dataplane3
