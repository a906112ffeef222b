#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# Usage: probe.sh KDIR
#
# Prints what the kernel whose headers are in KDIR lacks for the module, or nothing if it is fit.
# Distributions backport features, so the kernel's version is never consulted.
#
# This only decides whether a build is worth trying.  The compiler makes every choice between
# two ways of doing a thing (compat.h).  So a file that cannot be read counts as lacking
# nothing, and the build then fails with the real cause.

kdir=$1
lacks=

# A build folder that is apart from its source has a Makefile that includes the real one.
makefile=$(sed -n 's|^include \(/.*/Makefile\)$|\1|p' "$kdir/Makefile" 2>/dev/null)
include=$(dirname "${makefile:-$kdir/Makefile}")/include

# need DESCRIPTION GREP-ARGUMENT...
need() {
	description=$1
	shift
	grep -qs "$@"
	[ $? -ne 1 ] || lacks="${lacks:+$lacks; }$description"
}

# declared WORD HEADER PURPOSE.  Declarations move, so HEADER is only searched first.
declared() {
	need "$1 ($3)" -Rw "$1" "$include/$2" "$include/linux" "$include/uapi/linux"
}

# exported SYMBOL [PURPOSE].  The line must end before the namespace, since we import none.
exported() {
	need "an export of $1${2:+ ($2)}" -E "\\s$1\\s+\\S+\\s+EXPORT_SYMBOL(_GPL)?\\s*\$" \
		"$kdir/Module.symvers"
}

declared STATX_DIOALIGN uapi/linux/stat.h "to recognise data=journal files"
declared fileattr_get linux/fs.h "to recognise realtime files"
declared filemap_invalidate_lock linux/fs.h "to stop page faults"
declared iomap_iter linux/iomap.h "to find a file's blocks"
declared diskseq linux/blkdev.h "to notice a replaced disk"
declared rq_end_io_ret linux/blk-mq.h "to complete commands"

exported nvme_init_request "from the NVMe driver, CONFIG_NVME_CORE"
exported tracepoint_probe_register "from CONFIG_TRACEPOINTS"
exported rw_verify_area "to check permissions"
for symbol in __fput_sync blk_execute_rq_nowait blk_rq_map_kern bmap class_find_device \
	copy_from_kernel_nofault file_open_root kernfs_find_and_get_ns vfs_getattr_nosec; do
	exported "$symbol"
done

[ -z "$lacks" ] || echo "bpe.ko cannot be built for the kernel in $kdir, which lacks: $lacks"
