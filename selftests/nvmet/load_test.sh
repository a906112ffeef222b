#!/bin/sh
# SPDX-License-Identifier: MIT
#
# fio verifies a file through nvmet while the sidecar serves prompts and a compressed corpus.
# shellcheck disable=SC2317 # check() calls the functions
# shellcheck source=selftests/nvmet/kit.sh
. "${0%/*}/kit.sh"

corpus() {
	bpe corpus --vocab "$BPE_VOCAB" --format megatron --append-eod --quiet --backend "$1" \
		-o "$2" "$dir/first.jsonl.gz" "$dir/second.jsonl.zst"
}

sectors_written() { awk '{ print $7 }' /sys/block/vda/stat; }
fio_is_writing() { [ "$(sectors_written)" -gt $((before + 2048)) ]; }

prompts() {
	until [ -e "$tmp/done" ]; do
		prompt_is_right "$dir"
		echo >>"$tmp/prompts"
	done
}

all_at_once() {
	seq 12000 | sed 's/.*/{"text": "Line & of the corpus, caf\\u00e9 &."}/' >"$tmp/lines"
	gzip -1 <"$tmp/lines" >"$dir/first.jsonl.gz"
	tac "$tmp/lines" | zstd -q >"$dir/second.jsonl.zst"
	corpus host "$tmp/host"
	fallocate -l 2M "$dir/fio"
	sync

	# The rate leaves the emulated CPUs some time for the others.
	before=$(sectors_written)
	fio --name=verify --filename="$dir/fio" --size=2m --ioengine=libaio --direct=1 --thread \
		--clocksource=clock_gettime --disk_util=0 --randseed=1 --rw=randwrite --bs=32k \
		--iodepth=8 --rate_iops=40 --verify=crc32c --verify_backlog=16 --verify_fatal=1 \
		--verify_state_save=0 --time_based --runtime=600 --minimal --output="$tmp/fio" &
	fio=$!
	trap 'touch "$tmp/done"; kill $fio; wait' EXIT
	await fio_is_writing
	prompts &
	corpus device "$dir/device"
	touch "$tmp/done"
	wait $!
	trap - EXIT
	kill "$fio"
	wait "$fio" || true
}

fio_found_no_error() {
	# These fields are the error, and the kilobytes read and written.
	awk -F ';' '$3 == "verify" { print $5, $6, $47; ok = !$5 && $6 > 0 && $47 > 0 }
		    END { exit !ok }' "$tmp/fio"
}

the_prompts_had_the_hosts_ids() { [ "$(wc -l <"$tmp/prompts")" -ge 2 ]; }

the_corpus_is_the_hosts() {
	cmp "$dir/device.bin" "$tmp/host.bin"
	cmp "$dir/device.idx" "$tmp/host.idx"
}

check all_at_once
check fio_found_no_error
check the_prompts_had_the_hosts_ids
check the_corpus_is_the_hosts
finish
