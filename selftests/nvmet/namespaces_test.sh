#!/bin/sh
# SPDX-License-Identifier: MIT
#
# The sidecar follows a second namespace as nvmet adds, grows, disables and replaces it.
# shellcheck disable=SC2317 # check() calls the functions
# shellcheck source=selftests/nvmet/kit.sh
. "${0%/*}/kit.sh"

namespace=$subsystem/namespaces/9
mnt=$tmp/mnt
all_paths=$(echo "$NVMET $SIDECAR_PATHS" | wc -w)
mkdir "$mnt" && modprobe loop || exit 1

# Prints a loop device on a new file of this name.
new_backing() {
	truncate -s 8M "$tmp/$1"
	losetup -f --show "$tmp/$1"
}

paths() { grep -lx 9 /sys/class/nvme/*/nvme*c*n*/nsid; }
has_paths() { [ "$(paths | wc -l)" = "$1" ]; }

# Sets $disk, once the host has it by every path.
find_disk() {
	await has_paths "$all_paths"
	disk=$(paths | sed -n '1s|.*/\(nvme[0-9]*\)c[0-9]*\(n[0-9]*\)/nsid|/dev/\1\2|p')
	await test -b "$disk"
}

serve() {
	mkdir -p "$namespace"
	echo "$1" >"$namespace"/device_path
	echo 1 >"$namespace"/enable
}

# The text lies beyond the first $1 bytes of the disk.
format_and_mount() {
	mkfs.ext4 -qF -b4096 -O ^has_journal -E nodiscard "$disk"
	bpe attach "$disk"
	mount -o noatime "$disk" "$mnt"
	fallocate -l "$1" "$mnt/filler"
	cp "$tmp/text" "$mnt"
	sync
}

sidecar_sees_bytes() {
	name=$(controller "$SIDECAR")
	blocks=$(nvme id-ns "/dev/${name##*/}" -n 9 | sed -n 's/^nsze *: //p')
	[ $((blocks * 512)) = "$1" ]
}

added() {
	serve "$first"
	find_disk
	format_and_mount 4K
	device_is_right "$mnt"
	umount "$mnt"
}

grown() {
	find_disk
	truncate -s 24M "$tmp/first"
	losetup -c "$first"
	echo 1 >"$namespace"/revalidate_size
	await sidecar_sees_bytes $((24 << 20))
	await has "/sys/block/${disk#/dev/}/size" $((24 << 11))
	format_and_mount 16M
	[ "$(filefrag -e "$mnt/text" | awk '$1 == "0:" { print $4 + 0 }')" -ge 2048 ]
	device_is_right "$mnt"
	umount "$mnt"
}

disabled_and_enabled() {
	echo 0 >"$namespace"/enable
	await has_paths 0
	await not sidecar_has_open "$first"
	prompt_is_right "$dir"

	echo 1 >"$namespace"/enable
	find_disk
	bpe attach "$disk"
	mount -o noatime "$disk" "$mnt"
	device_is_right "$mnt"
}

sidecar_has_open() { find "/proc/$(sidecar pid)/fd" -lname "$1" | grep .; }
holds_a_command() { [ "$(order held)" = 1 ]; }

# The new backing is as large as the old, so that the command's blocks exist in it.
replaced_under_a_writing_command() {
	truncate -s 24M "$tmp/second"
	losetup -c "$second"
	rm "$mnt/ids.bin"
	order hold
	trap 'order restore' EXIT
	encode_to_file "$mnt" &
	await holds_a_command
	# Otherwise ext4 would log errors when its disk goes.
	xfs_io -x -c shutdown "$mnt"
	rmdir "$namespace"
	serve "$second"
	await sidecar_has_open "$second"
	order release
	not wait $!
	await has /sys/class/misc/bpe/stats/in_flight 0
	umount "$mnt"
	sync "$second"
	cmp -n $((24 << 20)) "$tmp/second" /dev/zero
}

the_replacement_is_served() {
	# The host refuses a new namespace under an old id while it still has the old one.
	for server in $NVMET $SIDECAR_PATHS; do
		echo 1 >"$(controller "$server")/rescan_controller"
	done
	await has_uuid_on_every_path
	find_disk
	format_and_mount 4K
	device_is_right "$mnt"
	umount "$mnt"
}

has_uuid_on_every_path() {
	found=$(cat /sys/class/nvme/*/nvme*c*n*/uuid | grep -cxf "$namespace"/device_uuid)
	[ "$found" = "$all_paths" ]
}

removed() {
	rmdir "$namespace"
	await has_paths 0
	await not sidecar_has_open '/dev/loop*'
	device_is_right "$dir"
}

first=$(new_backing first) && second=$(new_backing second) || exit 1
check added
check grown
check disabled_and_enabled
check replaced_under_a_writing_command
check the_replacement_is_served
check removed
losetup -d "$first" "$second"
finish
