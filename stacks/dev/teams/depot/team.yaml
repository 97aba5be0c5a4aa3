# Optional. It supplies the address of the team that this folder names.
apiVersion: organization.cp.ei.telekom.de/v1
kind: Team
metadata:
  name: depot
spec:
  email: depot@example.com
