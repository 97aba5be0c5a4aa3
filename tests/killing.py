"""`kill -9` for a whole run, at a chosen request."""

import os
import re
import signal
from contextlib import suppress
from itertools import count

import psutil


def kill(process):
    """Pulumi's own programs have process groups of their own and would idle for ever. Ours must end by themselves."""
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        descendants = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGKILL)
        for descendant in descendants:
            with suppress(psutil.NoSuchProcess):
                if descendant.name().startswith("pulumi-"):
                    descendant.kill()
        return descendants
    return []


def kill_at(rig, *command, server=None, write=1, keycloak=None, **where):
    """At that write to a stand-in, or when the first zone's Keycloak gets a request that matches.

    The server carries it out, and the run never hears of it.
    """
    process, writes, dying = rig.spawn(*command, **where), count(1), []
    watched = server or rig.keycloak(next(iter(rig.addresses.keycloaks)))

    def intercept(request):
        if request.method != "GET" and next(writes) == write:
            dying.extend(kill(process))

    watched.intercept = intercept
    watched.watch = lambda data: re.match(keycloak, data) and dying.extend(kill(process))
    output = process.communicate()[0]
    psutil.wait_procs(dying, timeout=1)
    watched.intercept = watched.watch = lambda _: None
    assert process.returncode == -signal.SIGKILL, output
