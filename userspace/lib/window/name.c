// SPDX-License-Identifier: MIT
/*
 * A window's name is an abstract unix socket, which leaves no file behind.  The process
 * that binds it makes the window.  The others connect, and are sent both the window's
 * file and the listening socket, so the name lasts as long as any of them does.
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "window.h"

struct address {
	struct sockaddr_un un;
	socklen_t len;
};

struct window_fds {
	int file;
	int listener;
};

struct message {
	struct msghdr hdr;
	struct iovec iov;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct window_fds))];
};

/*
 * A forked child has no keeper thread, so it would hold the name and never answer on it.
 * The child therefore closes every handle's socket, and a socket is opened and closed
 * only under this lock.
 */
static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;
static struct bpe_window *handles;
static int fork_error;

static void lock_handles(void)
{
	pthread_mutex_lock(&handles_lock);
}

static void unlock_handles(void)
{
	pthread_mutex_unlock(&handles_lock);
}

static void replace_socket(struct bpe_window *win, int fd)
{
	if (win->socket >= 0)
		close(win->socket);
	win->socket = fd;
}

static void detach_in_child(void)
{
	for (struct bpe_window *win = handles; win; win = win->next) {
		replace_socket(win, -1);
		win->self = NULL;
	}
	unlock_handles();
}

static void watch_forks(void)
{
	fork_error = pthread_atfork(lock_handles, unlock_handles, detach_in_child);
}

int name_track(struct bpe_window *win)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	lock_handles();
	win->next = handles;
	handles = win;
	unlock_handles();
	return fork_error ? fail_no_memory() : 0;
}

void name_untrack(struct bpe_window *win)
{
	struct bpe_window **link = &handles;

	lock_handles();
	replace_socket(win, -1);
	while (*link != win)
		link = &(*link)->next;
	*link = win->next;
	unlock_handles();
}

void name_drop(struct bpe_window *win)
{
	lock_handles();
	replace_socket(win, -1);
	unlock_handles();
}

static bool peer_is_same_user(int sock)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);

	return !getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &len) && peer.uid == geteuid();
}

static void message_init(struct message *msg)
{
	memset(msg, 0, sizeof(*msg));
	msg->iov = (struct iovec){ .iov_base = &msg->byte, .iov_len = 1 };
	msg->hdr.msg_iov = &msg->iov;
	msg->hdr.msg_iovlen = 1;
	msg->hdr.msg_control = msg->control;
	msg->hdr.msg_controllen = sizeof(msg->control);
}

/* Answers one caller, unless another rank was quicker.  If this fails, the caller tries again. */
void name_serve(struct bpe_window *win)
{
	const struct window_fds fds = { .file = win->fd, .listener = win->socket };
	int sock = accept4(win->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct cmsghdr *cmsg;
	struct message msg;

	if (sock < 0) {
		/* We are out of fds, so the caller stays queued and poll() would spin. */
		if (errno != EAGAIN)
			poll(NULL, 0, TICK_MS);
		return;
	}
	message_init(&msg);
	cmsg = CMSG_FIRSTHDR(&msg.hdr);
	cmsg->cmsg_level = SOL_SOCKET;
	cmsg->cmsg_type = SCM_RIGHTS;
	cmsg->cmsg_len = CMSG_LEN(sizeof(fds));
	memcpy(CMSG_DATA(cmsg), &fds, sizeof(fds));
	/* This caller may be later than the one that woke us, and belong to the next job. */
	if (peer_is_same_user(sock) && !window_is_abandoned(win))
		sendmsg(sock, &msg.hdr, MSG_NOSIGNAL);
	close(sock);
}

/* Replaces the connected socket with the listener.  Returns -EAGAIN if the peer hung up. */
static int receive_fds(struct bpe_window *win)
{
	struct window_fds fds = { .file = -1, .listener = -1 };
	struct cmsghdr *cmsg;
	struct message msg;
	ssize_t n;

	message_init(&msg);
	lock_handles();
	n = recvmsg(win->socket, &msg.hdr, MSG_CMSG_CLOEXEC);
	cmsg = n > 0 ? CMSG_FIRSTHDR(&msg.hdr) : NULL;
	if (cmsg && cmsg->cmsg_type == SCM_RIGHTS)
		memcpy(&fds, CMSG_DATA(cmsg), min_u64(cmsg->cmsg_len - CMSG_LEN(0), sizeof(fds)));
	win->fd = fds.file;
	replace_socket(win, fds.listener);
	unlock_handles();

	if (n <= 0)
		return -EAGAIN;
	if (msg.hdr.msg_flags & MSG_CTRUNC)
		return fail_errno(-EMFILE, "cannot receive the window");
	if (fds.listener < 0)
		return fail(-EPROTO, "another program holds the window's name; choose another");
	return file_adopt(win);
}

static int connect_to(struct bpe_window *win, const struct address *addr, uint64_t deadline)
{
	struct pollfd answer = { .fd = win->socket, .events = POLLIN };

	if (connect(win->socket, (const void *)&addr->un, addr->len)) {
		if (errno == ECONNREFUSED || errno == EAGAIN)
			return -EAGAIN;
		return fail_errno(-errno, "cannot reach the window");
	}
	if (!peer_is_same_user(win->socket))
		return fail(-EACCES, "another user holds the window's name; choose another");
	while (poll(&answer, 1, TICK_MS) <= 0)
		if (now_ms() > deadline)
			return -EAGAIN;
	return receive_fds(win);
}

static int bind_or_connect(struct bpe_window *win, const struct address *addr, uint64_t deadline)
{
	int err;

	lock_handles();
	replace_socket(win, -1);
	win->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	err = -errno;
	unlock_handles();
	if (win->socket < 0)
		return fail_errno(err, "cannot make a socket for the window's name");

	if (!bind(win->socket, (const void *)&addr->un, addr->len) &&
	    !listen(win->socket, BPE_WINDOW_MAX_RANKS))
		return file_create(win);
	if (errno != EADDRINUSE)
		return fail_errno(-errno, "cannot take the window's name");
	return connect_to(win, addr, deadline);
}

/* Gives @win its mapped file and its listening socket. */
int name_resolve(struct bpe_window *win, const char *name)
{
	uint64_t deadline = now_ms() + win->join_timeout_ms;
	struct address addr = { .un.sun_family = AF_UNIX };
	int err;

	if (!*name || strlen(name) > BPE_WINDOW_MAX_NAME)
		return fail(-EINVAL, "a window's name has 1 to %d bytes", BPE_WINDOW_MAX_NAME);
	addr.len = offsetof(struct sockaddr_un, sun_path) + 1 +
		   snprintf(addr.un.sun_path + 1, sizeof(addr.un.sun_path) - 1, "bpe-window/%u/%s",
			    geteuid(), name);

	while ((err = bind_or_connect(win, &addr, deadline)) == -EAGAIN && win->fd < 0) {
		if (now_ms() > deadline)
			return fail(-ETIMEDOUT, "no rank of window \"%s\" answers; are they stopped?",
				    name);
		poll(NULL, 0, 1);
	}
	return err;
}
