"""The clients of Kong, Keycloak and Horizon, and the reconcilers that bring each in line. Free of Pulumi."""
