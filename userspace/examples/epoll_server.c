// SPDX-License-Identifier: MIT
/*
 * epoll_server VOCAB SOCKET [DEPTH]: an event loop on a unix socket.  Each line
 * that a client sends is a prompt.  It gets back a line of ids for each, in
 * order, or one that begins "error: ".  SIGTERM or SIGINT ends the server.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <bpe/queue.h>

#define MAX_LINE	(1 << 20)
/* Limits a client's unsent answers, so that a client that does not read costs bounded memory. */
#define MAX_PROMPTS	32
#define MAX_CLIENTS	512
#define BATCH		64

/* A prompt's address is the tag of its request. */
struct prompt {
	STAILQ_ENTRY(prompt) node;
	char *answer;		/* NULL while the queue is still using @text */
	size_t answer_len, sent;
	char text[];
};

struct client {
	TAILQ_ENTRY(client) node;
	int fd;			/* -1 once the connection is closed */
	bool readable, writable, at_end;
	STAILQ_HEAD(, prompt) prompts;
	unsigned int nr_prompts;
	size_t start, end;	/* the part of @input not yet submitted */
	char input[MAX_LINE];
};

struct server {
	struct bpe_queue *queue;
	int epoll, listener, signals;
	bool may_accept;
	TAILQ_HEAD(, client) clients;
	unsigned int nr_clients;
};

static int check(int ret)
{
	if (ret < 0)
		errx(1, "%s", bpe_error_message());
	return ret;
}

static void *allocate(size_t size)
{
	void *ptr = calloc(1, size);

	if (!ptr)
		err(1, "calloc");
	return ptr;
}

static void watch(const struct server *server, int fd, uint32_t events, void *ptr)
{
	struct epoll_event event = { .events = events, .data.ptr = ptr };

	if (fd < 0 || epoll_ctl(server->epoll, EPOLL_CTL_ADD, fd, &event))
		err(1, "cannot watch an fd");
}

static void hang_up(struct client *client)
{
	if (client->fd >= 0)
		close(client->fd);
	client->fd = -1;
}

static void drop_first_prompt(struct client *client)
{
	struct prompt *prompt = STAILQ_FIRST(&client->prompts);

	STAILQ_REMOVE_HEAD(&client->prompts, node);
	client->nr_prompts--;
	free(prompt->answer);
	free(prompt);
}

static void drop_client(struct server *server, struct client *client)
{
	hang_up(client);
	while (client->nr_prompts)
		drop_first_prompt(client);
	TAILQ_REMOVE(&server->clients, client, node);
	server->nr_clients--;
	free(client);
}

static void set_answer(struct prompt *prompt, const struct bpe_completion *done)
{
	FILE *line = open_memstream(&prompt->answer, &prompt->answer_len);

	if (!line)
		err(1, "open_memstream");
	if (done->error)
		fprintf(line, "error: %s", done->message);
	for (uint64_t i = 0; i < done->nr_tokens; i++)
		fprintf(line, "%s%" PRIu32, i ? " " : "", done->ids[i]);
	if (fputc('\n', line) == EOF || fclose(line))
		err(1, "cannot format an answer");
}

static struct prompt *new_prompt(const char *text, size_t len)
{
	struct prompt *prompt = allocate(sizeof(*prompt) + len);

	memcpy(prompt->text, text, len);
	return prompt;
}

static void add_prompt(struct client *client, struct prompt *prompt)
{
	STAILQ_INSERT_TAIL(&client->prompts, prompt, node);
	client->nr_prompts++;
}

static void refuse_long_line(struct client *client)
{
	struct prompt *prompt = new_prompt("", 0);
	struct bpe_completion done = { .error = -E2BIG, .message = "the line is too long" };

	set_answer(prompt, &done);
	add_prompt(client, prompt);
	client->start = client->end;
	client->at_end = true;
}

/* Returns whether there may be more to do with the input. */
static bool receive(struct client *client)
{
	ssize_t n;

	if (!client->readable || client->at_end)
		return false;
	client->end -= client->start;
	memmove(client->input, client->input + client->start, client->end);
	client->start = 0;
	if (client->end == MAX_LINE) {
		refuse_long_line(client);
		return false;
	}
	n = read(client->fd, client->input + client->end, MAX_LINE - client->end);
	if (n > 0)
		client->end += n;
	else if (!n)
		client->at_end = true;
	else if (errno == EAGAIN)
		client->readable = false;
	else
		hang_up(client);
	return n >= 0;
}

/* Returns false if the queue is full. */
static bool submit(struct server *server, struct client *client, size_t len)
{
	struct prompt *prompt = new_prompt(client->input + client->start, len);
	struct bpe_request request = {
		.size = sizeof(request),
		.tag = (uintptr_t)prompt,
		.text = prompt->text,
		.len = len,
	};
	int ret = bpe_queue_submit(server->queue, &request, 1);

	if (ret == -EAGAIN) {
		free(prompt);
		return false;
	}
	check(ret);
	add_prompt(client, prompt);
	return true;
}

/*
 * Back-pressure: a line that the queue has no room for stays in the buffer and
 * nothing more is read, so the socket fills and the client has to wait.
 */
static bool take_prompts(struct server *server, struct client *client)
{
	bool took = false;

	while (client->fd >= 0 && client->nr_prompts < MAX_PROMPTS) {
		const char *line = client->input + client->start;
		size_t left = client->end - client->start;
		const char *newline = memchr(line, '\n', left);
		size_t len = newline ? (size_t)(newline - line) : left;

		if (!newline && !(client->at_end && left)) {
			if (!receive(client))
				break;
			continue;
		}
		if (!submit(server, client, len))
			break;
		client->start += len + !!newline;
		took = true;
	}
	return took;
}

/* Completions come in any order, so an answer waits for the client's earlier ones. */
static void send_answers(struct client *client)
{
	struct prompt *prompt;

	while ((prompt = STAILQ_FIRST(&client->prompts)) && prompt->answer) {
		ssize_t n;

		if (client->fd < 0 || prompt->sent == prompt->answer_len) {
			drop_first_prompt(client);
			continue;
		}
		if (!client->writable)
			return;
		n = send(client->fd, prompt->answer + prompt->sent,
			 prompt->answer_len - prompt->sent, MSG_NOSIGNAL);
		if (n >= 0)
			prompt->sent += n;
		else if (errno == EAGAIN)
			client->writable = false;
		else
			hang_up(client);
	}
}

static void serve(struct server *server, struct client *client)
{
	bool took;

	send_answers(client);
	took = take_prompts(server, client);
	send_answers(client);

	if (!client->nr_prompts &&
	    (client->fd < 0 || (client->at_end && client->start == client->end))) {
		drop_client(server, client);
	} else if (took) {
		/* Move to the back, so that other clients get the next free descriptors. */
		TAILQ_REMOVE(&server->clients, client, node);
		TAILQ_INSERT_TAIL(&server->clients, client, node);
	}
}

static void serve_all(struct server *server)
{
	struct client *client = TAILQ_FIRST(&server->clients), *next;

	for (unsigned int left = server->nr_clients; left; left--, client = next) {
		next = TAILQ_NEXT(client, node);
		serve(server, client);
	}
}

static void accept_clients(struct server *server)
{
	while (server->may_accept && server->nr_clients < MAX_CLIENTS) {
		int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		struct client *client;

		/* After any other error, such as EMFILE, the next pass tries again. */
		if (fd < 0) {
			server->may_accept = errno != EAGAIN;
			return;
		}
		client = allocate(sizeof(*client));
		client->fd = fd;
		STAILQ_INIT(&client->prompts);
		TAILQ_INSERT_TAIL(&server->clients, client, node);
		server->nr_clients++;
		watch(server, fd, EPOLLIN | EPOLLOUT | EPOLLET, client);
	}
}

static void collect(struct server *server)
{
	struct bpe_completion done[BATCH] = { { .size = sizeof(*done) } };
	int nr = check(bpe_queue_collect(server->queue, done, BATCH, 0));

	for (int i = 0; i < nr; i++) {
		set_answer((struct prompt *)(uintptr_t)done[i].tag, &done[i]);
		bpe_free(done[i].ids);
	}
}

/* Returns false when it is time to stop. */
static bool handle_events(struct server *server)
{
	struct epoll_event events[BATCH];
	int nr = epoll_wait(server->epoll, events, BATCH, -1);

	if (nr < 0 && errno != EINTR)
		err(1, "epoll_wait");
	for (int i = 0; i < nr; i++) {
		void *source = events[i].data.ptr;

		if (source == &server->signals)
			return false;
		if (source == &server->listener) {
			server->may_accept = true;
		} else if (source == server->queue) {
			collect(server);
		} else {
			/* The next read or send finds out which of the two is true. */
			((struct client *)source)->readable = true;
			((struct client *)source)->writable = true;
		}
	}
	serve_all(server);
	accept_clients(server);
	return true;
}

static int listen_on(const char *path)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un addr = { .sun_family = AF_UNIX };

	if (!*path || strlen(path) >= sizeof(addr.sun_path))
		errx(1, "a socket's path has 1 to %zu bytes", sizeof(addr.sun_path) - 1);
	memcpy(addr.sun_path, path, strlen(path) + 1);
	if (fd < 0 || bind(fd, (struct sockaddr *)&addr, sizeof(addr)) || listen(fd, SOMAXCONN))
		err(1, "%s", path);
	return fd;
}

static int catch_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGINT);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

static uint32_t parse_depth(const char *word)
{
	char *end;
	unsigned long depth = strtoul(word, &end, 10);

	if (*end || !depth || depth > BPE_QUEUE_MAX_DEPTH)
		errx(2, "DEPTH is a number from 1 to %d", BPE_QUEUE_MAX_DEPTH);
	return depth;
}

int main(int argc, char **argv)
{
	struct bpe_queue_options queue_options = { .size = sizeof(queue_options) };
	struct server server = { .clients = TAILQ_HEAD_INITIALIZER(server.clients) };
	struct bpe_options options = { .size = sizeof(options) };
	struct bpe_context *ctx;

	if (argc != 3 && argc != 4)
		errx(2, "usage: epoll_server VOCAB SOCKET [DEPTH]");
	options.vocab = argv[1];
	queue_options.depth = argc == 4 ? parse_depth(argv[3]) : 0;
	check(bpe_open(&options, &ctx));
	check(bpe_queue_open(ctx, &queue_options, &server.queue));

	server.epoll = epoll_create1(EPOLL_CLOEXEC);
	server.signals = catch_signals();
	server.listener = listen_on(argv[2]);
	watch(&server, server.signals, EPOLLIN, &server.signals);
	watch(&server, server.listener, EPOLLIN | EPOLLET, &server.listener);
	watch(&server, check(bpe_queue_fd(server.queue)), EPOLLIN, server.queue);
	while (handle_events(&server))
		;

	unlink(argv[2]);
	/* Close the queue first, because requests in flight point into the prompts. */
	bpe_queue_close(server.queue);
	while (server.nr_clients)
		drop_client(&server, TAILQ_FIRST(&server.clients));
	bpe_close(ctx);
	return 0;
}
