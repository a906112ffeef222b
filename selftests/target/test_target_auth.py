# SPDX-License-Identifier: MIT
"""In-band authentication.  vm/test_vm_auth.py checks the arithmetic against the kernel's."""

import itertools
import random
import signal
import subprocess

import dhchap
import nvme_tcp as nvme
import pytest
from dhchap import RefusedError, Secret, Transaction, negotiate
from nvme_tcp import ENABLE, HOST_NQN, NQN, Command, Queue, read, write

OWN, OURS, OTHER = (Secret(random.Random(n).randbytes(32), 1) for n in range(3))
HOSTS = f"# a comment\n\n{HOST_NQN} {OWN} {OURS}\n  nqn.one-way\t{OTHER}"
GET_STATUS = Command(nvme.FABRICS, [0, 0x1C], nsid=4)


@pytest.fixture
def secrets(tmp_path):
    path = tmp_path / "secrets"
    path.touch(0o600)
    path.write_text(HOSTS)
    return path


@pytest.fixture
def target(start, secrets):
    return start("--secrets", secrets)


def connect(target, host=HOST_NQN, nqn=NQN, **options):
    queue = Queue(target.port)
    reply = queue.connect(nqn, host=host, **options)
    assert (reply.status, reply.result >> 16) == (0, 2)
    return Transaction(queue, host, nqn), reply.result & 0xFFFF


def begun(target, host=HOST_NQN, **offer):
    chap, _ = connect(target, host)
    chap.begin(**offer)
    return chap


def log_in(target, **options):
    admin, controller = connect(target, **options)
    admin.run(OWN)
    admin.queue.ok(ENABLE)
    return admin, controller


def assert_refused(chap, message, error=dhchap.FAILED):
    with pytest.raises(RefusedError) as refusal:
        chap.exchange(message)
    assert refusal.value.args == (error,)
    assert chap.queue.run(GET_STATUS).status == nvme.AUTH_REQUIRED


def test_every_hash_group_and_transform(start, secrets):
    rng = random.Random(5)
    hosts = {
        f"nqn.{size}-{transform}": [Secret(rng.randbytes(size), transform) for _ in range(2)]
        for size, transform in itertools.product([32, 48, 64], range(4))
    }
    secrets.write_text("".join(f"{name} {own} {ours}\n" for name, (own, ours) in hosts.items()))
    target = start("--secrets", secrets)
    for (digest, group), name in zip(
        itertools.product([1, 2, 3], range(6)), itertools.cycle(hosts), strict=False
    ):
        chap = begun(target, name, hashes=[digest, 200], groups=[200, group])
        assert (chap.hash, chap.group) == (digest, group)
        chap.finish(*hosts[name])
        chap.queue.ok(GET_STATUS)
    chap = begun(target, hashes=[1, 2, 3], groups=range(6))
    assert (chap.hash, chap.group) == (3, 2)
    target.stop()
    assert "warning" not in target.log


def test_each_queue_is_untrusted_until_it_has_authenticated(target):
    admin, controller = log_in(target)
    squatter, _ = connect(target, qid=1, controller=controller)
    for chap in squatter, connect(target)[0]:
        commands = [Command(opcode) for opcode in range(256) if opcode != nvme.FABRICS]
        commands += [Command(nvme.FABRICS, nsid=kind) for kind in {*range(256)} - {1, 5, 6}]
        for cmd in *commands, ENABLE, read(0, 512), write(0, b"\1" * 512), write(0, b"\1" * 65536):
            assert chap.queue.run(cmd).status == nvme.AUTH_REQUIRED
        assert chap.queue.connect(NQN, host="nqn.one-way").status == nvme.SEQUENCE
    assert Queue(target.port).run(dhchap.send_command(negotiate())).status == nvme.SEQUENCE
    assert Queue(target.port).connect(NQN, 1, controller, host="nqn.one-way").status == 0x182
    assert target.get(0, 65536) == bytes(65536)

    io, _ = connect(target, qid=1, controller=controller)
    io.run(OWN, OURS)
    squatter.queue.sock.close()
    io.queue.ok(write(0, b"\2" * 512))
    assert target.get(0, 512) == b"\2" * 512
    admin.queue.ok(GET_STATUS)


def test_discovery_needs_no_secret_and_reaches_nothing_else(target):
    stranger = target.host(nqn=nvme.DISCOVERY_NQN)
    assert NQN.encode() in stranger.log(0x70, 2048).data
    assert [page for page in range(256) if not stranger.log(page, 512).status] == [0x70]
    assert stranger.log(0x70, 32768).status == nvme.INVALID_FIELD
    run = stranger.admin.run
    assert [n for n in range(256) if not run(Command(nvme.IDENTIFY, [n], read=4096)).status] == [1]
    for opcode in nvme.SET_FEATURES, 0xA:
        assert [n for n in range(256) if not run(Command(opcode, [n, 1 << 20])).status] == [11, 15]
    for cmd in write(0, b"\1" * 512), Command(nvme.FLUSH), nvme.base_form([(0, 1)], [(1, 1)]):
        assert run(cmd).status == nvme.INVALID_OPCODE
    assert stranger.admin.connect(NQN).status == nvme.SEQUENCE
    for nqn in NQN, nvme.DISCOVERY_NQN:
        assert Queue(target.port).connect(nqn, 1, stranger.id).status == 0x182
    assert target.get(0, 1024) == bytes(1024)


def test_discovery_cannot_keep_hosts_out(start, secrets):
    target = start("--secrets", secrets, "--max-connections=2")
    strangers = [target.host(nqn=nvme.DISCOVERY_NQN, kato=600000) for _ in range(2)]
    log_in(target)
    assert strangers[0].admin.hung_up()


def test_wrong_proofs(target):
    for host, secret, why in (
        (HOST_NQN, OTHER, "nqn.host: wrong secret"),
        (HOST_NQN, OURS, "wrong secret"),
        (HOST_NQN, Secret(OWN.key), "wrong secret"),
        ("nqn.un\nknown", OWN, r"nqn.un\?known: it is not in"),
        ("nqn.unknown", Secret(bytes(64)), "it is not in"),
    ):
        chap = begun(target, host)
        assert_refused(chap, chap.reply(secret))
        target.expect(why)

    first, second = begun(target), begun(target)
    assert_refused(second, first.reply(OWN))
    assert second.queue.run(dhchap.send_command(second.reply(OWN))).status == nvme.SEQUENCE
    assert second.queue.run(dhchap.send_command(negotiate())).status == nvme.SEQUENCE
    assert_refused(first, first.reply(OWN, first.challenge))
    for at in 16, 47:
        chap = begun(target)
        reply = bytearray(chap.reply(OWN))
        reply[at] ^= 1
        assert_refused(chap, bytes(reply))
    chap = begun(target, "nqn.one-way")
    assert_refused(chap, chap.reply(OTHER, b"\1" * 32))
    target.expect("wants a controller secret")

    chap = begun(target)
    chap.exchange(chap.reply(OWN, b"\1" * 32))
    assert chap.queue.run(GET_STATUS).status == nvme.AUTH_REQUIRED
    assert_refused(chap, dhchap.FAILURE2)
    assert chap.queue.hung_up(8)


def test_bad_messages(target):
    def spoil(message, at, value):
        return message[:at] + bytes([value]) + message[at + 1 :]

    for message, error in (
        *((negotiate()[:size], dhchap.BAD_PAYLOAD) for size in range(1, 72)),
        (spoil(negotiate(), 6, 1), dhchap.BAD_CONCATENATION),
        (spoil(negotiate(), 7, 2), dhchap.BAD_PAYLOAD),
        (spoil(negotiate(), 8, 2), dhchap.BAD_PROTOCOL),
        (spoil(negotiate(), 10, 31), dhchap.BAD_PAYLOAD),
        (spoil(negotiate(), 11, 255), dhchap.BAD_PAYLOAD),
        (spoil(negotiate(), 0, 9), dhchap.BAD_MESSAGE),
        (negotiate(hashes=[0, 4]), dhchap.BAD_HASH),
        (negotiate(groups=[6]), dhchap.BAD_GROUP),
        (dhchap.SUCCESS2, dhchap.BAD_MESSAGE),
        (spoil(dhchap.SUCCESS2, 1, 2), dhchap.BAD_MESSAGE),
    ):
        assert_refused(connect(target)[0], message, error)

    def with_dh_value(value):
        return lambda reply: reply[:80] + value.to_bytes(256)

    modulus = dhchap.prime(1)
    for change, error in (
        (lambda _: negotiate(), dhchap.BAD_MESSAGE),
        (lambda _: dhchap.SUCCESS2, dhchap.BAD_MESSAGE),
        (lambda reply: spoil(reply, 4, 0), dhchap.BAD_MESSAGE),
        (lambda reply: reply[:-1], dhchap.BAD_PAYLOAD),
        (lambda reply: spoil(reply, 6, 0), dhchap.BAD_PAYLOAD),
        (lambda reply: spoil(reply, 8, 2), dhchap.BAD_PAYLOAD),
        (lambda reply: spoil(reply, 11, 0), dhchap.BAD_PAYLOAD),
        *((with_dh_value(weak), dhchap.BAD_PAYLOAD) for weak in (0, 1, modulus - 1, modulus)),
    ):
        chap = begun(target, groups=[1])
        assert_refused(chap, change(chap.reply(OWN)), error)

    queue = connect(target)[0].queue
    assert queue.run(dhchap.receive_command()).status == nvme.SEQUENCE
    queue.ok(dhchap.send_command(negotiate()))
    for size in 47, 1 << 18:
        assert queue.run(dhchap.receive_command(size)).status == nvme.INVALID_FIELD
    assert queue.ok(dhchap.receive_command(48)).data[:2] == b"\1\1"


def test_new_secrets_and_reauthentication(target, secrets):
    admin, controller = log_in(target)
    io, _ = connect(target, qid=1, controller=controller)
    io.run(OWN)
    secrets.write_text("nonsense")
    target.process.send_signal(signal.SIGHUP)
    target.expect("kept the old secrets")
    io.run(OWN, OURS)

    secrets.write_text(f"{HOST_NQN} {OTHER}\n")
    target.process.send_signal(signal.SIGHUP)
    target.expect("read the secrets again")
    io.begin(groups=[1])
    io.queue.ok(read(0, 512))
    io.finish(OTHER)
    with pytest.raises(RefusedError):
        admin.run(OWN)
    assert admin.queue.hung_up() and io.queue.hung_up()


def test_removing_a_host_ends_its_connections(start, secrets):
    listed = secrets.read_text()
    secrets.write_text(f"{listed}\nnqn.other {OTHER}\n")
    target = start("--secrets", secrets)

    def reload(text):
        secrets.write_text(text)
        target.process.send_signal(signal.SIGHUP)
        target.expect("read the secrets again")

    admin, controller = log_in(target)
    io, _ = connect(target, qid=1, controller=controller)
    io.run(OWN)
    reload(listed)
    io.queue.ok(read(0, 512))

    # Putting the line back at once does not keep the connections open.
    reload(f"nqn.other {OTHER}\n")
    reload(listed)
    with pytest.raises(ConnectionError):
        io.queue.run(read(0, 512))
    assert admin.queue.hung_up()
    log_in(target)


def test_sighup_without_secrets_changes_nothing(start):
    target = start()
    host = target.host()
    target.process.send_signal(signal.SIGHUP)
    target.expect("reloading after SIGHUP")
    host.io.ok(read(0, 512))


def test_untrusted_hosts_cannot_hold_the_slots(start, secrets):
    target = start("--secrets", secrets, "--max-connections", "4")
    admin, _ = log_in(target)
    untrusted = [begun(target) for _ in range(20)]
    log_in(target)
    assert untrusted[0].queue.hung_up(5)
    admin.queue.ok(GET_STATUS)


def test_time_to_authenticate_is_limited(start, secrets):
    target = start("--secrets", secrets, "--connect-timeout", "2")
    admin, _ = log_in(target)
    assert begun(target).queue.hung_up(8)
    admin.queue.ok(GET_STATUS)


def test_warnings(start, secrets):
    target = start()
    target.expect("warning: without --secrets, any local user")
    assert target.host().admin.run(dhchap.receive_command()).status == nvme.INVALID_OPCODE
    target.stop()
    secrets.chmod(0o640)
    secrets.write_text("")
    target = start("--secrets", secrets)
    assert "chmod 600" in target.log and "lists no host" in target.log
    with pytest.raises(RefusedError):
        log_in(target)


def test_bad_secrets_files(argv, secrets):
    def complaint(path):
        words = [*argv, "--listen", "127.0.0.1:0", "--secrets", path]
        done = subprocess.run(words, capture_output=True, text=True, timeout=60, check=False)
        assert str(OWN)[10:20] not in done.stderr
        return done.returncode, done.stderr

    good = str(OWN)
    for line, word in (
        (good, "write HOST_NQN"),
        (f"{good} {good}", "write HOST_NQN"),
        (f"nqn.a {good} {OURS} more", "write HOST_NQN"),
        (f"nqn.{'a' * 220} {good}", "write HOST_NQN"),
        (f"nqn.first {good}", "listed twice"),
        (f"nqn.a {good} {Secret(OWN.key, 2)}", "different secrets"),
        (f"nqn.a {good[:-1]}", "damaged"),
        (f"nqn.a {good[:30]}{good[30:].swapcase()}", "damaged"),
        (f"nqn.a {good.replace(':01:', ':04:')}", "damaged"),
        (f"nqn.a {Secret(bytes(16))}", "damaged"),
        (f"nqn.a {Secret(bytes(65))}", "damaged"),
        (f"nqn.a {good} DHHC-1:00::", "damaged"),
        ("#" * 2000, "too long"),
    ):
        secrets.write_text(f"nqn.first {OTHER}\n{line}\n")
        status, message = complaint(secrets)
        assert status == 1 and f"{secrets}:2: " in message and word in message, line
    assert complaint(secrets.with_name("missing"))[0] == complaint(secrets.parent)[0] == 1
    assert complaint(good)[0] == 2
