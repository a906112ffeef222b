// SPDX-License-Identifier: MIT
/* What bpe doctor says: each obstacle in words, and the commands that remove it. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "doctor.h"

#define MODULE_PATH	"/dev/bpe"

#define PLAIN	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+-.,/:=@"

enum who { USER, ROOT };

static void print_line(const char *label, const char *fmt, va_list args)
{
	printf("  %s: ", label);
	vprintf(fmt, args);
	putchar('\n');
}

void note(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_line("note", fmt, args);
	va_end(args);
}

void why(const struct subject *subj, const char *fmt, ...)
{
	static bool announced;
	va_list args;

	if (!announced)
		printf("%s: cannot be offloaded\n", subj->path);
	announced = true;
	va_start(args, fmt);
	print_line("why", fmt, args);
	va_end(args);
}

static void print_quoted(const char *word)
{
	if (!word[strspn(word, PLAIN)]) {
		fputs(word, stdout);
		return;
	}
	putchar('\'');
	for (; *word; word++) {
		if (*word == '\'')
			fputs("'\\'", stdout);
		putchar(*word);
	}
	putchar('\'');
}

/* Prints a command to paste into a shell.  Each '%' stands for a string, quoted as needed. */
static void fix(enum who who, const char *command, ...)
{
	va_list args;

	printf("  fix: %s", who == ROOT && geteuid() ? "sudo " : "");
	va_start(args, command);
	for (; *command; command++) {
		if (*command == '%')
			print_quoted(va_arg(args, const char *));
		else
			putchar(*command);
	}
	va_end(args);
	putchar('\n');
}

static const char *user_name(void)
{
	const struct passwd *user = getpwuid(geteuid());
	static char number[16];

	snprintf(number, sizeof(number), "%u", geteuid());
	return user ? user->pw_name : number;
}

/*
 * On XFS some inputs are pinned exclusively.  Requests share such a pin, but plain readers wait
 * for it.  A read-only file system moves no blocks, so there the module reports neither cause.
 */
void explain_pin(const struct subject *subj, uint32_t features)
{
	if (features & BPE_QUERY_ATOMIC_WRITES) {
		note("XFS allows atomic writes here, so a file's plain readers wait while requests for it run");
		note("the requests run at once; on a read-only file system, or on ext4, readers do not wait");
	} else if ((features & BPE_QUERY_REFLINKED) && S_ISREG(subj->st.st_mode)) {
		note("it has been reflinked, so its plain readers wait while requests for it run");
		note("the requests run at once; on a read-only file system readers do not wait");
		note("a plain cp by anyone who can read it does that; a real copy in its place undoes it");
		fix(subj->st.st_uid == geteuid() ? USER : ROOT,
		    "sh -c 'new=$(mktemp \"$0.XXXXXX\") && cp -p --sparse=never --reflink=never \"$0\" \"$new\" && mv \"$new\" \"$0\"' %",
		    subj->path);
	}
}

static void explain_no_access(const struct subject *subj)
{
	const mode_t rw = S_IRGRP | S_IWGRP;
	const struct group *group = NULL;
	struct stat st;

	why(subj, "you may not open " MODULE_PATH);
	if (!stat(MODULE_PATH, &st) && st.st_gid && (st.st_mode & rw) == rw)
		group = getgrgid(st.st_gid);
	if (!group) {
		fix(ROOT, "groupadd -f bpe");
		fix(ROOT, "chgrp bpe " MODULE_PATH);
		fix(ROOT, "chmod 660 " MODULE_PATH);
	}
	fix(ROOT, "usermod -aG % %", group ? group->gr_name : "bpe", user_name());
	note("a new group counts from your next login");
}

void explain_module(const struct subject *subj, int err)
{
	if (err == EACCES) {
		explain_no_access(subj);
	} else if (access("/sys/class/misc/bpe", F_OK)) {
		why(subj, "the bpe module is not loaded");
		fix(ROOT, "modprobe bpe");
		note("if modprobe does not find it, install bpe-dkms and this kernel's headers");
	} else {
		/* libbpe reports a missing device node as ENODEV. */
		if (err == ENODEV && access(MODULE_PATH, F_OK))
			err = errno;
		why(subj, "the module is loaded, but " MODULE_PATH " does not open: %s",
		    strerror(err));
		note("a container needs the device passed in, as by --device " MODULE_PATH);
	}
}

void explain_unreadable(const struct subject *subj, int err)
{
	why(subj, "you cannot read it: %s", strerror(err));
	if (err == EACCES && subj->st.st_uid == geteuid())
		fix(USER, "chmod u+r %", subj->path);
	else if (err == EACCES)
		fix(ROOT, "setfacl -m u:%:r %", user_name(), subj->path);
}

static bool is_immutable(const char *path)
{
	struct statx st;

	return !statx(AT_FDCWD, path, 0, 0, &st) && (st.stx_attributes & STATX_ATTR_IMMUTABLE);
}

void explain_scratch(const struct subject *subj, const char *message)
{
	const char *mount = strcmp(subj->place.mount, "/") ? subj->place.mount : "";

	why(subj, "there is no scratch folder for the ids: %s", message);
	note("only a module or a device without staged results, such as release 0.1.0, needs one");
	if (is_immutable(subj->place.mount))
		fix(ROOT, "chattr -i %", subj->place.mount);
	fix(ROOT, "install -d -m 1777 %/bpe-scratch", mount);
	fix(USER, "export BPE_SCRATCH_DIR=%/bpe-scratch", mount);
}

static void fix_by_copy(const struct subject *subj)
{
	char dir[PATH_MAX];

	if (!find_usable_dir(subj, dir))
		note("texts must be plain files on ext4 or XFS, directly on an attached namespace");
	else if (S_ISDIR(subj->st.st_mode))
		fix(USER, "cd %", dir);
	else
		fix(USER, "cp -n --sparse=never --reflink=never % %/%.copy", subj->path, dir,
		    strrchr(subj->path, '/') + 1);
}

/* Explains the obstacles that can be removed only by copying the file elsewhere. */
static bool explain_by_copy(const struct subject *subj, enum bpe_reason reason)
{
	const struct place *at = &subj->place;

	switch (reason) {
	case BPE_REASON_FS_TYPE:
		why(subj, "%s is %s, and neither ext4 nor XFS", at->mount, at->fs_type);
		break;
	case BPE_REASON_NOT_NVME:
		why(subj, "/dev/%s is not an NVMe namespace", at->disk);
		break;
	case BPE_REASON_DEVICE_MAPPER:
		why(subj, "/dev/%s is a device-mapper device, such as LVM or dm-crypt", at->disk);
		break;
	case BPE_REASON_MD:
		why(subj, "/dev/%s is an md array", at->disk);
		break;
	case BPE_REASON_LOOP:
		why(subj, "/dev/%s is a loop device", at->disk);
		break;
	case BPE_REASON_CROSS_DEVICE:
		why(subj, "its data lies on XFS's realtime device, and not on /dev/%s", at->bdev);
		break;
	case BPE_REASON_ENCRYPTED:
		why(subj, "it is encrypted, so its blocks do not hold the text");
		note("a copy elsewhere is not encrypted; --backend host needs none");
		break;
	case BPE_REASON_VERITY:
		why(subj, "it has fs-verity, which the device cannot check");
		break;
	case BPE_REASON_DAX:
		why(subj, "it uses DAX, on /dev/%s", at->bdev);
		break;
	case BPE_REASON_HOLE:
		why(subj, "it has a hole or unwritten blocks");
		break;
	case BPE_REASON_FRAGMENTED:
		why(subj, "it has too many extents for one command");
		break;
	default:
		return false;
	}
	fix_by_copy(subj);
	return true;
}

void explain_fences(const struct subject *subj, bool this_file)
{
	unsigned long nr = waiting_fences();

	if (this_file)
		why(subj, "it is locked until its device answers a fence, since a command that writes it was lost");
	else if (nr)
		note("%lu request%s on this host for a fence, and the outputs stay locked; 'dmesg' names them",
		     nr, nr == 1 ? " waits" : "s wait");
	else
		return;
	note("restart bpe-target on the storage server; the wait ends once its path is back and attached");
	note("only if that server is gone for good, see 'bpe unfence --help'");
}

static void explain_no_multipath(const struct subject *subj)
{
	why(subj, "the kernel runs without NVMe multipath, so a bpe-target beside nvmet is not a path to /dev/%s",
	    subj->place.disk);
	if (access("/sys/module/nvme_core/parameters/multipath", F_OK))
		note("this kernel was built without CONFIG_NVME_MULTIPATH; use one that has it");
	else
		note("add nvme_core.multipath=Y to the kernel's command line, and reboot");
}

static void note_path(const struct path_info *path)
{
	note("path %s (%s) is %s", path->name, path->address, path->state);
}

static void explain_no_path(const struct subject *subj)
{
	const char *disk = subj->place.disk;

	if (place_is_unreachable(&subj->place)) {
		why(subj, "no path reaches /dev/%s", disk);
		note("check bpe-target and the network; 'nvme list-subsys /dev/%s' shows the paths",
		     disk);
		return;
	}
	why(subj, "the path to /dev/%s that offers Tokenize is down or missing", disk);
	place_controllers(&subj->place, note_path);
	note("start bpe-target on the storage server; if its address is not above, run 'nvme connect' for it");
	note("ordinary I/O goes on, and --backend auto uses the host; a new path has to be attached");
	fix(ROOT, "bpe attach /dev/%", disk);
}

static void explain_not_attached(const struct subject *subj)
{
	char model[64];

	disk_model(subj->place.disk, model, sizeof(model));
	why(subj, "/dev/%s (%s) is not attached", subj->place.disk, model);
	if (strcmp(model, "bpe-target") && place_lacks_multipath(&subj->place)) {
		explain_no_multipath(subj);
		return;
	}
	/* That is nvmet's default model. */
	if (!strcmp(model, "Linux")) {
		place_controllers(&subj->place, note_path);
		note("nvmet needs bpe-target beside it; if that path is missing, run 'nvme connect' for it first");
	}
	note("attach it only if it implements Tokenize: on another drive, 0xD5 may destroy data");
	fix(ROOT, "bpe attach /dev/%", subj->place.disk);
}

static void explain_read_only(const struct subject *subj)
{
	const struct place *at = &subj->place;
	const char *bdev = bdev_is_read_only(at->disk) ? at->disk : at->bdev;
	bool bdev_is_ro = bdev_is_read_only(bdev);

	if (at->stopped_by_error) {
		why(subj, "%s stopped taking writes after an error in the file system", at->mount);
		fix(ROOT, "umount %", at->mount);
		fix(ROOT, "e2fsck -p /dev/%", at->bdev);
		fix(ROOT, "mount /dev/% %", at->bdev, at->mount);
		return;
	}
	if (bdev_is_ro) {
		why(subj, "/dev/%s is read-only", bdev);
		fix(ROOT, "blockdev --setrw /dev/%", bdev);
	}
	if (at->read_only || !bdev_is_ro) {
		why(subj, "%s is mounted read-only, so the ids have nowhere to go", at->mount);
		fix(ROOT, "mount -o remount,rw %", at->mount);
	}
	note("a module and a device with staged results, newer than 0.1.0, need to write nothing");
}

static void explain_data_journal(const struct subject *subj)
{
	const struct place *at = &subj->place;

	if (at->data_journal) {
		why(subj, "%s is mounted with data=journal", at->mount);
		fix(ROOT, "umount %", at->mount);
		fix(ROOT, "mount -o data=ordered /dev/% %", at->bdev, at->mount);
	} else {
		why(subj, "its data is journalled");
		fix(ROOT, "chattr -j %", subj->path);
	}
}

static bool explain_device(const struct subject *subj, enum bpe_reason reason)
{
	const char *disk = subj->place.disk;

	switch (reason) {
	case BPE_REASON_NOT_ATTACHED:
		explain_not_attached(subj);
		return true;
	case BPE_REASON_UNSUPPORTED:
		why(subj, "/dev/%s is attached, but does not implement Tokenize", disk);
		if (place_lacks_multipath(&subj->place))
			explain_no_multipath(subj);
		fix(ROOT, "bpe detach /dev/%", disk);
		return true;
	case BPE_REASON_BAD_RESULT:
		why(subj, "/dev/%s gives wrong results", disk);
		fix(ROOT, "bpe detach /dev/%", disk);
		return true;
	case BPE_REASON_NO_VOCAB:
		why(subj, "/dev/%s does not have this vocabulary", disk);
		note("on the storage server, start bpe-target with --vocab and a copy of %s",
		     subj->vocab ?: "the model's vocabulary");
		note("if it runs with --vocab-dir, put the copy there and send it SIGHUP instead");
		return true;
	case BPE_REASON_LINK:
		explain_no_path(subj);
		return true;
	default:
		return false;
	}
}

bool explain_reason(const struct subject *subj, enum bpe_reason reason)
{
	switch (reason) {
	case BPE_REASON_NOT_REGULAR:
		why(subj, "it is neither a regular file nor a folder");
		note("name the text, or a folder of the mounted file system");
		return true;
	case BPE_REASON_READ_ONLY:
		explain_read_only(subj);
		return true;
	case BPE_REASON_DATA_JOURNAL:
		explain_data_journal(subj);
		return true;
	case BPE_REASON_INLINE:
		why(subj, "it is so small that its data lies in its inode");
		note("the host tokenizes such a file faster, and --backend auto leaves it there");
		return true;
	case BPE_REASON_SWAP:
		why(subj, "it is an active swap file");
		fix(ROOT, "swapoff %", subj->path);
		return true;
	case BPE_REASON_NO_SPACE:
		why(subj, "there is no room for the ids on %s", subj->place.mount);
		note("free some space or quota; 'df' and 'quota' show which is short");
		return true;
	case BPE_REASON_FILE_LIMIT:
		why(subj, "the ids would pass the file size limit");
		fix(USER, "ulimit -f unlimited");
		return true;
	case BPE_REASON_BASE_NUL:
		why(subj, "it has a NUL byte, at which a base-only device would stop");
		note("use --backend host");
		return true;
	default:
		return explain_device(subj, reason) || explain_by_copy(subj, reason);
	}
}
