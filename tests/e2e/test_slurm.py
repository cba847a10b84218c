"""The fleet recipes on a real one-node Slurm, on loopback. Run as root, with CUVET_SLURM=1 and slurm-wlm installed."""

import os
import socket
import subprocess
import time

import pytest

import cuvet

pytestmark = pytest.mark.skipif(not os.environ.get("CUVET_SLURM"), reason="it starts daemons: set CUVET_SLURM=1")

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
AuthInfo=socket={directory}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
ReturnToService=2
StateSaveLocation={directory}
SlurmdSpoolDir={directory}
SlurmctldPidFile={directory}/controller.pid
SlurmdPidFile={directory}/node.pid
HealthCheckProgram={directory}/health-check
HealthCheckInterval=2
NodeName={host} NodeAddr=127.0.0.1
PartitionName=all Nodes=ALL Default=YES
"""


def test_slurm_health_check_drains_node_and_srun_writes_snapshot(tmp_path, example_fatbin):
    host = socket.gethostname().split(".")[0]
    (tmp_path / "slurm.conf").write_text(CONFIGURATION.format(host=host, directory=tmp_path))
    environment = os.environ | {"SLURM_CONF": str(tmp_path / "slurm.conf")}

    def install_health_check(count):
        script = (cuvet.SOURCE / "examples/slurm-health-check.sh").read_text()
        settings = f"expected_gpus={count} PATH={os.path.dirname(cuvet.COMMAND)}:$PATH"
        script = script.replace("expected_gpus=8", f"{settings}; export SLURM_CONF={tmp_path}/slurm.conf")
        (tmp_path / "draft").write_text(script)
        (tmp_path / "draft").chmod(0o755)
        (tmp_path / "draft").rename(tmp_path / "health-check")

    def wait_for_node_state(state):
        for _ in range(90):
            listing = subprocess.run(["sinfo", "-h", "-o", "%T %E"], env=environment, capture_output=True, text=True)
            if listing.stdout.startswith(state):
                return listing.stdout
            time.sleep(1)
        pytest.fail(f"the node never became {state}: {listing}")

    install_health_check(999)
    (tmp_path / "key").write_bytes(os.urandom(64))
    munge = [f"--{name}-file={tmp_path}/munge.{name}" for name in ["pid", "seed", "log"]]
    munge += [f"--socket={tmp_path}/munge.socket", f"--key-file={tmp_path}/key"]
    daemons = []
    try:
        for command in [["munged", "-F", "-f", *munge], ["slurmctld", "-D"], ["slurmd", "-D", "-N", host]]:
            daemons.append(subprocess.Popen(command, env=environment))
            time.sleep(1)
        assert "cuvet: error[gpus-missing]" in wait_for_node_state("drained")
        install_health_check(0)
        wait_for_node_state("idle ")

        subprocess.run(
            ["srun", cuvet.COMMAND, "snapshot", "-o", f"{tmp_path}/fleet/"], env=environment, check=True, timeout=60
        )
        assert cuvet.run_check(example_fatbin, targets=tmp_path / "fleet").result["machines"] == [socket.gethostname()]
    finally:
        for daemon in reversed(daemons):
            daemon.terminate()
            daemon.wait()
