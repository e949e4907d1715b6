"""Clusters of separate processes on loopback, and a network that misbehaves."""

import contextlib
import heapq
import itertools
import json
import random
import socket
import subprocess
import threading
import time
from pathlib import Path

import zmq
from harness import RECTOOL, SANITIZED, start

# Long enough that a busy machine is not a dead peer.
TIMEOUT = 6 if SANITIZED else 2


class Processes(contextlib.ExitStack):
    """Kills whatever is left of the processes that it started."""

    def start(self, *arguments, **options):
        process = self.enter_context(start(*arguments, **options))
        self.callback(process.kill)
        return process

    def server(self, *options, listen="127.0.0.1:0", **popen):
        process = self.start("serve-ps", "--listen", listen, "--threads", 1, *options, **popen)
        process.address = process.stdout.readline().strip()
        return process

    def worker(self, command, addresses, rank, count, **popen):
        return self.start(
            *command, "--servers", ",".join(addresses), "--worker-num", count, "--rank", rank, "--json", **popen
        )

    def cluster(self, command, workers, servers):
        started = [self.server() for _ in range(servers)]
        addresses = [server.address for server in started]
        return [self.worker(command, addresses, rank, workers) for rank in range(workers)], started


def finish(process, code=0):
    """Its JSON, if it printed any, and its log."""
    output, log = process.communicate(timeout=200)
    assert process.returncode == code, log
    return json.loads(output or "null"), log


def shape(workers, servers):
    return ["--worker-num", workers, "--server-num", servers]


def in_mode(mode):
    """Without a pace, a test's small data would be trained as in sync."""
    pace = {"sync": [], "async": ["cluster.max_staleness=2"], "geo": ["cluster.geo_step=4"]}[mode]
    return [f"cluster.mode={mode}", *pace]


def mpirun(ranks, *arguments):
    command = [
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "oob_tcp_if_include",
        "lo",
        "-n",
        ranks,
        RECTOOL,
        *arguments,
        "--json",
    ]
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=250, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def rectools_here():
    """The processes that are running rectool in this test's directory."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == Path.cwd() and (process / "exe").readlink().name == "rectool":
                found.append((int(process.name), (process / "cmdline").read_text().split("\0")))
    return found


class BadNetwork(contextlib.AbstractContextManager):
    """Stands before a server. Drops, delays and repeats messages in both directions, and cuts connections."""

    def __init__(self, server, seed):
        self.server, self.draw, self.faults = server, random.Random(seed), set()
        self.context = zmq.Context()
        self.context.setsockopt(zmq.LINGER, 0)
        self.front = self.context.socket(zmq.ROUTER)
        self.address = f"127.0.0.1:{self.front.bind_to_random_port('tcp://127.0.0.1')}"
        self.backs, self.queue, self.order, self.running = {}, [], itertools.count(), True
        self.thread = threading.Thread(target=self.relay)
        self.thread.start()

    def __exit__(self, *_):
        self.running = False
        self.thread.join()
        self.context.destroy()

    def back(self, route):
        if route not in self.backs:
            self.backs[route] = self.context.socket(zmq.DEALER)
            self.backs[route].connect(f"tcp://{self.server}")
        return self.backs[route]

    def disturb(self, route, to_server, frames):
        fault = self.draw.choices(["none", "drop", "delay", "repeat", "cut"], [85, 3, 5, 6, 1])[0]
        self.faults.add(fault)
        if fault == "cut" and route in self.backs:
            self.backs.pop(route).close()
        for delay in {"drop": [], "delay": [self.draw.uniform(0, 0.05)], "repeat": [0, self.draw.uniform(0, 0.05)]}.get(
            fault, [0]
        ):
            heapq.heappush(self.queue, (time.monotonic() + delay, next(self.order), route, to_server, frames))

    def relay(self):
        while self.running:
            ready = zmq.select([self.front, *self.backs.values()], [], [], 0.002)[0]
            arrived = [(route, False, back.recv_multipart()) for route, back in self.backs.items() if back in ready]
            if self.front in ready:
                route, *frames = self.front.recv_multipart()
                arrived.append((route, True, frames))
            for message in arrived:
                self.disturb(*message)
            while self.queue and self.queue[0][0] <= time.monotonic():
                _, _, route, to_server, frames = heapq.heappop(self.queue)
                self.back(route).send_multipart(frames) if to_server else self.front.send_multipart([route, *frames])


class Forwarder(contextlib.AbstractContextManager):
    """Passes TCP on to a server, each connection at so many bytes a second. While there is no server, it hangs up."""

    def __init__(self, server=None, bytes_per_second=1e9):
        self.server, self.rate = server, bytes_per_second
        self.front = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.front.getsockname()[1]}"
        self.hang_ups = 0
        threading.Thread(target=self.accept, daemon=True).start()

    def __exit__(self, *_):
        self.front.shutdown(socket.SHUT_RDWR)
        self.front.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.front.accept()
                if self.server is None:
                    self.hang_ups += 1
                    client.close()
                    continue
                back = socket.create_connection(self.server.split(":"))
                for ends in ((client, back), (back, client)):
                    threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, target):
        with contextlib.suppress(OSError), source:
            while data := source.recv(16384):
                time.sleep(len(data) / self.rate)
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


def free_addresses(*hosts):
    sockets = [socket.create_server((host, 0)) for host in hosts]
    addresses = ["{}:{}".format(*each.getsockname()) for each in sockets]
    for each in sockets:
        each.close()
    return addresses
