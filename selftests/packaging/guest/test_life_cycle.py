# SPDX-License-Identifier: MIT
"""Install, use, upgrade and purge the packages in one guest.  Each test needs those before it.

BPE_OLD_DEBS may name a folder with an earlier release's packages, for the upgrade to start from.
"""

import json
import os
import time
from pathlib import Path

import pytest
from machine import boot

from deps import cache, vocab
from vm.target import NQN

SAMPLE = cache.CHECKOUT / "selftests/data/sample.txt"
STATE = "/var/lib/bpe-target"
PACKAGES = "bpe-dkms libbpe0 libbpe-dev bpe bpe-arrow bpe-target"
ENCODE = "bpe encode --backend device /mnt/sample.txt"
PROMPT = "bpe prompt --backend device --file /mnt/sample.txt"
SIDECAR = "bpe-sidecar@corpus"
# nvmet gets a port of its own, so that the stand-alone target can run too.
START_NVMET = f"""
    modprobe nvmet-tcp
    mountpoint -q /sys/kernel/config || mount -t configfs config /sys/kernel/config
    cd /sys/kernel/config/nvmet; subsystem=$PWD/subsystems/{NQN}
    mkdir $subsystem $subsystem/namespaces/1 ports/1
    cd $subsystem; echo 1 >attr_allow_any_host; echo 32767 >attr_cntlid_max
    echo /dev/vdb >namespaces/1/device_path; echo 1 >namespaces/1/enable
    cd ../../ports/1; echo tcp >addr_trtype; echo ipv4 >addr_adrfam
    echo 127.0.0.1 >addr_traddr; echo 4422 >addr_trsvcid; ln -s $subsystem subsystems/"""
# The second call waits for the events that the rules of the first events triggered.
SETTLE = "udevadm settle; udevadm settle"
# A newer kernel than the running one, without an export that the module needs.
UNFIT = "99.0.0-1-amd64"
ADD_UNFIT_KERNEL = f"""
    mkdir -p /lib/modules/{UNFIT}/build; touch /boot/config-{UNFIT}; cd /lib/modules/{UNFIT}/build
    headers=/lib/modules/$(uname -r)/build
    ln -s $headers/Makefile $headers/include .
    grep -vw nvme_init_request $headers/Module.symvers >Module.symvers"""
LACKS = f"{UNFIT}/build, which lacks: an export of nvme_init_request"


def write_pcre2_vocab(path):
    """Use an unusual pattern, since the usual ones have their own splitters and bypass PCRE2."""
    model = json.loads(vocab.gpt2().read_text())
    split = {"type": "Split", "pattern": {"Regex": "[a-m]+|[^a-m]+"}, "behavior": "Isolated"}
    steps = [{**split, "invert": False}, {**model["pre_tokenizer"], "use_regex": False}]
    model["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    path.write_text(json.dumps(model))
    return path


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    debs = Path(os.environ["BPE_DEBS"]).glob("*.deb")
    (folder / "old").symlink_to(Path(os.getenv("BPE_OLD_DEBS", os.environ["BPE_DEBS"])).absolute())
    payload = [*debs, folder / "old", vocab.gpt2(), SAMPLE, Path(__file__).with_name("ids.c")]
    with boot(folder, [*payload, write_pcre2_vocab(folder / "pcre2.json")]) as machine:
        yield machine


@pytest.fixture(scope="module")
def ids():
    bpe = Path(os.environ["BPE_BUILD"], "bin/bpe")
    return cache.run(bpe, "encode", "--backend", "host", "--vocab", vocab.gpt2(), SAMPLE).strip()


def eventually(guest, script):
    deadline = time.monotonic() + 180
    while guest.attempt(script)[0] and time.monotonic() < deadline:
        time.sleep(1)
    return guest.run(script)


def serve(guest, options):
    setting = f'BPE_TARGET_OPTIONS="--vocab {STATE}/tokenizer.json {options}"'
    guest.run(f"echo '{setting}' >/etc/default/bpe-target; systemctl restart bpe-target")
    eventually(guest, f"grep ' 0100007F:{4420:X} 00000000:0000 0A' /proc/net/tcp")


def main_pid(guest, service):
    return guest.run(f"systemctl show --value -p MainPID {service}")


def connect(guest, port=4420):
    # A busy host can starve an emulated guest for longer than the usual keep-alive time.
    guest.run(f"modprobe nvme-tcp; nvme connect -t tcp -a 127.0.0.1 -s {port} -n {NQN} -k 60")
    eventually(guest, "test -b /dev/nvme1n1")
    guest.run(SETTLE)


def disconnect(guest):
    guest.run(f"! mountpoint -q /mnt || umount /mnt; nvme disconnect -n {NQN}; {SETTLE}")


def make_file_system(guest, device):
    guest.run(f"mkfs.ext4 -qF {device}; mount {device} /mnt; chmod 1777 /mnt; cp sample.txt /mnt")


def assert_not_attached(guest, device):
    assert guest.attempt(f"bpe detach {device}") == (1, f"bpe: {device} is not attached")


def test_the_target_stays_off_until_configured(guest):
    guest.run("dpkg -i libbpe0_*.deb libbpe-dev_*.deb bpe_*.deb bpe-arrow_*.deb bpe-target_*.deb")
    assert guest.attempt("systemctl is-active bpe-target")[1] == "inactive"
    assert guest.attempt("systemctl is-enabled bpe-target")[1] == "disabled"
    guest.attempt("systemctl start bpe-target")
    eventually(guest, "journalctl -u bpe-target | grep 'both --vocab and --backing are required'")


def test_the_service_runs_confined_and_with_the_jit(guest):
    guest.run(f"""
        install -m 644 tokenizer.json pcre2.json {STATE}
        runuser -u bpe-target -- truncate -s 64M {STATE}/disk.img
        systemctl enable bpe-target""")
    serve(guest, f"--backing {STATE}/disk.img --vocab {STATE}/pcre2.json")
    process = "/proc/" + main_pid(guest, "bpe-target")
    status = guest.run(f"cat {process}/status")
    assert f"Uid:\t{guest.run('id -u bpe-target')}\t" in status
    for line in ("CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
        assert line in status
    assert " rwxp " in guest.run(f"cat {process}/maps")
    # The target tries its decoders before it listens, and logs only a failure.
    assert "must decode" not in guest.run("journalctl -u bpe-target")
    assert "10" in guest.run(f"cut -d' ' -f19 {process}/task/*/stat").split()


def test_a_disk_that_precedes_the_module_connects(guest):
    connect(guest)
    guest.run(f"echo , | sfdisk -q /dev/nvme1n1; {SETTLE}")
    make_file_system(guest, "/dev/nvme1n1p1")
    assert guest.run("cat /sys/block/nvme1c1n1/hidden") == "1"
    assert "modprobe bpe" in guest.attempt("bpe doctor /mnt")[1]


def test_dkms_builds_signs_and_loads_the_module(guest):
    guest.run(ADD_UNFIT_KERNEL)
    log = guest.run("dpkg -i bpe-dkms_*.deb || { cat /var/lib/dkms/bpe/*/build/make.log; false; }")
    assert log.count(LACKS) == 1
    guest.run(SETTLE)
    assert guest.run("dkms status bpe").endswith(": installed")
    assert guest.run("modinfo -F signer bpe") == "DKMS module signing key"
    assert guest.run("stat -c '%U %G %a' /dev/bpe") == "root bpe 660"


def test_the_hooks_of_an_unfit_kernel_succeed(guest):
    for hook in "postinst.d", "header_postinst.d":
        assert guest.run(f"/etc/kernel/{hook}/dkms {UNFIT}").count(LACKS) == 1
    assert UNFIT not in guest.run("dkms status bpe")
    guest.run(f"rm -r /lib/modules/{UNFIT} /boot/config-{UNFIT}")


def test_only_the_group_tokenizes_on_the_disk_that_udev_attached(guest, ids):
    guest.run("useradd -G bpe member; useradd stranger")
    assert guest.run(f"runuser -u member -- {ENCODE}") == ids
    status, output = guest.attempt(f"runuser -u stranger -- {ENCODE}")
    assert status == 1
    assert "/dev/bpe" in output
    assert "usermod -aG bpe stranger" in guest.attempt("runuser -u stranger -- bpe doctor /mnt")[1]


def test_the_rule_skips_paths_partitions_and_other_drives(guest):
    names = ["nvme1n1", "nvme1c1n1", "nvme1n1p1", "nvme0n1"]
    runs = [
        n for n in names if "run: '/usr/bin/bpe" in guest.run(f"udevadm test /sys/class/block/{n}")
    ]
    assert runs == ["nvme1n1"]
    assert guest.attempt("bpe attach --extended-only /dev/nvme0n1")[0] == 1
    assert_not_attached(guest, "/dev/nvme0n1")


def test_a_program_builds_with_pkg_config(guest):
    guest.run("cc -o ids ids.c $(pkg-config --cflags --libs libbpe)")
    assert guest.run("./ids /dev/nvme1n1 /mnt 'Hello world'").split() == ["15496", "995"]


def test_a_detach_lasts_until_the_module_is_loaded_again(guest, ids):
    guest.run(f"bpe detach /dev/nvme1n1; udevadm trigger --action=change /dev/nvme1n1; {SETTLE}")
    assert_not_attached(guest, "/dev/nvme1n1")
    guest.run(f"rmmod bpe; systemctl restart systemd-modules-load; {SETTLE}")
    assert guest.run(ENCODE) == ids


def test_the_model_alone_attaches_nothing(guest):
    disconnect(guest)
    serve(guest, f"--backing {STATE}/disk.img --base-only")
    connect(guest)
    assert_not_attached(guest, "/dev/nvme1n1")


def test_a_block_device_is_served_and_attached_on_connect(guest, ids):
    disconnect(guest)
    assert guest.attempt("runuser -u bpe-target -- test -r /dev/vdb")[0] == 1
    guest.run("""
        echo 'KERNEL=="vdb", OWNER="bpe-target"' >/etc/udev/rules.d/99-backing.rules
        udevadm control --reload; udevadm trigger --settle /dev/vdb""")
    serve(guest, "--backing /dev/vdb")
    connect(guest)
    make_file_system(guest, "/dev/nvme1n1")
    assert guest.run(f"runuser -u member -- {ENCODE}") == ids


def test_the_sidecar_is_attached_when_its_path_connects(guest, ids):
    disconnect(guest)
    guest.run("systemctl stop bpe-target")
    guest.run(START_NVMET)
    guest.run(f"""
        printf '%s\\n' NQN={NQN} 'BPE_TARGET_OPTIONS="--vocab {STATE}/tokenizer.json"' \\
            >/etc/default/bpe-sidecar-corpus
        systemctl start {SIDECAR} || {{ journalctl -u {SIDECAR}; false; }}""")
    connect(guest, 4422)
    guest.run("mount /dev/nvme1n1 /mnt")
    assert_not_attached(guest, "/dev/nvme1n1")
    connect(guest, 4421)
    assert eventually(guest, f"runuser -u member -- {ENCODE}") == ids

    guest.run(f"rmmod bpe; modprobe bpe; {SETTLE}")
    assert guest.run(f"runuser -u member -- {PROMPT}") == ids


def test_an_upgrade_restarts_the_sidecar(guest, ids):
    old_pid = main_pid(guest, SIDECAR)
    guest.run("dpkg -i bpe-target_*.deb")
    assert main_pid(guest, SIDECAR) not in (old_pid, "0")
    assert eventually(guest, f"runuser -u member -- {ENCODE}") == ids


def purge_and_check(guest):
    guest.run(f"rm {STATE}/*.json; dpkg --purge {PACKAGES}")
    left = guest.run("find /etc /usr /var /dev -name '*bpe*' -o -path '*/bpe-target/*'")
    assert [path for path in left.split() if "libperl" not in path] == [STATE, f"{STATE}/disk.img"]
    assert guest.attempt("test -d /sys/module/bpe")[0] == 1
    assert guest.attempt("systemctl is-active bpe-target")[1] == "inactive"
    assert "libbpe" not in guest.run("ldconfig -p")
    assert "Call Trace" not in guest.run("dmesg")


def test_purge_leaves_only_the_data(guest):
    disconnect(guest)
    guest.run("rm /etc/default/bpe-sidecar-corpus")
    # Both services are running when the packages go.
    serve(guest, f"--backing {STATE}/disk.img")
    purge_and_check(guest)
    assert main_pid(guest, SIDECAR) == "0"


def test_an_upgrade_leaves_an_unconfigured_target_off(guest):
    guest.run("dpkg -i old/bpe-target_*.deb; dpkg -i bpe-target_*.deb")
    assert guest.attempt("systemctl is-active bpe-target")[1] == "inactive"
    assert guest.attempt("systemctl is-enabled bpe-target")[1] == "disabled"
    guest.run("dpkg --purge bpe-target")


def test_an_upgrade_restarts_the_target_and_keeps_its_settings(guest, ids):
    guest.run(f"dpkg -i old/*.deb; install -m 644 tokenizer.json {STATE}")
    guest.run("systemctl enable bpe-target")
    serve(guest, f"--backing {STATE}/disk.img")
    connect(guest)
    guest.run("mount /dev/nvme1n1p1 /mnt")
    old_pid, settings = main_pid(guest, "bpe-target"), guest.run("cat /etc/default/bpe-target")

    guest.run("dpkg -i *.deb")
    assert main_pid(guest, "bpe-target") not in (old_pid, "0")
    assert guest.run("systemctl is-enabled bpe-target") == "enabled"
    assert guest.run("cat /etc/default/bpe-target") == settings
    assert guest.run("dkms status bpe").endswith(": installed")
    assert eventually(guest, f"runuser -u member -- {ENCODE}") == ids
    guest.run(f"rmmod bpe; modprobe bpe; {SETTLE}")
    assert guest.run(f"runuser -u member -- {PROMPT}") == ids
    disconnect(guest)
    purge_and_check(guest)
