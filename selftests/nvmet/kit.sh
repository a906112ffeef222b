# SPDX-License-Identifier: MIT
# shellcheck shell=dash disable=SC2034 # the tests use the variables
#
# What this folder's scripts share.  They run only under selftests/vm/run --beside-nvmet.

echo "TAP version 13"
if [ -z "${BPE_TEST_SIDECAR-}" ]; then
	echo "1..0 # SKIP needs selftests/vm/run --beside-nvmet"
	exit 4
fi

dev=$BPE_TEST_DEV
nqn=nqn.2026-12.io.bpe:target
nvmet=/sys/kernel/config/nvmet
subsystem=$nvmet/subsystems/$nqn
# The two servers' addresses.  The sidecar's leads through the runner.
NVMET=127.0.0.1 SIDECAR=10.0.2.100
# With --multipath the sidecar has a second address.
SIDECAR_PATHS=$(sed -n 's/^traddr=\(10\.[0-9.]*\),.*/\1/p' /sys/class/nvme/*/address)
tracing=/sys/kernel/tracing
tmp=$(mktemp -d) && dir=$(mktemp -d -p "$BPE_TEST_DIR") || exit 1
n=0 status=0

# check FUNCTION: it fails at its first failing command, and its trace is then shown.
check() {
	local result=ok start=$(($(date +%s)))

	n=$((n + 1))
	rm -f "$tmp/skipped"
	(
		set -ex
		"$1"
	) >"$tmp/log" 2>&1
	# shellcheck disable=SC2181 # a condition would turn off `set -e`
	if [ $? != 0 ]; then
		result="not ok" status=1
		tail -n 40 "$tmp/log" | sed 's/^/# /'
	fi
	echo "# $(($(date +%s) - start)) s"
	echo "$result $n $1$(cat "$tmp/skipped" 2>/dev/null)"
}

skip() {
	echo " # SKIP $1" >"$tmp/skipped"
	exit 0
}

finish() {
	rm -r "$tmp" "$dir"
	echo "1..$n"
	exit $status
}

# Unlike `!`, this fails a test.
not() {
	if "$@"; then return 1; fi
}

# refused WORDS COMMAND...
refused() {
	local words="$1"

	shift
	not "$@" 2>"$tmp/said" >"$tmp/out"
	cat "$tmp/said"
	grep -q "$words" "$tmp/said"
}

await() {
	local give_up=$(($(date +%s) + 60))

	until "$@"; do
		[ "$(date +%s)" -lt $give_up ] || return 1
		sleep 0.1
	done 2>/dev/null
}

has() { [ "$(cat "$1")" = "$2" ]; }
sidecar() { "$BPE_TEST_SIDECAR" "$@"; }
counter() { bpe stats "$dev" | sed -n "s/^$1 //p"; }

# Gives the runner an order, and prints its answer.
order() {
	echo "$*" >"$BPE_TEST_CONTROL/order.new"
	mv "$BPE_TEST_CONTROL/order.new" "$BPE_TEST_CONTROL/order"
	await test -e "$BPE_TEST_CONTROL/answer"
	cat "$BPE_TEST_CONTROL/answer"
	rm "$BPE_TEST_CONTROL/answer"
}

# Prints the sysfs folder of the controller at this address.
controller() {
	local file

	file=$(grep -l "^traddr=$1,trsvcid=4420" /sys/class/nvme/*/address) && echo "${file%/*}"
}

is_live() { has "$(controller "$1")/state" live; }

on_each_sidecar_path() {
	local address

	for address in $SIDECAR_PATHS; do
		"$@" "$address" || return
	done
}

# The driver may take a moment to notice that the old process has gone, and so a command is sent.
sidecar_answers() { on_each_sidecar_path is_live && bpe stats "$dev" >/dev/null; }

restart_sidecar() {
	sidecar restart "$@"
	await sidecar_answers
}

# record EVENT FILTER: start to trace the kernel's events that match.
record() {
	[ -e $tracing/trace ] || mount -t tracefs tracefs $tracing
	echo "$1" | tr / : >$tracing/set_event
	echo "$2" >"$tracing/events/$1/filter"
	: >$tracing/trace
}

# Stops that, and leaves the events in $tmp/events.
stop_recording() {
	: >$tracing/set_event
	sed '/^#/d' $tracing/trace >"$tmp/events"
}

# $tmp/text is the text, and $tmp/ids are the host's ids for it.  The first script makes them.
if [ ! -e /tmp/nvmet-ids ]; then
	{ cat "$BPE_TEST_DIR/sample.txt" && seq 3000; } >/tmp/nvmet-text
	bpe prompt --backend host --vocab "$BPE_VOCAB" --file /tmp/nvmet-text >/tmp/nvmet-ids ||
		exit 1
fi
cp /tmp/nvmet-text "$tmp/text" && cp /tmp/nvmet-ids "$tmp/ids" && cp "$tmp/text" "$dir" || exit 1

# Each takes a folder that holds a copy of the text.
prompt_is_right() {
	bpe prompt --backend device --range "$1/text:0:5001" \
		--range "$1/text:5001:$(($(wc -c <"$tmp/text") - 5001))" >"$tmp/prompt" &&
		cmp "$tmp/prompt" "$tmp/ids"
}

encode_to_file() { bpe encode --backend device --strict --format bin -o "$1/ids.bin" "$1/text"; }

file_is_right() {
	rm -f "$1/ids.bin" && encode_to_file "$1" &&
		od -An -v -j4 -w4 -tu4 "$1/ids.bin" | tr -d ' ' | cmp - "$tmp/ids"
}

device_is_right() { prompt_is_right "$1" && file_is_right "$1"; }

# Writes and reads past the page cache.
ordinary_io_works() {
	dd if="$tmp/text" of="$dir/plain" bs=4k count=4 oflag=direct conv=fsync status=none &&
		dd if="$dir/plain" bs=4k iflag=direct status=none | cmp -n 16384 - "$tmp/text"
}
