import signal
import subprocess
import sys


def test_a_plugin_ends_when_the_engine_interrupts_it():
    command = [sys.executable, "-m", "zonemesh.providers.horizon"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as plugin:
        try:
            assert plugin.stdout.readline().strip().isdigit(), "its port"
            plugin.send_signal(signal.SIGINT)
            assert plugin.communicate(timeout=30) == (b"", b"")
        finally:
            plugin.kill()
