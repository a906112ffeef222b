# SPDX-License-Identifier: MIT
"""--metrics, read with the parser of Prometheus's own Python client."""

import http.client
import json
import os
import re
import socket
import subprocess
from pathlib import Path

import nvme_tcp as nvme
import pytest
from staged import keep, prepared
from test_target_reload import reload, save

PARSE = """
import json, sys
from prometheus_client.parser import text_string_to_metric_families as parse
families = parse(sys.stdin.buffer.read().decode())
json.dump([(f.name, f.type, [sample[:3] for sample in f.samples]) for f in families], sys.stdout)
"""
ON = ["--metrics", "127.0.0.1:0"]


def port_of(target):
    return int(re.search(r"^metrics on 127.0.0.1:(\d+)$", target.log, re.M)[1])


def ask(target, method="GET", path="/metrics"):
    connection = http.client.HTTPConnection("127.0.0.1", port_of(target), timeout=60)
    connection.request(method, path)
    response = connection.getresponse()
    return response.status, response.read()


def scrape(target):
    """The value of each sample, by its short name and its labels' values."""
    status, page = ask(target)
    assert status == 200
    families = json.loads(subprocess.check_output(["/usr/bin/python3", "-c", PARSE], input=page))
    assert {kind for _, kind, _ in families} == {"counter", "gauge", "histogram"}
    manual = (Path(__file__).parents[2] / "Documentation/metrics.rst").read_text()
    for name, _, _ in families:
        assert re.search(f"^``{name.removeprefix('bpe_target_')}(_total)?``", manual, re.M), name
    samples = [sample for _, _, samples in families for sample in samples]
    found = {
        (name.removeprefix("bpe_target_"), *labels.values()): value
        for name, labels, value in samples
    }
    assert len(found) == len(samples)
    return found


def test_commands_bytes_queue_time_and_errors(start):
    target, host = prepared(start, b"Hello world", *ON)
    keep(host, text_len=11)
    for _ in range(3):
        host.io.ok(nvme.write(8, bytes(1024)))
    host.io.ok(nvme.read(8, 4096))
    assert host.io.run(nvme.read(1 << 30, 512)).status == nvme.LBA_RANGE
    broken = nvme.Queue(target.port)
    broken.sock.sendall(b"\xff" * 8)
    assert broken.hung_up()

    counters, got = host.counters(), scrape(target)
    want = {
        ("commands_total", "write"): 3,
        ("commands_total", "read"): 2,
        ("commands_total", "tokenize"): 2,
        ("command_seconds_bucket", "write", "+Inf"): 3,
        ("command_errors_total", "read"): 1,
        ("command_errors_total", "tokenize"): 0,
        ("command_errors_by_status_total", "read", "0x080"): 1,
        ("link_errors_total", "bad_pdu"): 1,
        ("written_bytes_total",): 3072,
        ("read_bytes_total",): 4096,
        ("received_bytes_total",): counters["rx"],
        ("text_bytes_total",): 11,
        ("tokens_total",): 2,
        ("staged_bytes",): counters["staged"],
        ("queue_seconds_count", "tokenize-short"): 1,
        ("queued_commands", "tokenize-short"): 0,
        ("controllers", nvme.HOST_NQN): 1,
    }
    assert {key: got[key] for key in want} == want
    assert got["command_seconds_sum", "write"] > 0


def test_a_command_that_waits_for_a_worker_shows(start, stalled):
    target, host = prepared(start, b"Hello world", *ON, "--workers=1", "--buffered")
    cmd = host.extended([(0, 1)], [], flags=nvme.COUNT_ONLY, text_len=11)
    with stalled("pread", host.io, cmd):
        waiting = host.io.submit(cmd)
        host.clock()
        assert scrape(target)["queued_commands", "tokenize-short"] == 1
    assert host.io.wait(waiting).status == 0
    # It has waited for as long as a Python took to start.
    got = scrape(target)
    assert got["queue_seconds_bucket", "tokenize-short", "0.001"] < 2
    assert got["queue_seconds_count", "tokenize-short"] == 2


def test_names_stay_text(start, tmp_path):
    forged, folder = 'é"} 1\nforged{a="\\', tmp_path / "vocabs"
    save(folder / forged, 1)
    save(folder / os.fsdecode(b"\xff\r%FF\xed\xa0\x80\xf4\x90\x80\x80"), 2)
    nqn = f"nqn.{forged}"
    target = start(*ON, "--vocab-dir", folder, "--nqn", nqn)
    host = target.host(nqn=nqn, name=nqn)
    (folder / "broken").write_text("{")
    reload(target, "kept the old vocabularies")

    got = scrape(target)
    paths = {Path(key[2]).name for key in got if key[0] == "vocabulary_info" and key[3] == "false"}
    assert paths == {forged, "%FF%0D%25FF%ED%A0%80%F4%90%80%80"}
    assert [key[2] for key in got if key[0] == "info"] == [nqn]
    assert got["controllers", nqn] == got["vocabulary_reload_failed",] == 1
    host.io.ok(nvme.read(0, 512))


def test_the_listener_is_bounded(start):
    target = start(*ON)
    idle = [socket.create_connection(("127.0.0.1", port_of(target)), 60) for _ in range(12)]
    assert ask(target, path="/metrics?name=x")[0] == 200
    assert idle[0].recv(1) == b""
    assert ask(target, "HEAD") == (200, b"")
    assert ask(target, path="/metricsx")[0] == 404
    assert ask(target, "POST")[0] == 405
    idle[-1].sendall(b"GET /metrics HTTP/1.1\r\n".ljust(8192, b"x"))
    assert idle[-1].recv(12) == b"HTTP/1.1 431"


@pytest.mark.parametrize("options, sockets", [([], 1), (ON, 2)])
def test_nothing_listens_unless_asked(start, options, sockets):
    files = Path(f"/proc/{start(*options).process.pid}/fd").iterdir()
    links = [os.readlink(file) for file in files if int(file.name) > 2]
    assert sum(link.startswith("socket:") for link in links) == sockets


def test_a_port_in_use_is_named(argv):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = ["--metrics", f"127.0.0.1:{taken.getsockname()[1]}", "--listen", "127.0.0.1:0"]
        done = subprocess.run([*argv, *options], capture_output=True, text=True)
    assert done.returncode == 1 and "choose another --metrics" in done.stderr
