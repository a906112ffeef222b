#!/bin/sh
# SPDX-License-Identifier: MIT
#
# Each kind of command takes its own path, whichever server comes, goes or restarts.
# shellcheck disable=SC2317 # check() calls the functions
# shellcheck source=selftests/nvmet/kit.sh
. "${0%/*}/kit.sh"

connect() { nvme connect -t tcp -a "$1" -s 4420 -n "$nqn" -k 30 -c 1; }
disconnect() { echo 1 >"$(controller "$1")/delete_controller"; }
has_path() { ls -d "$(controller "$1")"/nvme*c*n1; }

# nvmet answers a command that it does not know with Invalid Opcode, Do Not Retry and More.
watch_nvmet() { record nvmet/nvmet_req_complete 'qid > 0 && status == 0x6001'; }

nvmet_saw_none_of_ours() {
	stop_recording
	not grep . "$tmp/events"
}

the_watch_on_nvmet_sees_a_stray_command() {
	watch_nvmet
	not nvme io-passthru "$dev" --opcode 0xd5 --namespace-id "$(cat /sys/block/nvme0n1/nsid)"
	stop_recording
	grep . "$tmp/events"
}

stats_and_doctor_find_the_sidecar() {
	before=$(counter text_bytes)
	device_is_right "$dir"
	[ "$(counter text_bytes)" -ge $((before + 2 * $(wc -c <"$tmp/text"))) ]
	bpe doctor "$dir/text" >"$tmp/out"
	grep "can be offloaded to $dev" "$tmp/out"
}

watch_sidecar() {
	name=$(controller "$NVMET")
	record nvme/nvme_setup_cmd "qid > 0 && ctrl_id != ${name##*nvme}"
}

# The trace names the standard commands, and gives ours by number.
sidecar_saw_only_ours() {
	stop_recording
	grep -q 'cmd=(0xd5' "$tmp/events"
	not grep -E 'nvme_cmd_(read|write|dsm)' "$tmp/events"
}

no_policy_sends_ordinary_io_to_the_sidecar() {
	watch_sidecar
	for policy in round-robin queue-depth numa; do
		# Linux 6.1 lacks queue-depth.
		echo "$policy" >/sys/class/nvme-subsystem/nvme-subsys0/iopolicy ||
			[ "$policy" = queue-depth ]
		ordinary_io_works
		device_is_right "$dir"
	done
	sidecar_saw_only_ours
}

ordinary_io_waits_for_nvmet() {
	sync
	watch_sidecar
	rm "$nvmet"/ports/1/subsystems/"$nqn"
	trap 'ln -s $subsystem $nvmet/ports/1/subsystems/' EXIT
	await not is_live "$NVMET"
	dd if="$dir/text" of="$tmp/read" bs=64k iflag=direct status=none &
	await grep -q ') D ' /proc/$!/stat
	sleep 0.5
	[ ! -s "$tmp/read" ]
	trap - EXIT
	ln -s "$subsystem" "$nvmet"/ports/1/subsystems/
	wait $!
	cmp "$tmp/read" "$tmp/text"
	device_is_right "$dir"
	sidecar_saw_only_ours
}

the_host_carries_on_while_the_sidecar_is_down() {
	watch_nvmet
	order kill
	trap 'order restore' EXIT
	await not is_live "$SIDECAR"
	ordinary_io_works
	not prompt_is_right "$dir"
	not file_is_right "$dir"

	# With the sidecar up, `auto` would give it a file that is this large and not cached.
	seq 200000 >"$dir/large"
	sync
	dd if="$dir/large" iflag=nocache count=0
	bpe encode -v --vocab "$BPE_VOCAB" --format bin -o "$dir/large.bin" "$dir/large" \
		2>"$tmp/said"
	grep 'host' "$tmp/said"
	bpe prompt --vocab "$BPE_VOCAB" --file "$dir/text" | cmp - "$tmp/ids"

	order restore
	on_each_sidecar_path await is_live
	device_is_right "$dir"
	nvmet_saw_none_of_ours
}

either_controller_is_reset() {
	watch_nvmet
	for server in $SIDECAR $NVMET; do
		echo 1 >"$(controller "$server")/reset_controller"
		await is_live "$server"
		device_is_right "$dir"
	done
	nvmet_saw_none_of_ours
}

# nvmet's new controller gets the number that the sidecar's had.
a_new_controller_is_not_taken_for_the_old() {
	watch_nvmet
	on_each_sidecar_path disconnect
	not prompt_is_right "$dir"
	echo "transport=tcp,traddr=$NVMET,trsvcid=4420,nqn=$nqn,nr_io_queues=1,duplicate_connect" \
		>/dev/nvme-fabrics
	not prompt_is_right "$dir"
	not file_is_right "$dir"
	for extra in $(grep -l "^traddr=$NVMET," /sys/class/nvme/*/address | tail -n 1); do
		echo 1 >"${extra%/*}/delete_controller"
	done
	on_each_sidecar_path connect
	on_each_sidecar_path await has_path
	bpe attach "$dev"
	device_is_right "$dir"
	nvmet_saw_none_of_ours
}

# The runner connected to nvmet first.
the_sidecar_is_connected_first() {
	read -r source _ type _ <<-END
		$(grep " $BPE_TEST_DIR " /proc/mounts)
	END
	umount "$BPE_TEST_DIR"
	bpe detach "$dev"
	nvme disconnect -n "$nqn"
	watch_nvmet
	on_each_sidecar_path connect
	connect "$NVMET"
	await test -b "$source"
	on_each_sidecar_path await has_path
	bpe attach "$dev"
	mount -t "$type" -o usrquota "$source" "$BPE_TEST_DIR"
	ordinary_io_works
	device_is_right "$dir"
	nvmet_saw_none_of_ours
}

check the_watch_on_nvmet_sees_a_stray_command
check stats_and_doctor_find_the_sidecar
check no_policy_sends_ordinary_io_to_the_sidecar
check ordinary_io_waits_for_nvmet
check the_host_carries_on_while_the_sidecar_is_down
check either_controller_is_reset
check a_new_controller_is_not_taken_for_the_old
check the_sidecar_is_connected_first
finish
