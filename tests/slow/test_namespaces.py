"""A job on three hosts: network namespaces on a bridge of their own, with no way out. It needs root."""

import os
import subprocess

import pytest
from harness import RECTOOL, SMALL, click_job, job, result, scores, write
from processes import Processes, finish

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="making network namespaces needs root")
SETTINGS = [*SMALL, "train.optimizer=momentum", "train.epochs=2"]
KEY = ["--key-file", "job.key"]


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@pytest.fixture
def on_host(tmp_path, monkeypatch):
    """Starts rectool on host 1, 2 or 3, whose address is 198.18.0.N."""
    monkeypatch.chdir(tmp_path)
    click_job()
    write("job.key", "correct horse battery staple")
    hub, *hosts = (f"rectool-{os.getpid()}-{number}" for number in range(4))
    with Processes() as stack:
        for name in [hub, *hosts]:
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"-n {hub} link add name hub up type bridge")
        for number, name in enumerate(hosts, 1):
            ip(f"-n {hub} link add port{number} up master hub type veth peer name eth0 netns {name}")
            ip(f"-n {name} address add 198.18.0.{number}/24 dev eth0")
            for device in ("eth0", "lo"):
                ip(f"-n {name} link set {device} up")

        def start(number, *arguments, names=None):
            """`names` is the file that it sees as /etc/hosts."""
            mount = ["sh", "-c", f'mount --bind {names} /etc/hosts && exec "$@"', "sh"] if names else []
            command = ["ip", "netns", "exec", hosts[number - 1], *mount, RECTOOL, *map(str, arguments)]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            )
            stack.callback(process.kill)
            return process

        yield start


def test_separate_servers_with_a_key(on_host):
    result(*job(*SETTINGS, output="local"))
    servers = [on_host(host, "serve-ps", "--listen", "0.0.0.0:7000", *KEY) for host in (1, 2)]
    command = [*job(*SETTINGS), "--servers", "198.18.0.1:7000,198.18.0.2:7000", "--worker-num", 2, "--json"]
    assert "refuses the connection" in finish(on_host(3, *command, "--rank", 1), 5)[0]["error"]
    workers = [on_host(host, *command, *KEY, "--rank", rank) for rank, host in enumerate((3, 2))]
    for process in workers:
        finish(process)
    assert [server.wait(timeout=60) for server in servers] == [0, 0]
    assert scores("run") == pytest.approx(scores("local"), abs=1e-4)


def test_ranks_that_meet_at_an_address(on_host):
    command = [*job(*SETTINGS), "--rendezvous", "198.18.0.1:7000", "--worker-num", 3, "--json", *KEY]
    ranks = [on_host(rank + 1, *command, "--rank", rank) for rank in range(3)]
    assert [finish(rank)[0] for rank in ranks][0]["rows_trained"] == 4000


def test_a_name_that_resolves_late_and_is_loopback_on_its_own_host(on_host):
    command = [*job(*SETTINGS), "--rendezvous", "first:7000", "--worker-num", 2, "--json", *KEY]
    ranks = [on_host(rank + 1, *command, "--rank", rank, names=write(f"names-{rank}", "")) for rank in range(2)]
    assert any("waiting for the name 'first'" in line for line in ranks[0].stderr)
    write("names-0", "127.0.1.1 first\n")
    write("names-1", "198.18.0.1 first\n")
    assert [finish(rank)[0] for rank in ranks][0]["rows_trained"] == 4000
