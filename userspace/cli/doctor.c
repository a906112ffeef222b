// SPDX-License-Identifier: MIT
/* bpe doctor: look for obstacles, cheapest first, and end with a trial on the device. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <bpe/admin.h>
#include <bpe/prompt.h>

#include "cli.h"
#include "doctor.h"

/* The trial's least length and its alignment: a multiple of every block size. */
#define TRIAL_SIZE	4096
#define FIEMAP_BATCH	128
#define DIGEST_START	UINT64_C(0xcbf29ce484222325)

static const char help[] =
"Usage: bpe doctor [OPTION...] [PATH]\n"
"Say whether the file or folder PATH, by default the current folder, can be\n"
"tokenized on its device, whole and as ranges in a prompt.  If not, say why, and\n"
"which commands fix it.\n"
"It tries a few kilobytes on the device, changes nothing, and needs no privilege.\n"
"\n"
"      --vocab V          also check that the device has this vocabulary\n"
"      --scratch-dir DIR  as for 'bpe encode'\n"
"\n"
"Exit status: 0 only if PATH can be offloaded.\n";

static int refuse(const struct subject *subj, enum bpe_reason reason)
{
	if (!explain_reason(subj, reason))
		why(subj, "the module refuses it, for reason %u of <linux/bpe.h>", reason);
	return EXIT_FAILURE;
}

/* The trial reads only the end of the file, so the rest is checked by its extent map. */
static enum bpe_reason check_extents(int fd, uint64_t size, uint64_t max_extents)
{
	union {
		struct fiemap map;
		char room[sizeof(struct fiemap) + FIEMAP_BATCH * sizeof(struct fiemap_extent)];
	} u;
	uint64_t pos = 0, nr = 0;

	while (pos < size) {
		memset(&u, 0, sizeof(u));
		u.map.fm_start = pos;
		u.map.fm_length = size - pos;
		u.map.fm_flags = FIEMAP_FLAG_SYNC;
		u.map.fm_extent_count = FIEMAP_BATCH;
		if (ioctl(fd, FS_IOC_FIEMAP, &u.map))
			return BPE_REASON_KERNEL;
		if (!u.map.fm_mapped_extents)
			return BPE_REASON_HOLE;
		for (uint32_t i = 0; i < u.map.fm_mapped_extents; i++, nr++) {
			const struct fiemap_extent *e = &u.map.fm_extents[i];

			if (e->fe_logical > pos || (e->fe_flags & FIEMAP_EXTENT_UNWRITTEN))
				return BPE_REASON_HOLE;
			pos = e->fe_logical + e->fe_length;
		}
	}
	return nr > max_extents ? BPE_REASON_FRAGMENTED : BPE_REASON_NONE;
}

static bool has_nul(int fd)
{
	static char buf[1 << 16];
	ssize_t n;

	for (off_t pos = 0; (n = pread(fd, buf, sizeof(buf), pos)) > 0; pos += n)
		if (memchr(buf, 0, n))
			return true;
	return false;
}

static int check_base_limits(const struct subject *subj, int fd, uint64_t max_request)
{
	if (subj->vocab) {
		why(subj, "/dev/%s is base-only, so its vocabulary cannot be checked",
		    subj->place.disk);
		note("to trust the device's own, leave out --vocab");
		return EXIT_FAILURE;
	}
	if (S_ISDIR(subj->st.st_mode))
		return 0;
	if ((uint64_t)subj->st.st_size > max_request) {
		why(subj, "a base-only device takes at most %" PRIu64 " bytes", max_request);
		note("split the text, or use --backend host");
		return EXIT_FAILURE;
	}
	return has_nul(fd) ? refuse(subj, BPE_REASON_BASE_NUL) : 0;
}

/* FNV-1a, over whole ids. */
static int digest_ids(void *arg, const uint32_t *ids, size_t nr)
{
	uint64_t *digest = arg;

	for (size_t i = 0; i < nr; i++)
		*digest = (*digest ^ ids[i]) * UINT64_C(0x100000001b3);
	return 0;
}

/* One way to tokenize @fd from its position on.  It adds the ids to @digest. */
typedef int (*trial_fn)(struct bpe_context *ctx, int fd, enum bpe_backend backend,
			uint64_t *digest);

static int encode_text(struct bpe_context *ctx, int fd, enum bpe_backend backend, uint64_t *digest)
{
	struct bpe_encode_options options = {
		.size = sizeof(options), .flags = BPE_SPECIAL, .backend = backend,
	};

	return bpe_encode_fd(ctx, fd, &options, digest_ids, digest, NULL);
}

static int encode_prompt(struct bpe_context *ctx, int fd, enum bpe_backend backend,
			 uint64_t *digest)
{
	const struct bpe_part parts[] = {
		{ .size = sizeof(*parts), .kind = BPE_PART_MARKUP, .text = "Text:", .len = 5 },
		{ .size = sizeof(*parts), .kind = BPE_PART_RANGE, .fd = fd,
		  .offset = lseek(fd, 0, SEEK_CUR), .len = BPE_TO_END },
	};
	struct bpe_prompt prompt = {
		.size = sizeof(prompt), .parts = parts, .nr_parts = ARRAY_SIZE(parts),
	};
	struct bpe_encode_options options = { .size = sizeof(options), .backend = backend };
	struct bpe_result result = { .size = sizeof(result) };
	uint32_t *ids;
	int err = bpe_encode_parts(ctx, &prompt, &options, &ids, &result);

	if (err)
		return err;
	digest_ids(digest, ids, result.nr_tokens);
	bpe_free(ids);
	return 0;
}

/*
 * The text has passed the module's checks, so if the module refuses a file for what it is
 * or where it lies, that file is the scratch file.
 */
static bool is_scratch_failure(int err, enum bpe_reason reason)
{
	if (reason)
		return reason == BPE_REASON_ENCRYPTED || reason == BPE_REASON_DATA_JOURNAL ||
		       reason == BPE_REASON_CROSS_DEVICE;
	return err == -EACCES || err == -EPERM || err == -ENOENT || err == -ENOTDIR;
}

static int trial(const struct subject *subj, struct bpe_context *ctx, int fd, uint32_t features,
		 trial_fn encode)
{
	uint64_t device = DIGEST_START, host = DIGEST_START;
	int err = encode(ctx, fd, BPE_BACKEND_DEVICE, &device);

	if (err) {
		if (!(features & BPE_QUERY_STAGE) && is_scratch_failure(err, bpe_error_reason()))
			explain_scratch(subj, bpe_error_message());
		else if (!explain_reason(subj, bpe_error_reason()))
			why(subj, "%s", bpe_error_message());
		return EXIT_FAILURE;
	}
	if (!subj->vocab)
		return 0;
	if (encode(ctx, fd, BPE_BACKEND_HOST, &host))
		return failure("%s", bpe_error_message());
	return host == device ? 0 : refuse(subj, BPE_REASON_BAD_RESULT);
}

static int run_trials(const struct subject *subj, struct bpe_context *ctx, int fd, off_t size,
		      uint32_t features)
{
	lseek(fd, size < TRIAL_SIZE ? 0 : (size / TRIAL_SIZE - 1) * TRIAL_SIZE, SEEK_SET);
	if (trial(subj, ctx, fd, features, encode_text))
		return EXIT_FAILURE;
	/* An empty range would leave the device nothing to read. */
	if (!size || !(features & BPE_QUERY_SEGMENTS))
		return 0;
	return trial(subj, ctx, fd, features, encode_prompt);
}

/* A module of release 0.1.0 reports nothing about the pin, so no note is printed. */
static void report_pin(const struct subject *subj, int fd)
{
	struct bpe_file_info info = { .size = sizeof(info) };

	if (!bpe_query_file(fd, BPE_QUERY_F_PIN, &info))
		explain_pin(subj, info.features);
}

static void report_success(const struct subject *subj, int fd, uint32_t features)
{
	int flags = 0;

	printf("%s: can be offloaded to /dev/%s\n", subj->path, subj->place.disk);
	if (subj->vocab)
		note("the device has the vocabulary, and gave the same ids as the host");
	if (!(features & BPE_QUERY_EXTENDED))
		note("it is base-only: use --backend device --special, on texts without NUL");
	if (features & BPE_QUERY_SEGMENTS)
		note("prompts can be offloaded too");
	else
		note("prompts cannot be offloaded: the module or the device is too old for them");
	if (features & BPE_QUERY_NO_WRITES)
		note("its server runs with --read-only, so the host writes any output");
	if (subj->place.read_only)
		note("%s is read-only, so the device can read there but cannot write an output",
		     subj->place.mount);
	if (!ioctl(fd, FS_IOC_GETFLAGS, &flags) && (flags & (FS_IMMUTABLE_FL | FS_APPEND_FL)))
		note("it is %s, so it can be an input but not an output",
		     flags & FS_IMMUTABLE_FL ? "immutable" : "append-only");
	report_pin(subj, fd);
}

/* @fd is the subject itself or, if that is a folder, a file in it. */
static int examine_file(const struct subject *subj, struct bpe_context *ctx, int fd)
{
	struct bpe_file_info info = { .size = sizeof(info) };
	enum bpe_reason reason;
	struct stat st;
	bool extended;
	int err;

	if (fstat(fd, &st))
		return errno_failure(subj->path);
	err = bpe_query_file(fd, 0, &info);
	if (err && bpe_error_reason())
		return refuse(subj, bpe_error_reason());
	if (err)
		return failure("%s: %s", subj->path, strerror(-err));
	extended = info.features & BPE_QUERY_EXTENDED;

	/* Without staged results, the ids come back only through a file on the namespace. */
	if (!(info.features & BPE_QUERY_STAGE) && bdev_is_read_only(subj->place.bdev))
		return refuse(subj, BPE_REASON_READ_ONLY);
	reason = check_extents(fd, st.st_size, extended ? UINT64_MAX : BPE_NVME_MAX_EXTENTS);
	if (reason)
		return refuse(subj, reason);
	if ((!extended && check_base_limits(subj, fd, info.max_request)) ||
	    run_trials(subj, ctx, fd, st.st_size, info.features))
		return EXIT_FAILURE;
	report_success(subj, fd, info.features);
	return 0;
}

/*
 * Makes a file with no name, so that nothing is left behind.  Returns its fd or a
 * negative errno.
 */
static int make_sample(const char *dir)
{
	static const char line[] = "Is this folder on a device that tokenizes?\n";
	int fd = open(dir, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	char text[TRIAL_SIZE];

	if (fd < 0)
		return -errno;
	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = line[i % (sizeof(line) - 1)];
	if (dprintf(fd, "%.*s", TRIAL_SIZE, text) < 0) {
		int err = -errno;

		close(fd);
		return err;
	}
	return fd;
}

static int open_text(int dir, const char *name)
{
	return openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* A folder that the user cannot write may still hold texts, and any of them will do as a sample. */
static int find_sample(const struct subject *subj)
{
	DIR *dir = opendir(subj->path);
	const struct dirent *entry;
	struct stat st;
	int fd = -1;

	if (!dir)
		return -1;
	while (fd < 0 && (entry = readdir(dir)))
		if (!fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(st.st_mode) && st.st_size && st.st_dev == subj->st.st_dev)
			fd = open_text(dirfd(dir), entry->d_name);
	closedir(dir);
	return fd;
}

static void explain_no_sample(const struct subject *subj, int err)
{
	if (err == ENOSPC || err == EDQUOT) {
		refuse(subj, BPE_REASON_NO_SPACE);
	} else if (err == EFBIG) {
		refuse(subj, BPE_REASON_FILE_LIMIT);
	} else if (err == ENOKEY) {
		refuse(subj, BPE_REASON_ENCRYPTED);
	} else {
		why(subj, "it has no file that you can read, and none can be made: %s",
		    strerror(err));
		note("name a text, or a folder that you may write");
	}
}

/* Returns a file to examine, or explains why there is none. */
static int open_subject(const struct subject *subj)
{
	int fd, err;

	if (S_ISREG(subj->st.st_mode)) {
		fd = open_text(AT_FDCWD, subj->path);
		if (fd < 0)
			explain_unreadable(subj, errno);
		return fd;
	}
	fd = make_sample(subj->path);
	err = -fd;
	if (err == EACCES || err == EPERM || err == EROFS)
		fd = find_sample(subj);
	if (fd < 0)
		explain_no_sample(subj, err);
	return fd;
}

/* Checks what can be seen without using the file system, which may hang or be damaged. */
static enum bpe_reason check_place(const struct subject *subj)
{
	if (!S_ISREG(subj->st.st_mode) && !S_ISDIR(subj->st.st_mode))
		return BPE_REASON_NOT_REGULAR;
	if (place_reason(&subj->place))
		return place_reason(&subj->place);
	if (place_is_unreachable(&subj->place))
		return BPE_REASON_LINK;
	return subj->place.stopped_by_error ? BPE_REASON_READ_ONLY : BPE_REASON_NONE;
}

static int examine(struct subject *subj, struct bpe_context *ctx)
{
	struct bpe_file_info info = { .size = sizeof(info) };
	enum bpe_reason reason = check_place(subj);
	int fd, status, err = bpe_query_file(-1, 0, NULL);
	bool locked;

	subj->module_opens = err == -EBADF;
	if (!subj->module_opens)
		explain_module(subj, -err);
	if (reason) {
		refuse(subj, reason);
		explain_fences(subj, false);
	}
	if (reason || !subj->module_opens)
		return EXIT_FAILURE;

	fd = open_subject(subj);
	if (fd < 0)
		return EXIT_FAILURE;
	/* Reading a file that waits for a fence would wait too. */
	locked = !bpe_query_file(fd, 0, &info) && (info.features & BPE_QUERY_UNFENCED);
	status = locked ? EXIT_FAILURE : examine_file(subj, ctx, fd);
	explain_fences(subj, locked);
	close(fd);
	return status;
}

static const char *parse(int argc, char **argv, struct bpe_options *opts)
{
	static const struct option options[] = {
		{ "vocab", required_argument, NULL, 'V' },
		{ "scratch-dir", required_argument, NULL, 'S' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	int opt;

	while ((opt = next_option(argc, argv, ":h", options)) != -1) {
		if (opt == 'V')
			opts->vocab = optarg;
		else
			opts->scratch_dir = optarg;
	}
	return operand(argc, argv) ?: ".";
}

static int run(int argc, char **argv)
{
	struct bpe_options options = { .size = sizeof(options) };
	const char *path = parse(argc, argv, &options);
	struct subject subj = { .vocab = options.vocab };
	struct bpe_context *ctx;
	int status;

	if (stat(path, &subj.st))
		return errno_failure(path);
	/* A pipe has no real path. */
	if (!realpath(path, subj.path))
		snprintf(subj.path, sizeof(subj.path), "%s", path);
	place_find(&subj.place, subj.path, subj.st.st_dev);

	if (bpe_open(&options, &ctx))
		return failure("%s", bpe_error_message());
	status = examine(&subj, ctx);
	bpe_close(ctx);
	return status;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "say whether a path can be offloaded, and what to do if not",
	.help = help,
	.run = run,
};
