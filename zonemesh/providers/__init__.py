"""The Pulumi plugins that zonemesh brings: the engine's protocol over the reconcilers."""
