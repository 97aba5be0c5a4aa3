"""Stacks elsewhere than in files: in small mocks of Pulumi Cloud's API and of an S3 bucket."""

import json
import re
from urllib.parse import unquote

import pytest

from tests.entities.scenarios import gateway, route
from tests.estates import manifest
from zonemesh.deploy.cli import Cli
from zonemesh.errors import Failure
from zonemesh.sandbox.serving import StandIn


class Cloud(StandIn):
    """Its user is `me`, and its only stack is `acme/zonemesh/dev`, which is empty. It serves previews."""

    def _serve(self, request):
        stack = {"orgName": "acme", "projectName": "zonemesh", "stackName": "dev"}
        asked = {"organization": "acme", "project": "zonemesh"}
        listed = [stack] if all(request.query.get(key, value) == value for key, value in asked.items()) else []
        answers = {
            "/api/user": {"githubLogin": "me", "organizations": [{"githubLogin": "acme"}]},
            "/api/user/stacks": {"stacks": listed},
            "@": stack,
            "@/export": {"version": 3, "deployment": {}},
            "@/updates": {"updates": []},
            "@/preview": {"updateID": "1"},
            "@/update/1": {"version": 1, "token": "lease"},
            **{key: {} for key in ("@/update/1/events/batch", "@/update/1/complete")},
        }
        answer = answers.get(request.path.replace("/api/stacks/acme/zonemesh/dev", "@"))
        return (404, {"code": 404, "message": f"no {request.path}"}) if answer is None else (200, answer)


class Bucket(StandIn):
    def __init__(self):
        super().__init__(base="/bucket")
        self.objects = {}

    def _serve(self, request):
        key = unquote(request.path[1:])
        if request.method == "PUT":
            source = unquote(request.headers.get("x-amz-copy-source", "")).removeprefix("bucket/")
            self.objects[key] = self.objects[source] if source else request.body
            return 200, b"<CopyObjectResult/>" if source else None
        if not key:
            return 200, self._listing(request.query.get("prefix", ""), request.query.get("delimiter"))
        if key not in self.objects:
            return 404, b"<Error><Code>NoSuchKey</Code></Error>"
        return (204, self.objects.pop(key) and None) if request.method == "DELETE" else (200, self.objects[key])

    def _listing(self, prefix, delimiter):
        keys = sorted(key for key in self.objects if key.startswith(prefix))
        deep = {key: key[: key.index("/", len(prefix)) + 1] for key in keys if delimiter and "/" in key[len(prefix) :]}
        entries = [f"<CommonPrefixes><Prefix>{one}</Prefix></CommonPrefixes>" for one in sorted(set(deep.values()))]
        dated = "<Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified>"
        entries += (f"<Contents><Key>{key}</Key>{dated}</Contents>" for key in keys if key not in deep)
        return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()


@pytest.fixture
def edge(rig, monkeypatch):
    """A gateway outside any zone, with a key for its Admin API."""
    kong, rig.relocate = rig.kong("edge"), False
    monkeypatch.setenv("KEY", "the-key")
    settings = manifest("Settings", "dev", settleTime="0s", gateways=[{"name": "edge", "apiKey": "$<env:KEY>"}])
    orders = route("orders", gatewayRef={"name": "edge"}, paths=["/orders"])
    rig.write("dev.yaml", [manifest("Environment", "dev"), settings, gateway("edge", kong.url), orders])
    return kong


def test_an_organizations_stack_is_never_taken_for_a_personal_one(rig, edge, monkeypatch):
    rig.pulumi("stack", "export")  # This gives the stack a passphrase, so the mock need not encrypt.
    with Cloud() as cloud:
        monkeypatch.setenv("PULUMI_BACKEND_URL", cloud.url)
        monkeypatch.setenv("PULUMI_ACCESS_TOKEN", "pul-of-the-mock")
        assert "ZONEMESH_ORGANIZATION=acme" in rig.zonemesh("up", rig.folder, "--yes", check=False).output
        assert Cli(rig.project, "me").state("dev") is None
        assert Cli(rig.project, "acme").stacks() == {"dev"}
        assert Cli(rig.project, "acme").reference_to("dev.z1", "zonemesh") == "acme/zonemesh/dev.z1"

        cloud.requests.clear()
        report = json.loads(rig.zonemesh("preview", rig.folder, "--json", env={"ZONEMESH_ORGANIZATION": "acme"}).stdout)
        assert ("routes", "orders") in {(one["kind"], one["key"]) for one in report["changes"]}
        stacks = [one for one in cloud.requests if one.path.startswith("/api/stacks/")]
        assert all(one.path.startswith("/api/stacks/acme/zonemesh/dev") for one in stacks)
        assert any(one.path.endswith("/update/1/complete") for one in stacks)

        cloud.intercept = lambda request: 403 if request.path.startswith("/api/stacks/") else None
        with pytest.raises(Failure, match="stack export"):
            Cli(rig.project, "acme").state("dev")


def test_a_bucket_gets_nothing_from_a_preview_and_the_state_from_an_update(rig, edge, monkeypatch):
    with Bucket() as bucket:
        options = f"endpoint=http://127.0.0.1:{bucket.port}&s3ForcePathStyle=true&region=local"
        monkeypatch.setenv("PULUMI_BACKEND_URL", f"s3://bucket?{options}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "of-the-mock")

        assert "orders" in rig.zonemesh("preview", rig.folder).stdout
        assert bucket.objects.keys() <= {".pulumi/meta.yaml"}
        rig.zonemesh("up", rig.folder, "--yes")
        assert "orders" in {one["name"] for one in edge.entities("routes")}
        assert b"orders" in bucket.objects[".pulumi/stacks/zonemesh/dev.json"]

        (rig.project / "__main__.py").unlink()
        (rig.project / "__main__.py").write_text("import pulumi\nraise pulumi.RunError('the program is broken')")
        failed = rig.zonemesh("preview", rig.folder, "--markdown", "--exit-code", check=False)
        assert (failed.returncode, "the program is broken" in failed.stderr) == (1, True)
        assert "The preview failed" in failed.stdout and not re.search("No changes|Nothing changes", failed.stdout)
