// SPDX-License-Identifier: MIT
/* File systems for one test, and its files on them. */
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <linux/fs.h>

#include "storage.h"

const char *scratch_device(const char *variable)
{
	const char *dev = getenv(variable);

	return dev && *dev ? dev : NULL;
}

void prose_job_init(struct job *job, unsigned int seed)
{
	static const char words[][7] = { " water", " block", " table", " store", " light" };
	const size_t len = sizeof(words[0]) - 1, nr = sizeof(words) / sizeof(words[0]);

	job_init(job, TEXT_LEN, seed);
	/* The first kilobyte keeps its many scripts. */
	for (size_t at = KIB; at + len <= job->len; at += len)
		memcpy(job->text + at, words[rand_r(&seed) % nr], len);
	put(job->in, job->text, job->len, 0);
}

void enter_private_mounts(void)
{
	must(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(!mount("tmpfs", ROOT, "tmpfs", 0, NULL));
}

int shell(char *out, size_t size, const char *fmt, ...)
{
	char *argv[] = { "sh", "-ec", NULL, NULL };
	posix_spawn_file_actions_t actions;
	int status, log = new_file_in(ROOT);
	va_list args;
	pid_t pid;

	va_start(args, fmt);
	must(vasprintf(&argv[2], fmt, args) > 0);
	va_end(args);

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO);
	must(!posix_spawn(&pid, "/bin/sh", &actions, NULL, argv, environ));
	must(waitpid(pid, &status, 0) == pid && WIFEXITED(status));
	if (out) {
		ssize_t len = pread(log, out, size - 1, 0);

		must(len >= 0);
		out[len] = '\0';
	}
	posix_spawn_file_actions_destroy(&actions);
	free(argv[2]);
	close(log);
	return WEXITSTATUS(status);
}

/* Small, and without a journal unless @options asks for one: the link is slow in a guest. */
void make_ext4(const char *dev, const char *options)
{
	must(!shell(NULL, 0, "exec mke2fs -qF -t ext4 -b 4096 -N 64 -E nodiscard %s %s %s 8M",
		    "-O ^has_journal,^resize_inode", options, dev));
}

void mount_at(const char *dir, const char *dev, const char *type, const char *options)
{
	must(!mkdir(dir, 0755) || errno == EEXIST);
	must(!mount(dev, dir, type, 0, options));
}

void mount_new_ext4(const char *dev, const char *mkfs_options, const char *mount_options)
{
	make_ext4(dev, mkfs_options);
	mount_at(MNT, dev, "ext4", mount_options);
}

int open_path(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC, 0644);

	must(fd >= 0);
	return fd;
}

void set_attribute(int fd, int flag, bool on)
{
	int flags;

	must(!ioctl(fd, FS_IOC_GETFLAGS, &flags));
	flags = on ? flags | flag : flags & ~flag;
	must(!ioctl(fd, FS_IOC_SETFLAGS, &flags));
}

void set_read_only(const char *dev, bool on)
{
	int fd = open_path(dev, O_RDONLY), value = on;

	must(!ioctl(fd, BLKROSET, &value));
	close(fd);
}

void move_input(struct job *job, const char *path)
{
	int fd = open_path(path, O_WRONLY | O_CREAT);

	put(fd, job->text, job->len, 0);
	close(fd);
	close(job->in);
	job->in = open_path(path, O_RDONLY);
	job->args.in_fd = job->in;
	job->args.in_len = job->len;
}

void move_output(struct job *job, const char *path)
{
	close(job->out);
	job->out = open_path(path, O_RDWR | O_CREAT);
	job->args.out_fd = job->out;
	fill(job->out, 0xa5, 8 * KIB, 0);
}
