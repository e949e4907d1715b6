"""The shipped scripts under Slurm, torchrun and MPI. Each has a network of its own, which leads nowhere. It needs root."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import RECTOOL, ROOT, checkpoints, click_job, job, result, tensor_bytes, wait_until, write
from processes import Processes, rectools_here, shape

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="making namespaces needs root")
EXAMPLES = ROOT / "examples/cluster"
TOOLS = ROOT / "build/venv-launchers/bin"
# Each pass over the data is slow until the file `fast` exists, so the job is still running when a test needs it.
CONFIG = """data: {train: train.csv, label: click, sparse: [user, shop], dense: [price], pipe_command: bash gate.sh}
model: {embedding_dim: 4, hidden: [8], dropout: 0.1}
train: {batch_size: 64, epochs: 200, optimizer: momentum, threads: 1}
cluster: {timeout_s: 5}
"""
SLURM_CONFIG = """ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={here}/munge.socket,cred_expire=5
StateSaveLocation={here}/state
SlurmdSpoolDir={here}/spool-%n
SlurmctldPidFile={here}/slurmctld.pid
SlurmdPidFile={here}/%n.pid
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2
NodeName=node[1-4] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[7001-7004] CPUs=16
PartitionName=all Nodes=ALL Default=YES
"""


class Host(Processes):
    """Network and host name namespaces, in which commands run."""

    def __enter__(self):
        super().__enter__()
        # Without an address beside 127.0.0.1, getaddrinfo finds no IPv4 address for anyone who asks with AI_ADDRCONFIG.
        # It needs an interface of its own, since Open MPI leaves out loopback where there are several addresses.
        setup = (
            "ip link set lo up && ip link add near type veth peer name far && ip address add 198.18.0.1/32 dev near"
            " && ip link set near up && ip link set far up && hostname localhost && echo && exec sleep inf"
        )
        self.holder = self.keep(["unshare", "--net", "--uts", "sh", "-c", setup], stdout=subprocess.PIPE)
        self.holder.stdout.readline()
        return self

    def keep(self, command, **options):
        process = self.enter_context(subprocess.Popen(command, text=True, stdin=subprocess.DEVNULL, **options))
        self.callback(process.terminate)
        return process

    def inside(self, command):
        return ["nsenter", "--target", str(self.holder.pid), "--net", "--uts", *map(str, command)]

    def launch(self, *command, **options):
        return self.keep(self.inside(command), **options)

    def ask(self, *command):
        return subprocess.run(self.inside(command), capture_output=True, text=True, timeout=120).stdout.strip()


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(RECTOOL).parent}:{os.environ['PATH']}:{TOOLS}")
    click_job()
    write("job.yaml", CONFIG)
    write("gate.sh", "[[ -e fast ]] || sleep 0.3; cat")
    with Host() as made:
        yield made


@pytest.fixture
def slurm(host, monkeypatch):
    here = Path.cwd()
    monkeypatch.setenv("SLURM_CONF", str(here / write("slurm.conf", SLURM_CONFIG.format(here=here))))
    Path(write("munge.key", os.urandom(128))).chmod(0o600)
    files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
    host.launch("munged", "--foreground", "--force", *(f"--{flag}={here}/munge.{name}" for flag, name in files.items()))
    wait_until(Path("munge.socket").exists)
    host.launch("slurmctld", "-D")
    for node in range(1, 5):
        host.launch("slurmd", "-D", "-N", f"node{node}")
    wait_until(lambda: host.ask("sinfo", "--noheader", "--format=%D %T") == "4 idle")
    yield host
    host.ask("scancel", "--partition=all")


def assert_as_unbroken(directory, ranks):
    report = json.loads(Path(directory, "result.json").read_text())
    assert report["stop_reason"] == "epochs" and report["cluster"]["workers"] == ranks
    assert tensor_bytes(report) == tensor_bytes(result(*job(output="unbroken"), *shape(ranks, ranks)))


def kill_a_rank(variable):
    pid = next(pid for pid, _ in rectools_here() if variable in Path(f"/proc/{pid}/environ").read_text().split("\0"))
    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("trouble", ["none", "a killed task", "the time limit"])
def test_a_slurm_job_ends_with_the_bytes_of_an_unbroken_run(slurm, trouble):
    number = slurm.ask("sbatch", "--parsable", "--time=30", EXAMPLES / "slurm.sh")
    directory = f"runs/{number}"
    wait_until(lambda: checkpoints(directory))
    if trouble == "a killed task":
        kill_a_rank("SLURM_PROCID=2")
    if trouble == "the time limit":
        slurm.ask("scontrol", "update", f"JobId={number}", "TimeLimit=2")
        wait_until(lambda: "Restarts=1" in slurm.ask("scontrol", "show", "job", number))
        slurm.ask("scontrol", "update", f"JobId={number}", "TimeLimit=30")
    write("fast", "")
    wait_until(lambda: not slurm.ask("squeue", "--noheader"), 600)
    assert "JobState=COMPLETED" in slurm.ask("scontrol", "show", "job", number)
    assert ("resuming from" in Path(f"slurm-{number}.out").read_text()) == (trouble != "none")
    assert_as_unbroken(directory, 4)


def test_in_a_slurm_shell_a_command_runs_alone_and_srun_starts_a_cluster(slurm):
    train = "rectool train -c job.yaml --set train.epochs=1 cluster.startup_timeout_s=20 --output"
    write("typed.sh", f"(($SLURM_PROCID > 0)) && exit; {train} alone && srun --overlap -n2 env {train} both; true")
    terminal = "import pty, sys; pty.spawn(sys.argv[1:], stdin_read=lambda _: b'')"
    slurm.ask(sys.executable, "-c", terminal, "srun", "-n2", "--pty", "bash", "typed.sh")
    slurm.ask("srun", "-n3", "--mpi=pmi2", *train.split(), "pmi2")
    reports = [json.loads(Path(name, "result.json").read_text()) for name in ("alone", "both", "pmi2")]
    assert [report.get("cluster", {}).get("workers") for report in reports] == [None, 2, 3]


def test_the_restart_of_torchrun_resumes(host):
    process = host.launch(EXAMPLES / "torchrun.sh", stderr=subprocess.PIPE)
    wait_until(lambda: checkpoints("runs/first"))
    kill_a_rank("RANK=1")
    write("fast", "")
    assert "resuming from" in process.communicate(timeout=300)[1] and process.returncode == 0
    assert_as_unbroken("runs/first", 2)


def test_the_mpirun_script_saves_on_sigterm(host, monkeypatch):
    for name in ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"):
        monkeypatch.setenv(name, "1")
    process = host.launch(EXAMPLES / "mpirun.sh")
    wait_until(lambda: checkpoints("runs/towers"))
    process.terminate()
    process.wait(timeout=100)
    report = json.loads(Path("runs/towers/result.json").read_text())
    assert (report["stop_reason"], report["steps"]) == ("interrupted", checkpoints("runs/towers")[-1])


def test_two_mpich_jobs_in_one_directory_do_not_meet(host):
    train = ["mpiexec.hydra", "-n", 2, "rectool", "train", "-c", "job.yaml", "--json"]
    jobs = [host.launch(*train, stdout=subprocess.PIPE) for _ in range(2)]
    wait_until(lambda: len(list(Path("runs").glob(".rendezvous-*"))) == 2)
    write("fast", "")
    assert len({json.loads(each.communicate(timeout=300)[0])["output"] for each in jobs}) == 2


def test_the_kubernetes_manifest_fits_the_schema_of_the_api():
    check = [TOOLS / "kubernetes-validate", "--strict", EXAMPLES / "kubernetes.yaml"]
    done = subprocess.run(check, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("passed for resource") == 2, done.stdout + done.stderr
