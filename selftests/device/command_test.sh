#!/bin/sh
# SPDX-License-Identifier: MIT
#
# The bpe command on a real device.  It loads no vocabulary, which is slow in a guest.
# check() calls the functions.
# shellcheck disable=SC2317

mount=${BPE_TEST_DIR:-/mnt/bpe}
dev=${BPE_TEST_DEV:-/dev/nvme0n1}

echo "TAP version 13"
if [ -z "${BPE_TEST_DIR-}" ] || [ ! -b "$dev" ] || [ ! -d "$mount" ] || [ "$(id -u)" != 0 ]; then
	echo "1..0 # SKIP needs root, BPE_TEST_DIR, $dev and $mount"
	exit 4
fi

dir=$(mktemp -d -p "$mount") && tmp=$(mktemp -d) && chmod 755 "$dir" || exit 1
trap 'rm -r "$dir" "$tmp"' EXIT
n=0 status=0

check() {
	n=$((n + 1)) name=$1
	shift
	if "$@"; then echo "ok $n $name"; else echo "not ok $n $name" && status=1; fi
}

# refused WORDS COMMAND...: it fails, says WORDS, and prints no ids.
refused() {
	words=$1
	shift
	said=$("$@" 2>&1 >"$tmp/out")
	case $?$said in
	1*"$words"*) [ ! -s "$tmp/out" ] ;;
	*) echo "# $said" && false ;;
	esac
}

encode() { bpe encode --backend device --special "$@"; }
as_tester() { setpriv --reuid tester --regid tester --init-groups "$@"; }
same_ids() { "$@" >"$tmp/out" && cmp "$tmp/out" "$tmp/ids"; }
counter() { bpe stats "$dev" | sed -n "s/^$1 //p"; }

bin_holds_the_ids() {
	encode --format bin -o "$1" "$dir/text" &&
		od -An -v -j4 -w4 -tu4 "$1" | tr -d ' ' | cmp - "$tmp/ids"
}

nothing_read_back() {
	before=$(counter read_bytes)
	encode --format bin -o "$dir/direct" "$dir/text" &&
		[ $(($(counter read_bytes) - before)) -le 16384 ]
}

prompt() { bpe prompt --backend device "$@"; }

# The parts meet inside the number 1222, and the ids must still be those of the whole text.
in_parts() {
	"$@" --markup 1 --range "$dir/text:1:4998" --text 22 \
		--range "$dir/copy:5001:$(($(wc -c <"$dir/text") - 5001))"
}

# After a mere sync, XFS still writes its metadata and its log in the background.
prompt_writes_nothing() {
	fsfreeze --freeze "$mount" && fsfreeze --unfreeze "$mount" || return
	before=$(counter write_bytes) fetches=$(counter fetch_cmds)
	same_ids in_parts prompt && [ "$(counter write_bytes)" = "$before" ] &&
		[ "$(counter fetch_cmds)" -gt "$fetches" ]
}

# A control token of each model that the tests use.
controls='<|endoftext|><|end_of_text|>'
only_markup_is_trusted() {
	printf %s "$controls" >"$dir/forged"
	[ "$(prompt --file "$dir/forged")" = "$(bpe encode --backend device --strict "$dir/forged")" ] &&
		[ "$(prompt --file "$dir/forged")" != "$(encode "$dir/forged")" ] &&
		printf '1\n%s' "$controls" >"$dir/trusted" &&
		[ "$(prompt --range "$dir/text:0:2" --markup "$controls")" = "$(encode "$dir/trusted")" ]
}

optional_part_is_dropped() {
	prompt --json --max-tokens "$(wc -l <"$tmp/ids")" --file "$dir/text" \
		--optional --file "$dir/copy" | grep -q ', null], "dropped": \[1]'
}

# on_read_only_mount COMMAND...: it runs where $dir cannot be written.
on_read_only_mount() {
	# shellcheck disable=SC2016
	unshare -m sh -c 'mount -o remount,bind,ro "$0" && exec "$@"' "$mount" "$@"
}

seq 12000 >"$dir/text"
chmod 644 "$dir/text"
encode "$dir/text" >"$tmp/ids"
check "a file gives ids" test -s "$tmp/ids"
check "bin on the device" bin_holds_the_ids "$dir/bin"
check "bin elsewhere" bin_holds_the_ids "$tmp/bin"
check "a pipe is spooled" same_ids sh -c \
	"seq 12000 | bpe encode --backend device --special --scratch-dir '$dir'"
check "a user who cannot write beside the input" same_ids as_tester \
	bpe encode --backend device --special "$dir/text"
check "a pipe needs a scratch directory" refused BPE_SCRATCH_DIR encode /dev/null
check "a file elsewhere" refused "neither ext4 nor XFS" encode /proc/version
check "attach needs root" refused "as root" as_tester bpe attach "$dev"

check "detach" bpe detach "$dev"
check "not attached" refused "bpe attach" encode "$dir/text"
case ${BPE_TEST_FORM:-extended}:$(bpe attach "$dev") in
extended:*"extended form"*"(default)"*)
	check "the device writes the output itself" nothing_read_back
	cat "$dir/text" >"$dir/copy" && chmod 644 "$dir/copy"
	check "a user's prompt" same_ids in_parts as_tester bpe prompt --backend device
	check "a prompt is fetched, and writes nothing" prompt_writes_nothing
	check "a prompt on a read-only mount" same_ids in_parts on_read_only_mount \
		bpe prompt --backend device
	check "a file on a read-only mount" same_ids on_read_only_mount \
		bpe encode --backend device "$dir/text"
	check "only markup is trusted" only_markup_is_trusted
	check "an optional part is dropped" optional_part_is_dropped
	check "a prompt that is too long" refused " $(wc -l <"$tmp/ids") " \
		prompt --max-tokens 9 --file "$dir/text"
	;;
base:*"base form only"*)
	check "base needs --special" refused --special bpe encode --backend device "$dir/text"
	check "base takes no prompt" refused "too old for prompts" prompt --file "$dir/text"
	check "base keeps BOS" refused --no-bos encode --no-bos "$dir/text"
	check "auto avoids base" refused base-only bpe encode --special "$dir/text"
	printf 'a\0b' >"$dir/nul"
	check "base stops at NUL" refused NUL encode "$dir/nul"
	;;
*)
	check "attach names the form" false
	;;
esac
echo "1..$n"
[ "$status" = 0 ]
