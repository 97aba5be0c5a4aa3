import pytest

from zonemesh import manifests as m
from zonemesh.deploy.secrets_expiry import due, read_sent
from zonemesh.errors import Failure

HOUR, NOW = 3600, 1_000_000_000
THRESHOLDS = [m.NotificationThresholds(before="720h"), m.NotificationThresholds(before="168h", repeat="24h")]


@pytest.mark.parametrize(
    ("hours_left", "hours_since", "threshold"),
    [
        (721, {}, None),
        (720, {}, "720h"),
        (200, {"720h": 500}, None),
        (168, {"720h": 500}, "168h"),
        (100, {}, "168h"),
        (100, {"168h": 23}, None),
        (100, {"168h": 24}, "168h"),
        (0, {}, "720h"),
        (-5, {"720h": 700}, "168h"),
        (-5, {"720h": 700, "168h": 48}, None),
    ],
)
def test_only_the_tightest_threshold_reminds(hours_left, hours_since, threshold):
    sent = {before: NOW - hours * HOUR for before, hours in hours_since.items()}
    assert due(THRESHOLDS, hours_left * HOUR, sent, NOW) == threshold


@pytest.mark.parametrize("text", ["nonsense", "[]", '{"a": 1}', '{"a": {"b": "c"}}'])
def test_a_foreign_file_is_not_taken_for_the_record(tmp_path, text):
    (tmp_path / "sent").write_text(text)
    with pytest.raises(Failure, match="not a record of sent reminders"):
        read_sent(tmp_path / "sent")
