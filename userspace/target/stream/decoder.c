// SPDX-License-Identifier: MIT
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "decoder.h"

#define FROM_BIN	"/../libexec/bpe-decoder"
/* How often a wait checks whether its command may go on. */
#define CHECK_MS	50

/* All that a decoder gets of the environment: these say where its libraries are. */
static const char *const passed_on[] = { "LD_LIBRARY_PATH=", "BPE_ARROW_PLUGIN=" };

const char *decoder_locate(void)
{
	static char path[PATH_MAX];
	ssize_t len = readlink("/proc/self/exe", path, sizeof(path) - sizeof(FROM_BIN));
	char *name = len > 0 ? memrchr(path, '/', len) : NULL;

	if (!name)
		return "/usr/bin" FROM_BIN;
	memcpy(name, FROM_BIN, sizeof(FROM_BIN));
	return path;
}

static char *find_variable(const char *prefix)
{
	for (char **variable = environ; *variable; variable++)
		if (!strncmp(*variable, prefix, strlen(prefix)))
			return *variable;
	return NULL;
}

static int spawn(pid_t *pid, const char *path, int channel)
{
	char *argv[] = { (char *)path, NULL }, *envp[ARRAY_SIZE(passed_on) + 1] = { NULL };
	posix_spawn_file_actions_t actions;
	int err;

	for (size_t i = 0, nr = 0; i < ARRAY_SIZE(passed_on); i++) {
		envp[nr] = find_variable(passed_on[i]);
		nr += !!envp[nr];
	}
	posix_spawn_file_actions_init(&actions);
	err = posix_spawn_file_actions_adddup2(&actions, channel, CHANNEL_FD) ?:
	      posix_spawn_file_actions_addclosefrom_np(&actions, CHANNEL_FD + 1) ?:
	      posix_spawn(pid, path, &actions, NULL, argv, envp);
	posix_spawn_file_actions_destroy(&actions);
	return -err;
}

int decoder_start(struct decoder *decoder, const char *path, const struct decoder_task *task)
{
	const int buffer = CHANNEL_MAX_READ;
	int fds[2], err;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds))
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		setsockopt(fds[i], SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer));
	/* The socket is empty, so this does not block. */
	err = send(fds[0], task, sizeof(*task), 0) < 0 ? -errno : spawn(&pid, path, fds[1]);
	close(fds[1]);
	if (err)
		close(fds[0]);
	else
		*decoder = (struct decoder){ .pid = pid, .fd = fds[0] };
	return err;
}

static int transfer(struct decoder *decoder, short event, uint8_t *buf, size_t len,
		    const struct decoder_wait *wait)
{
	struct pollfd ready = { .fd = decoder->fd, .events = event };

	while (len) {
		int err = wait->medium ? wait->medium->ops->check(wait->medium) : 0;
		ssize_t n;

		if (err || boottime_ms() >= wait->give_up)
			return err ?: -ETIMEDOUT;
		if (event == POLLIN)
			n = recv(decoder->fd, buf, len, MSG_DONTWAIT);
		else
			n = send(decoder->fd, buf, len, MSG_DONTWAIT | MSG_NOSIGNAL);
		if (n > 0) {
			buf += n;
			len -= n;
		} else if (n < 0 && errno == EAGAIN) {
			poll(&ready, 1, CHECK_MS);
		} else {
			return -EPIPE;
		}
	}
	return 0;
}

int decoder_send(struct decoder *decoder, const void *buf, size_t len,
		 const struct decoder_wait *wait)
{
	return transfer(decoder, POLLOUT, (uint8_t *)buf, len, wait);
}

int decoder_receive(struct decoder *decoder, void *buf, size_t len,
		    const struct decoder_wait *wait)
{
	return transfer(decoder, POLLIN, buf, len, wait);
}

void decoder_kill(struct decoder *decoder)
{
	if (!decoder->pid || decoder->fd < 0)
		return;
	kill(decoder->pid, SIGKILL);
	close(decoder->fd);
	decoder->fd = -1;
}

int decoder_reap(struct decoder *decoder, int options)
{
	int status = 0;

	decoder_kill(decoder);
	if (decoder->pid && waitpid(decoder->pid, &status, options))
		*decoder = (struct decoder){ 0 };
	return status;
}
