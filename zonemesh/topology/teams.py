"""What a manifest under `teams/<team>/` may name: only that team's applications and secrets."""

import re

from zonemesh import manifests as m
from zonemesh.topology.draft import Draft, label

_PLATFORMS_OWN = re.compile(
    r"\$<(config:((zones|gateways|remoteorganizations)/|.*:)|env:(?i:PULUMI|GITHUB|ACTIONS|AWS|ARM|AZURE|GOOGLE)_)"
)
"""Secrets that no manifest needs to name: stored passwords, other providers' config, and the pipeline's credentials."""


def application_of(draft: Draft, one: m.Manifest, path: str, reference: m.ObjectRef) -> m.Application | None:
    """The Application for which an exposure or a subscription speaks."""
    application = draft.manifests.find(m.Application, reference, near=one)
    if application is None:
        draft.missing(one, path, "Application", reference)
    elif one.team not in (None, application.spec.team):
        message = f"{label(application)} belongs to team {application.spec.team}, not to teams/{one.team}/"
        draft.error(one, path, message, "name one of your own team's applications")
    elif not draft.together(one.remote, application.remote):
        draft.error(one, path, f"{label(application)} belongs to another repository", "name one of your own")
    else:
        return application
    return None


def keep_secrets_apart(draft: Draft) -> None:
    """A team that names another's secret could have a gateway send it to the team's own backend."""
    for client in draft.clients:  # where a zone has a cluster, we write these
        written = f"$<k8s:{draft.zones[client.zone].namespace}/{client.name}/clientSecret>"
        draft.secret_users[written].append(client.origin)
    uses = [
        (one, path, secret)
        for one in draft.manifests.all
        if not one.remote and one.kind not in ("Approval", "EventSubscription")
        for path, secret in one.secrets()
        if secret.reference
    ]
    for one, _, secret in uses:
        draft.secret_users[_plain(secret)].append(one)
    owners = {name: {one.team: one for one in reversed(users)} for name, users in draft.secret_users.items()}
    for one, path, secret in uses:
        other = next((other for team, other in owners[_plain(secret)].items() if team != one.team), None)
        if one.team and _PLATFORMS_OWN.match(secret.written):
            draft.error(one, path, f"{secret} is kept for the platform's own secrets", "choose another name")
        elif one.team and other:
            draft.error(one, path, f"{secret} is also a secret of {label(other)}", "give each team its own")


def is_free_for(draft: Draft, secret: m.Secret, user: m.Manifest | None) -> bool:
    """Whether it is a reference that nobody has a claim to, `user` aside."""
    if not secret.reference or _PLATFORMS_OWN.match(secret.written):
        return False
    return all(one is user for one in draft.secret_users.get(secret.written, ()))


def _plain(secret: m.Secret) -> str:
    """A config key means the same with and without its project's name."""
    source, key = secret.reference or ("", "")
    return f"$<{source}:{key.rpartition(':')[2]}>"
