#!/bin/sh
# SPDX-License-Identifier: MIT
#
# bpe doctor on a real device, in either form.  selftests/storage has the other refusals.
# check() calls the functions.
# shellcheck disable=SC2317

mount=${BPE_TEST_DIR:-/mnt/bpe}
dev=${BPE_TEST_DEV:-/dev/nvme0n1}

echo "TAP version 13"
if [ -z "${BPE_TEST_DIR-}" ] || [ ! -b "$dev" ] || [ ! -d "$mount" ] || ! id tester >/dev/null 2>&1; then
	echo "1..0 # SKIP needs BPE_TEST_DIR, $dev, $mount and the guest's users"
	exit 4
fi

dir=$(mktemp -d -p "$mount") && chmod 755 "$dir" || exit 1
trap 'rm -r "$dir"' EXIT
n=0 status=0

check() {
	n=$((n + 1)) name=$1
	shift
	if "$@"; then echo "ok $n $name"; else echo "not ok $n $name" && status=1; fi
}

# says STATUS WORDS COMMAND...
says() {
	expected=$1 words=$2
	shift 2
	said=$("$@" 2>&1)
	case $?$said in
	"$expected"*"$words"*) ;;
	*) echo "# $said" && false ;;
	esac
}

# fix_works PATH: after the last fix that bpe doctor printed, it accepts PATH.
fix_works() { eval "${said##*fix: }" >/dev/null && says 0 "can be offloaded to $dev" bpe doctor "$1"; }
as() { user=$1 && shift && setpriv --reuid "$user" --regid nogroup --init-groups "$@"; }

seq 3000 >"$dir/text"
chmod 644 "$dir/text"
check "a user, in a folder that is not theirs" says 0 "can be" as tester bpe doctor "$dir"
check "a user outside the group" says 1 "sudo usermod -aG bpe nobody" as nobody bpe doctor "$dir"

# The trial request of bpe doctor would not reach this hole.
sparse="$dir/it's \$(sparse)"
dd if="$dir/text" of="$sparse" bs=64K seek=1 status=none
check "a hole" says 1 "has a hole" bpe doctor "$sparse"

# A vocabulary of only the 256 byte-level characters.  It loads quickly, and the device lacks it.
awk 'BEGIN {
	printf "{\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": false},"
	printf "\"model\": {\"type\": \"BPE\", \"merges\": [], \"vocab\": {"
	for (c = 33; c < 324; c++)
		if ((c < 127 || c > 160) && c != 173)
			printf "\"\\u%04x\": %d%s", c, id++, c < 323 ? "," : "}}}"
}' >"$dir/bytes.json"

if [ "${BPE_TEST_FORM-}" != base ]; then
	check "the copy has no hole" fix_works "$sparse.copy"
	check "prompts" says 0 "prompts can be offloaded" bpe doctor "$dir/text"
	# shellcheck disable=SC2016
	check "a read-only mount" says 0 "is read-only, so the device can read" unshare -m \
		sh -c 'mount -o remount,bind,ro "$0" && bpe doctor "$1"' "$mount" "$dir/text"
	check "the vocabulary" says 0 "same ids" bpe doctor --vocab "$BPE_VOCAB" "$dir/text"
	check "another vocabulary" says 1 "not have this" bpe doctor --vocab "$dir/bytes.json" "$dir"
else
	check "base has limits" says 0 "--backend device --special" bpe doctor "$dir/text"
	check "base takes no prompt" says 0 "prompts cannot" bpe doctor "$dir/text"
	check "base and --vocab" says 1 base-only bpe doctor --vocab "$dir/bytes.json" "$dir"
	printf '\0' | cat - "$dir/text" >"$dir/nul"
	check "base stops at NUL" says 1 NUL bpe doctor "$dir/nul"
fi

bpe detach "$dev"
check "not attached" says 1 "fix: bpe attach $dev" bpe doctor "$dir"
check "attaching fixes it" fix_works "$dir"
echo "1..$n"
[ "$status" = 0 ]
