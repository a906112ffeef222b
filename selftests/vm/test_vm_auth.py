# SPDX-License-Identifier: MIT
"""DH-HMAC-CHAP between the stock 6.12 driver and bpe-target, with secrets from nvme-cli."""

import re
import subprocess
from pathlib import Path

import pytest

from deps import debian
from vm import qemu, target

RUN = Path(__file__).with_name("run")

SCRIPT = """
    printf 'Hello world' >/mnt/bpe/hello
    tokenize() { echo "$1:" $(bpe encode --backend device /mnt/bpe/hello); }
    proofs() { dmesg | grep -c 'nvme0: qid 0: controller authenticated'; }
    attempt() {
        name=$1 id=b9e00000-0000-4000-8000-0000000000$2
        shift 2
        dmesg >/tmp/before
        nvme connect $where -i 1 -k 30 -q "nqn.2026-12.io.bpe:$name" -I $id "$@" >/tmp/said 2>&1
        echo "$name: $?" $(cat /tmp/said; dmesg | tail -n +$(($(wc -l </tmp/before) + 1)))
        [ ! -e /sys/class/nvme/nvme1 ] || nvme disconnect -d nvme1
    }

    everything() {
        set -- $portal -q nqn.2026-12.io.bpe:one-way -I b9e00000-0000-4000-8000-000000000009 "$@"
        echo "discover:" $(nvme discover "$@" 2>&1)
        nvme connect-all "$@" -i 1 -k 30
        for controller in /sys/class/nvme/nvme[1-9]; do
            echo "connect-all:" $(cat $controller/subsysnqn $controller/state)
            nvme disconnect -d ${controller##*/}
        done
    }

    tokenize first
    secret=$(cat /sys/class/nvme/nvme0/dhchap_secret)
    printf %s "$secret" >/sys/class/nvme/nvme0/dhchap_secret
    for _ in $(seq 200); do [ "$(proofs)" = 2 ] && break; sleep 0.1; done
    echo "proofs: $(proofs)"
    tokenize again
"""


def generate(transform):
    argv = ["/usr/sbin/nvme", "gen-dhchap-key", f"--hmac={transform}", "--nqn=nqn.any"]
    return subprocess.check_output(argv, text=True).strip()


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    debian.install(debian.VM)
    plain, sha256, sha384, sha512 = map(generate, range(4))
    # For each host: the secrets in the target's file, and the host's own options.
    hosts = {
        "one-way": (plain, f"-S {plain}"),
        "mutual": (f"{sha512} {plain}", f"-S {sha512} -C {plain}"),
        "wrong": (plain, f"-S {sha256}"),
        "missing": (plain, ""),
        "unknown": ("", f"-S {plain}"),
        "impostor": (f"{plain} {sha256}", f"-S {plain} -C {sha384}"),
    }
    lines = [f"nqn.2026-12.io.bpe:{name} {known}\n" for name, (known, _) in hosts.items() if known]
    secrets = tmp_path_factory.mktemp("auth") / "secrets"
    secrets.touch(0o600)
    secrets.write_text("".join([f"nqn.2026-12.io.bpe:guest {sha256} {sha384}\n", *lines]))

    # nvme-cli 2.3 makes one connection to an address, so these take turns on the second.
    address = qemu.TARGET_ADDRESSES[1]
    script = f"portal='-t tcp -a {address} -s {qemu.TARGET_PORT}'\n"
    script += f'where="$portal -n {target.NQN}"'
    script += SCRIPT
    for number, (name, (_, args)) in enumerate(hosts.items(), 10):
        script += f"attempt {name} {number} {args}\n"
    script += f"everything -S {plain}\n"
    argv = [
        *(RUN, "--timeout=300", "--kernel=6.12", "--size=300M", "--verbose"),
        *(f"--target-arg=--secrets={secrets}", "--target-arg=--connect-timeout=60"),
        f"--target-arg=--advertise={address}:{qemu.TARGET_PORT}",
        f"--connect-arg=--dhchap-secret={sha256}",
        f"--connect-arg=--dhchap-ctrl-secret={sha384}",
    ]
    done = subprocess.run([*argv, "--", "sh", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {"log": done.stderr, **dict(re.findall(r"^(\S+): (.*)$", done.stdout, re.M))}


def test_tokenizes_before_and_after_reauthentication(guest):
    assert (guest["first"], guest["proofs"], guest["again"]) == ("15496 995", "2", "15496 995")
    assert "refused nqn.2026-12.io.bpe:guest" not in guest["log"]


def test_discover_and_connect_all(guest):
    assert f"subnqn: {target.NQN}" in guest["discover"]
    assert guest["connect-all"] == f"{target.NQN} live"


@pytest.mark.parametrize("host", ["one-way", "mutual"])
def test_admitted(guest, host):
    assert guest[host].startswith("0 ")
    assert "authenticated with hash hmac(sha512) dhgroup ffdhe3072" in guest[host]
    assert ("controller authenticated" in guest[host]) == (host == "mutual")


@pytest.mark.parametrize(
    "host, kernel_says, target_says",
    [
        ("wrong", "authentication failed", "wrong: wrong secret"),
        ("missing", "no key", ""),
        ("unknown", "authentication failed", "unknown: it is not in"),
        ("impostor", "controller authentication failed", "impostor: it gave up"),
    ],
)
def test_refused(guest, host, kernel_says, target_says):
    assert not guest[host].startswith("0 ")
    assert kernel_says in guest[host]
    assert target_says in guest["log"]
