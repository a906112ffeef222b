# SPDX-License-Identifier: MIT
"""The sidecar, beside a folder that is laid out like nvmet's settings."""

import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
import uuid
from pathlib import Path

import dhchap
import nvme_tcp as nvme
import nvmet_tree as nvmet
import pytest
from conftest import Target
from nvme_tcp import Command
from nvmet_tree import TEXT, Tree, counting, eventually, fence, offer, put, writing, written

OWN, OURS, OTHER = (dhchap.Secret(bytes([n]) * 32) for n in range(1, 4))


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


@pytest.fixture
def command(tree):
    program = Path(os.environ["BPE_BUILD"]) / "bin/bpe-target"
    small = ["--vocab", os.environ["BPE_VOCAB"], "--workers", "2", "--max-streams", "0"]
    return [program, *small, "--nvmet-root", tree.root, "--beside-nvmet", nvme.NQN]


@pytest.fixture
def sidecar(command, tree):
    started = []

    def launch(*options):
        started.append(Target([*command, *options], tree.backing))
        return started[-1]

    yield launch
    for target in started:
        target.stop()


def refusal(command, *options, status=1):
    argv = [*command, "--listen", "127.0.0.1:0", *options]
    result = subprocess.run(argv, capture_output=True, text=True, timeout=60)
    assert result.returncode == status, result.stderr
    return result.stderr


def is_locked(path):
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def test_it_looks_like_one_more_path_of_nvmets_disks(tree, sidecar, gpt2):
    tree.add(70000, b"other words here", nguid=9)
    tree.add(3)
    put(tree.namespace(3), enable=0)
    settings = tree.contents()
    target = sidecar()
    host = target.host()

    controller = host.identify(1)
    assert controller[4:64].split() == [b"f00d", b"Linux"]
    assert 32767 < host.id <= 0xFFEF
    has_ana, has_write_cache = controller[76] & 8, controller[525] & 1
    assert has_ana and has_write_cache
    assert host.namespaces() == [1, 70000]
    assert host.identify(3, 1)[:40] == b"\3\x10\0\0" + uuid.UUID(int=1).bytes + bytes(20)
    assert host.identify(3, 70000)[20:40] == b"\2\x10\0\0" + uuid.UUID(int=9).bytes
    assert struct.unpack_from("<Q84xI34xB", host.identify(0, 1)) == (256, 1, 12)
    inaccessible = 3
    log = struct.unpack("<8xH6xII8xB15x3I", host.log(0xC, 60).data)
    assert log == (1, 1, 2, inaccessible, 1, 70000, 0)

    assert host.io.ok(counting(host, 70000, 16)).result == nvme.VALID | 3
    host.io.ok(writing(host))
    assert written(tree.backing) == gpt2(TEXT)
    target.stop()
    assert tree.contents() == settings


def test_it_serves_no_ordinary_io_and_no_host_that_would_not_fence(tree, sidecar):
    before = tree.backing.read_bytes()
    host = sidecar().host()
    for cmd in [
        Command(nvme.READ, read=nvmet.BLOCK),
        Command(nvme.WRITE, data=b"\7" * nvmet.BLOCK),
        Command(nvme.WRITE_ZEROES),
        Command(nvme.DSM, [0, 4], struct.pack("<IIQ", 0, 1, 0)),
        Command(nvme.FLUSH),
    ]:
        assert host.io.run(cmd).status == nvmet.ANA_INACCESSIBLE
    for cmd in [
        nvme.base_form([(0, 1)], [(nvmet.OUT, 1)]),
        writing(host, bytes(16), flags=0),
        writing(host, b"another server's"),
    ]:
        assert host.io.run(cmd).status == nvme.WRITE_PROTECTED
    assert host.io.run(fence(b"another server's")).status == nvme.INVALID_FIELD
    assert tree.backing.read_bytes() == before


def test_read_only_cannot_write_but_leaves_the_disk_writable(tree, sidecar, gpt2):
    host = sidecar("--read-only").host()
    features, fence_id = offer(host)
    assert features & nvmet.FEAT_FENCE and features & nvmet.FEAT_READ_ONLY
    write_protected = host.identify(0, 1)[99] & 1
    assert not write_protected
    assert host.io.ok(counting(host)).result == nvme.VALID | len(gpt2(TEXT))
    assert host.io.run(writing(host)).status == nvme.WRITE_PROTECTED
    host.io.ok(fence(fence_id))
    # The kernel gives a read lease only on a file that nobody has open for writing.
    with tree.backing.open("rb") as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)


def test_it_prints_the_commands_that_clear_its_way(tree, command, sidecar):
    put(tree.subsystem, attr_cntlid_max=65519, attr_pi_enable=1)
    put(tree.subsystem / "passthru", enable=1)
    put(tree.namespace(), buffered_io=1, resv_enable=1, device_path=tree.backing.name)
    settings = tree.contents()
    lines = refusal(command).splitlines()
    assert tree.contents() == settings

    causes = ["controller ids", "passes commands", "protection", "folder", "page cache", "reserve"]
    assert all(cause in line for cause, line in zip(causes, lines[::2], strict=True))
    subprocess.run(["sh", "-ec", "\n".join(lines[1::2])], cwd=tree.folder, check=True)
    assert sidecar().host().namespaces() == [1]


def test_it_names_what_is_missing_or_does_not_apply(tree, command):
    for option in ("--backing=x", "--secrets=x", "--lba=512", "--nsid=1", "--buffered"):
        assert f"{option.split('=')[0]} does not go with" in refusal(command, option, status=2)
    tree.backing.unlink()
    assert f"{tree.backing}: No such file" in refusal(command)
    hint = refusal([*command[:-1], "misspelt"]).splitlines()[1]
    assert subprocess.check_output(hint, shell=True, text=True) == f"{nvme.NQN}\n"


def test_its_controller_ids_stay_clear_of_nvmets(tree, sidecar):
    put(tree.subsystem, attr_cntlid_min=100, attr_cntlid_max=65519)
    target = sidecar()
    host = target.host()
    assert host.id < 100
    put(tree.subsystem, attr_cntlid_max=20000, attr_cntlid_min=1)
    assert host.admin.hung_up()
    assert target.host().id > 20000


def test_it_admits_whom_nvmet_admits(tree, sidecar):
    def connect(name):
        queue = nvme.Queue(target.port)
        return queue, queue.connect(nvme.NQN, host=name).status

    put(tree.subsystem, attr_allow_any_host=0)
    plain = tree.allow("nqn.plain", dhchap_key="", dhchap_ctrl_key="")
    tree.allow("nqn.old-kernel")
    tree.allow("nqn.damaged", dhchap_key="DHHC-1:00:damaged:")
    tree.allow(nvme.HOST_NQN, dhchap_key=OWN, dhchap_ctrl_key=OURS)
    target = sidecar()
    assert connect("nqn.stranger")[1] == connect("nqn.damaged")[1] == nvmet.INVALID_HOST

    keyed, _ = connect(nvme.HOST_NQN)
    assert keyed.run(nvme.ENABLE).status == nvme.AUTH_REQUIRED
    dhchap.Transaction(keyed).run(OWN, OURS)
    with pytest.raises(dhchap.RefusedError):
        dhchap.Transaction(connect(nvme.HOST_NQN)[0]).run(OTHER)

    removed, gains_secret = (target.host(name=f"nqn.{name}") for name in ("plain", "old-kernel"))
    plain.unlink()
    put(tree.root / "hosts/nqn.old-kernel", dhchap_key=OTHER)
    assert removed.io.hung_up() and gains_secret.io.hung_up()
    assert connect("nqn.plain")[1] == nvmet.INVALID_HOST
    keyed.ok(nvme.ENABLE)

    shutil.rmtree(tree.subsystem)
    assert keyed.hung_up()
    target.stop()
    assert "DHHC" not in target.log


def test_it_announces_a_new_size_only_when_nvmet_does(tree, sidecar):
    target = sidecar()
    host = target.host()
    event = host.await_event()
    os.truncate(tree.backing, 2 * nvmet.SIZE)
    assert struct.unpack_from("<Q", host.identify(0, 1)) == (512,)
    assert host.changed_namespaces() == [] and event not in host.admin.replies
    put(tree.namespace(), revalidate_size=1)
    assert host.admin.wait(event).status == 0
    assert host.changed_namespaces() == [1]


def test_it_follows_namespaces_that_come_and_go(tree, sidecar, gpt2):
    target = sidecar()
    host = target.host()
    tree.add(2)
    eventually(lambda: host.namespaces() == [1, 2])

    put(tree.namespace(2), enable=0, buffered_io=1)
    put(tree.namespace(2), enable=1)
    target.expect("page cache")
    assert host.namespaces() == [1]

    put(tree.namespace(), enable=0)
    eventually(lambda: not is_locked(tree.backing))
    new = tree.new_backing("new.img", b"next text")
    put(tree.namespace(), device_path=new, device_uuid=uuid.UUID(int=7), enable=1)
    target.expect("served from .*new.img")
    host = target.host()
    assert host.identify(3, 1)[4:20] == uuid.UUID(int=7).bytes
    host.io.ok(writing(host))
    assert (written(tree.backing), written(new)) == ([], gpt2(b"next text"))


def test_it_takes_a_file_that_was_moved_into_place_only_after_nvmet(tree, sidecar):
    target = sidecar()
    host = target.host()
    cmd = writing(host)
    tree.new_backing("new.img").rename(tree.backing)
    assert host.io.run(cmd).status == nvme.INVALID_NS
    tree.add(2)
    target.expect("has been replaced")
    fix = target.expect("^    (.*)")[1]
    assert not is_locked(tree.backing)
    subprocess.run(fix, shell=True, check=True)
    target.expect("namespace 1 is served")
    assert written(tree.backing) == []


def test_a_command_ends_when_nvmet_lets_go_under_it(stalled, tree, sidecar):
    host = sidecar().host()
    with stalled("pread", host.io, writing(host)) as cid:
        put(tree.namespace(), enable=0)
    assert host.io.wait(cid).status == nvme.INVALID_NS
    assert written(tree.backing) == []


def test_a_write_reads_the_settings_itself(tree, sidecar):
    """A write through a link from elsewhere raises no event in the folder that is watched."""
    unwatched = tree.folder / "enable"
    unwatched.hardlink_to(tree.namespace() / "enable")
    host = sidecar().host()
    commands = [writing(host), counting(host)]
    unwatched.write_text("0\n")
    assert [host.io.run(cmd).status for cmd in commands] == [nvme.INVALID_NS] * 2
    assert written(tree.backing) == []


def test_fence_and_watchdog_wait_for_a_stalled_write(stalled, monkeypatch, tree, sidecar, gpt2):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        name = uuid.uuid4().hex
        manager.bind(f"\0{name}")
        manager.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
        monkeypatch.setenv("WATCHDOG_USEC", "400000")
        target = sidecar()
        assert [manager.recv(64), manager.recv(64)] == [b"READY=1", b"WATCHDOG=1"]
        lost, host = target.host(), target.host()
        cmd = fence(offer(host)[1])
        host.io.ok(cmd)
        with stalled("pwrite", lost.io, writing(lost)):
            lost.admin.sock.close()
            assert host.io.run(cmd).status == nvme.BUSY
            target.expect("watchdog is no longer fed")
            waiting = host.io.submit(cmd)
            assert written(tree.backing) == []
        assert host.io.wait(waiting).status == 0
        assert written(tree.backing) == gpt2(TEXT)


def test_a_successor_starts_only_once_the_process_is_gone(tree, command, sidecar):
    first = sidecar()
    fence_id = offer(first.host())[1]
    first.process.send_signal(signal.SIGSTOP)
    # Restoring nvmet's settings makes the folders anew, at first with no namespace.
    shutil.copytree(tree.root.rename(tree.folder / "old"), tree.root)
    put(tree.namespace(), enable=0)
    assert "another bpe-target" in refusal(command, "--read-only")
    shutil.copytree(tree.folder / "old/subsystems" / nvme.NQN, tree.subsystem.with_name("other"))
    assert "has not yet finished" in refusal([*command[:-1], "other"])
    first.stop(signal.SIGKILL)
    assert any(fence_id)
    host = sidecar().host()
    host.io.ok(fence(fence_id))
