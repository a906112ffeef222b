// SPDX-License-Identifier: MIT
/*
 * Standard output, or the file named by -o.  A regular file is written without
 * a name and takes its final one only when it is complete.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli.h"

#define MODEL_FILES	"@(tokenizer*.json|tekken.json|*.model|*.gguf|*.tiktoken?(.json))"
#define ACL_NAME	"system.posix_acl_access"

#define MAX_SYMLINKS	40

static const int fatal_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0 };

/* The unfinished file's name, while it has one.  A signal handler reads these. */
static char temp_path[PATH_MAX + 32];
static volatile sig_atomic_t temp_exists;

static void remove_temp(int sig)
{
	if (temp_exists)
		unlink(temp_path);
	signal(sig, SIG_DFL);
	raise(sig);
}

static const char *dir_of(const char *path, char buf[PATH_MAX])
{
	snprintf(buf, PATH_MAX, "%s", path);
	return dirname(buf);
}

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * Follows symbolic links, even dangling ones, so that the link's target is replaced and
 * not the link.  Returns true on reaching a link in /proc, as from /dev/stdout, because
 * such a link stands for an open file and not for a name.
 */
static bool follow_links(char path[PATH_MAX])
{
	char target[PATH_MAX], buf[PATH_MAX];
	struct statfs fs;

	for (int i = 0; i < MAX_SYMLINKS; i++) {
		ssize_t len = readlink(path, target, sizeof(target) - 1);
		const char *dir = dir_of(path, buf);

		if (len < 0)
			break;
		if (!statfs(dir, &fs) && fs.f_type == PROC_SUPER_MAGIC)
			return true;
		target[len] = '\0';
		if (target[0] == '/')
			memcpy(path, target, len + 1);
		else if (snprintf(path, PATH_MAX, "%s/%s", dir, target) >= PATH_MAX)
			path[0] = '\0';
	}
	return false;
}

/* If @link is one of our fds, dup() keeps its position and O_APPEND, which open() would lose. */
static int open_descriptor(const char *link, const struct stat *st)
{
	int fd = (int)strtol(strrchr(link, '/') ? strrchr(link, '/') + 1 : link, NULL, 10);
	struct stat ours;

	if (!fstat(fd, &ours) && same_file(st, &ours))
		return dup(fd);
	return open(link, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
}

/* Gives @fd no more access than @old had.  With an ACL, the mode's group bits are only a mask. */
static void copy_access(int fd, const char *path, const struct stat *old)
{
	bool same_group = !fchown(fd, old->st_uid, old->st_gid) || !fchown(fd, -1, old->st_gid);
	static char acl[XATTR_SIZE_MAX];
	ssize_t len = getxattr(path, ACL_NAME, acl, sizeof(acl));

	fremovexattr(fd, ACL_NAME);
	if (len > 0 && same_group && !fsetxattr(fd, ACL_NAME, acl, len, 0))
		return;
	fchmod(fd, old->st_mode & (same_group && len <= 0 ? 0777 : 0707));
}

/* @old is the file that this one will replace, or NULL. */
static int open_temp(const char *final, const struct stat *old)
{
	mode_t mode = old ? 0600 : 0666;
	char buf[PATH_MAX];
	const char *dir = dir_of(final, buf);
	unsigned long long random;
	int fd = -1;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return -1;
	snprintf(temp_path, sizeof(temp_path), "%s/.bpe-%016llx", dir, random);
	catch_signals(fatal_signals, remove_temp);

	/* Naming the file later needs /proc.  Some file systems, such as NFS, lack O_TMPFILE. */
	if (!access("/proc/self/fd", F_OK))
		fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (fd < 0) {
		fd = open(temp_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
		temp_exists = fd >= 0;
	}
	if (fd >= 0 && old)
		copy_access(fd, final, old);
	return fd;
}

static int open_path(struct output *out, const char *path, const struct stat *old)
{
	char final[PATH_MAX];

	snprintf(final, sizeof(final), "%s", path);
	if (follow_links(final) && old)
		return open_descriptor(final, old);
	if (old && !S_ISREG(old->st_mode))
		return open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	if (old && access(final, W_OK))
		return -1;
	out->final = strdup(final);
	return out->final ? open_temp(final, old) : -1;
}

static bool is_model_file(const char *path)
{
	const char *slash = strrchr(path, '/');

	return !fnmatch(MODEL_FILES, slash ? slash + 1 : path, FNM_EXTMATCH | FNM_CASEFOLD);
}

/* The library does not say which of a model's files it read, so all candidates are protected. */
static bool in_model_folder(const struct stat *st, const char *folder)
{
	DIR *dir = opendir(folder);
	const struct dirent *entry;
	bool found = false;
	struct stat file;

	if (!dir)
		return false;
	while (!found && (entry = readdir(dir)))
		found = is_model_file(entry->d_name) &&
			!fstatat(dirfd(dir), entry->d_name, &file, 0) && same_file(st, &file);
	closedir(dir);
	return found;
}

static int check_not_source(const struct output *out, const struct stat *st,
			    const struct input *inputs, size_t nr_inputs, const char *vocab)
{
	struct stat source;

	if (!S_ISREG(st->st_mode) && !S_ISBLK(st->st_mode))
		return 0;
	for (size_t i = 0; i < nr_inputs; i++)
		if (!fstat(inputs[i].fd, &source) && same_file(st, &source))
			return failure("%s is the same file as the input; name another output",
				       out->name);
	if (vocab && !stat(vocab, &source) &&
	    (same_file(st, &source) || in_model_folder(st, vocab)))
		return failure("%s is the vocabulary; name another output", out->name);
	if (st->st_size && is_model_file(out->name))
		return failure("%s looks like a model's file; name another output", out->name);
	return 0;
}

int output_open(struct output *out, const char *path, const struct input *inputs, size_t nr_inputs,
		const char *vocab)
{
	bool is_stdout = !path || !strcmp(path, "-");
	struct stat st;
	bool exists = !(is_stdout ? fstat(STDOUT_FILENO, &st) : stat(path, &st));

	out->name = is_stdout ? "standard output" : path;
	if (!exists && (errno != ENOENT || !*out->name))
		return errno_failure(out->name);
	if (exists && check_not_source(out, &st, inputs, nr_inputs, vocab))
		return EXIT_FAILURE;
	out->fd = is_stdout ? dup(STDOUT_FILENO) : open_path(out, path, exists ? &st : NULL);
	if (out->fd >= 0)
		return 0;
	if (out->final)
		return failure("cannot create a file in the directory of %s: %s", path,
			       strerror(errno));
	return errno_failure(out->name);
}

int output_flush(struct output *out)
{
	struct pollfd pfd = { .fd = out->fd, .events = POLLOUT };

	for (size_t done = 0; done < out->len;) {
		ssize_t n = TEMP_FAILURE_RETRY(write(out->fd, out->buffer + done, out->len - done));

		if (n >= 0) {
			done += n;
		} else if (errno == EAGAIN) {
			poll(&pfd, 1, -1);
		} else {
			out->failed = true;
			return errno_failure(out->name);
		}
	}
	out->len = 0;
	return 0;
}

int output_write(struct output *out, const void *data, size_t len)
{
	while (len) {
		size_t room = sizeof(out->buffer) - out->len;
		size_t n = len < room ? len : room;

		memcpy(out->buffer + out->len, data, n);
		out->len += n;
		data = (const char *)data + n;
		len -= n;
		if (len && output_flush(out))
			return EXIT_FAILURE;
	}
	return 0;
}

/* For numbers and punctuation: the result must be shorter than 64 bytes. */
int output_printf(struct output *out, const char *fmt, ...)
{
	char text[64];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	return output_write(out, text, strlen(text));
}

/* The file is synced first, so that a crash leaves the old file or the whole new one. */
static int publish(const struct output *out)
{
	char link[32];

	if (fdatasync(out->fd) && errno != EINVAL)
		return -1;
	if (!temp_exists) {
		snprintf(link, sizeof(link), "/proc/self/fd/%d", out->fd);
		if (!linkat(AT_FDCWD, link, AT_FDCWD, out->final, AT_SYMLINK_FOLLOW))
			return 0;
		/* Only rename() replaces a file, and it needs a name to start from. */
		temp_exists = true;
		if (linkat(AT_FDCWD, link, AT_FDCWD, temp_path, AT_SYMLINK_FOLLOW))
			return -1;
	}
	return rename(temp_path, out->final);
}

/* @status is that of the work so far.  The output is kept only if it is 0. */
int output_close(struct output *out, int status)
{
	if (!status)
		status = output_flush(out);
	if (!status && out->final && publish(out))
		status = errno_failure(out->name);
	if (status && temp_exists)
		unlink(temp_path);
	temp_exists = false;
	if (close(out->fd) && !status)
		status = errno_failure(out->name);
	free(out->final);
	return status;
}
