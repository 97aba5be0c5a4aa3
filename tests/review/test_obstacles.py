import pytest

from tests.review.edits import Sketch, planned, usual
from zonemesh.errors import Invalid
from zonemesh.review.markdown import markdown
from zonemesh.review.plan import plan


@pytest.fixture
def planning(tmp_path):
    return lambda before, after: plan(after.write(tmp_path / "after"), str(before.write(tmp_path / "before")))


def with_(key, **fields):
    sketch = usual()
    sketch[key] = sketch.get(key, {}) | fields
    return sketch


def renamed(sketch, name):
    sketch["Environment", name] = sketch.pop(("Environment", "dev"))
    return sketch


@pytest.mark.parametrize(
    ("after", "path", "remedy"),
    [
        (with_(("Environment", "dev"), realmName="default"), "spec.realmName", "write 'dev'"),
        (renamed(usual(), "test"), "metadata.name", "write 'dev'"),
    ],
)
def test_what_up_would_refuse_is_refused(planning, after, path, remedy):
    with pytest.raises(Invalid) as raised:
        planning(usual(), after)
    (problem,) = raised.value.problems
    assert (problem.file, problem.path) == ("dev.yaml", path) and remedy in problem.message


def test_the_remedies_work(planning):
    assert planning(usual(), with_(("Environment", "dev"), realmName="dev")).changes == []


def test_a_team_may_change_its_letter_case(planning):
    assert planning(usual(), with_(("Application", "till"), team="Shop")).changes


def test_another_environment_may_be_the_base(planning):
    assert planning(renamed(Sketch.of(zones=0).zone("far"), "test"), usual()).changes


@pytest.mark.parametrize(
    ("after", "command"),
    [
        (with_(("Settings", "settings"), layout="perZone"), "zonemesh move DIR"),
        (
            with_(("Zone", "z1"), redis={"host": "redis.example.com", "password": "rotate"}),
            "zonemesh secrets rotate DIR zones/z1/admin/redis/password",
        ),
    ],
)
def test_a_step_that_must_come_first_opens_the_report(after, command):
    assert f"`{command}`" in markdown(planned(usual(), after)).split("\n\n")[1]


def to_confirm(before, after):
    return [one["message"] for one in planned(before, after).json()["careful"] if " needs " in one["message"]]


def crowd(size, layout="single"):
    sketch = with_(("Settings", "settings"), layout=layout)
    for number in range(size):
        sketch.application(f"app-{number}", "z3")
    return sketch


def test_removing_a_zone_needs_a_confirmation():
    assert to_confirm(usual(), usual().without("z3")) == ["removing zone z3 needs --confirm-removal"]
    assert "zonemesh destroy" in to_confirm(crowd(0, "perZone"), crowd(0, "perZone").without("z3"))[0]


def test_removing_ten_and_a_third_of_a_stack_needs_a_confirmation():
    # Beside the crowd, each zone has the consumers gateway and eventstore, and two have an application.
    assert to_confirm(crowd(22), crowd(12)) == ["removing 10 of 30 consumers of stack dev needs --confirm-removal"]
    assert to_confirm(crowd(23), crowd(13)) == to_confirm(crowd(9), crowd(0)) == []
    assert "10 of 25 consumers of stack dev.z3" in to_confirm(crowd(23, "perZone"), crowd(13, "perZone"))[0]
