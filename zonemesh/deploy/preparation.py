"""What a run finds out before its first resource, beyond the manifests and its peers."""

from collections.abc import Callable
from dataclasses import replace

from zonemesh import manifests as m
from zonemesh.deploy.cli import Cli
from zonemesh.deploy.secrets import incoming_password, sources_of
from zonemesh.deploy.workspace import Workspace
from zonemesh.desired import upgrade
from zonemesh.desired.items import source_of
from zonemesh.desired.names import OLD_SECRET
from zonemesh.desired.plans import Mesh
from zonemesh.desired.secrets import Sources
from zonemesh.desired.stack_plan import Prepared, StackPlan
from zonemesh.desired.stacks import Stack, is_split, own_zones
from zonemesh.desired.state import State
from zonemesh.entities import Estate
from zonemesh.errors import Failure
lazy from zonemesh.deploy import cluster


def check_owner(cli: Cli, estate: Estate, stack: Stack, state: State) -> None:
    """Two stacks never own one zone. Other stacks are read only when a zone is new to this one."""
    environment = estate.topology.environment
    new = set(stack.zones) - state.zones
    if stack.is_root and is_split(estate):
        owners = dict.fromkeys(state.zones & set(own_zones(estate)), environment)
    elif new and is_split(estate):
        owners = dict.fromkeys(new & (cli.state(environment) or State()).zones, environment)
    else:
        used = cli.stacks(in_use=True) if new else set()
        owners = {zone: name for zone in new if (name := f"{environment}.{zone}") in used}
    for zone, owner in sorted(owners.items()):
        raise Failure(
            f"the layout is {estate.manifests.settings.layout}, but stack {owner} still owns zone {zone}. "
            "Run `zonemesh move DIR` once: it moves the state and changes no server"
        )


def prepared(workspace: Workspace, running: str, work: StackPlan, config: Callable[[str], str | None]) -> Prepared:
    sources, faults = sources_of(workspace, work.estate, config), list[str]()
    work, missing, withheld = _despite_teams(work, sources, faults)
    plans = filter(None, map(work.mesh.cluster, work.stack.zones))
    mesh = replace(work.mesh, clusters={plan.zone: cluster.surveyed(plan, work, faults) for plan in plans})
    secrets = replace(mesh.secrets(work.stack.places), sources=sources, missing=missing, withheld=withheld)
    if any(work.state.of_type(OLD_SECRET)):
        secrets = replace(secrets, inherited=(workspace.cli.state(running, decrypt=True) or State()).records)
    passwords = ((work.estate.topology.zones[zone].keycloak.password, one) for zone, one in secrets.keycloaks.items())
    given = {secret.path: new for secret, one in passwords if (new := incoming_password(sources, secret, one))}
    leftovers = list(upgrade.leftovers(work.state, work.stack.zones, work.orders))
    return Prepared(work, mesh, secrets, given, leftovers, faults)


def _despite_teams(work: StackPlan, sources: Sources, faults: list[str]) -> tuple[StackPlan, set[str], set[str]]:
    """A team's reference without a value blocks its own object only. Gives those paths, and the withheld ones.

    A subscriber's credentials are part of its provider's route, which must go on changing. So that subscription keeps
    its last values, or is left out where it never had any.
    """
    missing = {}
    for secret in work.mesh.secrets(work.stack.places).secrets:
        try:
            sources.supplied(secret)
        except Failure as failure:
            missing[secret.path] = failure
    manifests, blocked, withheld, dropped = work.estate.manifests, set[str](), set[str](), set[str]()
    for one in manifests.all if missing else ():
        for path in (secret.path for _, secret in one.secrets() if secret.path in missing):
            if isinstance(one, m.Application | m.ApiExposure | m.ApiSubscription | m.Approval):
                faults.append(f"{source_of(one)} is blocked, and all else is deployed: {missing[path]}")
                blocked.add(path)
                if path not in work.state.dates or isinstance(one, m.ApiExposure):  # Its upstream may be another now.
                    withheld.add(path)
                if path not in work.state.dates and isinstance(one, m.ApiSubscription | m.Approval):
                    dropped.add(source_of(one))
    if dropped:
        rest = manifests.replace(one for one in manifests.all if source_of(one) not in dropped)
        work = replace(work, whole=Mesh.of(rest))
    return work, blocked, withheld
