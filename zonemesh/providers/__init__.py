"""The Pulumi plugins that zonemesh brings, and their HTTP clients."""
