#!/bin/sh
# SPDX-License-Identifier: MIT
#
# With --read-only the sidecar serves prompts and writes nothing.  The disk stays writable.
# shellcheck disable=SC2317 # check() calls the functions
# shellcheck source=selftests/nvmet/kit.sh
. "${0%/*}/kit.sh"

# The module still believes that the sidecar writes.
before_it_is_attached_again() {
	restart_sidecar --read-only
	prompt_is_right "$dir"
	not encode_to_file "$dir"
	[ ! -e "$dir/ids.bin" ]
}

once_it_is_attached_again() {
	bpe attach "$dev"
	prompt_is_right "$dir"
	refused read-only encode_to_file "$dir"
	[ ! -e "$dir/ids.bin" ]
}

the_backing_is_not_open_for_writing() {
	find "/proc/$(sidecar pid)/fd" -lname /dev/vda -printf '%M\n' | sort -u >"$tmp/out"
	has "$tmp/out" lr-x------
}

the_disk_stays_writable() {
	has /sys/block/nvme0n1/ro 0
	ordinary_io_works
}

it_writes_again_without_the_option() {
	restart_sidecar
	bpe attach "$dev"
	device_is_right "$dir"
}

check before_it_is_attached_again
check once_it_is_attached_again
check the_backing_is_not_open_for_writing
check the_disk_stays_writable
check it_writes_again_without_the_option
finish
