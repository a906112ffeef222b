/* SPDX-License-Identifier: MIT */
/* What the tests of <bpe/queue.h> share.  bpe_encode() on the host is their reference. */
#ifndef BPE_SELFTESTS_QUEUE_KIT_H
#define BPE_SELFTESTS_QUEUE_KIT_H

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bpe/queue.h>
#include <bpe/window.h>
#include <linux/bpe.h>

/* The timeout for a completion that must come.  Only a failing test waits this long. */
#define COLLECT_MS	25000

/* Set up once by kit_init().  Each test is a forked child. */
static struct bpe_context *ctx;
static char *prose;

static inline void ensure(bool ok)
{
	if (ok)
		return;
	fprintf(stderr, "# set-up failed: %m; %s\n", bpe_error_message());
	abort();
}

static inline void kit_init(size_t prose_len, const char *scratch_dir)
{
	static const char *const words[] = {
		"The ", "queue ", "holds ", "42 ", "na\xc3\xafve ", "prompts", ".\n", "<|endoftext|>",
	};
	struct bpe_options options = {
		.size = sizeof(options), .vocab = getenv("BPE_VOCAB"), .scratch_dir = scratch_dir,
	};
	unsigned int seed = 1;

	ensure(!bpe_open(&options, &ctx));
	prose = malloc(prose_len + 16);
	ensure(prose);
	for (char *end = prose; end < prose + prose_len;)
		end = stpcpy(end, words[rand_r(&seed) % (sizeof(words) / sizeof(*words))]);
}

static inline struct bpe_queue *open_queue(uint32_t depth, uint32_t threads)
{
	struct bpe_queue_options options = { sizeof(options), depth, threads };
	struct bpe_queue *queue;

	ensure(!bpe_queue_open(ctx, &options, &queue));
	return queue;
}

/* A file with no name that holds the first @len bytes of the prose. */
static inline int prose_file(const char *dir, size_t len)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/queue-XXXXXX", dir);
	fd = mkstemp(path);
	ensure(fd >= 0 && !unlink(path) && pwrite(fd, prose, len, 0) == (ssize_t)len);
	return fd;
}

static inline off_t size_of(int fd)
{
	struct stat st;

	ensure(!fstat(fd, &st));
	return st.st_size;
}

/* Text at @offset of the prose: in memory if @in_fd is -1, otherwise in that prose_file(). */
static inline struct bpe_request request_for(uint64_t tag, int in_fd, size_t offset, size_t len)
{
	return (struct bpe_request){
		.size = sizeof(struct bpe_request),
		.tag = tag,
		.input = in_fd < 0 ? BPE_FROM_MEMORY : BPE_FROM_FILE,
		.text = prose + offset,
		.len = len,
		.in_fd = in_fd,
		.in_offset = offset,
	};
}

static inline void send_to_file(struct bpe_request *req, int fd, uint64_t offset)
{
	req->output = BPE_OUTPUT_FILE;
	req->out_fd = fd;
	req->out_offset = offset;
}

/* One rank, number 7, whose one segment has 16 bytes of zeros. */
static inline struct bpe_window *open_counters(void)
{
	struct bpe_window_options options = { .size = sizeof(options), .rank = 7, .nr_ranks = 1 };
	struct bpe_window *window;

	ensure(!bpe_window_join(NULL, &options, &window) && !bpe_window_resize(window, 7, 0, 4));
	return window;
}

/* The 32-bit counter is at byte 4, and the 64-bit one at byte 8. */
static inline void count_in(struct bpe_request *req, struct bpe_window *window, uint32_t bits)
{
	req->counter_window = window;
	req->counter_rank = 7;
	req->counter_offset = bits / 8;
	req->counter_bits = bits;
}

static inline uint64_t counter(struct bpe_window *window, uint32_t bits)
{
	uint64_t wide;
	uint32_t narrow;

	ensure(!bpe_window_fetch_add32(window, 7, 0, 4, 0, &narrow) &&
	       !bpe_window_fetch_add64(window, 7, 0, 8, 0, &wide));
	return bits == 32 ? narrow : wide;
}

static inline bool is_readable(const struct bpe_queue *queue, int timeout_ms)
{
	return poll(&(struct pollfd){ bpe_queue_fd(queue), POLLIN, 0 }, 1, timeout_ms) == 1;
}

static inline struct bpe_completion next_completion(struct bpe_queue *queue)
{
	struct bpe_completion done = { .size = sizeof(done) };

	ensure(bpe_queue_collect(queue, &done, 1, COLLECT_MS) == 1);
	return done;
}

static inline bool file_holds(const struct bpe_request *req, const uint32_t *ids, size_t nr)
{
	size_t size = (nr + 1) * sizeof(*ids);
	uint32_t *got = malloc(size);
	bool same = got && pread(req->out_fd, got, size, (off_t)req->out_offset) == (ssize_t)size &&
		    got[0] == nr && (!nr || !memcmp(got + 1, ids, nr * sizeof(*ids)));

	free(got);
	return same;
}

/* Whether a request_for() succeeded with the right result.  Frees the completion's ids. */
static inline bool is_right(const struct bpe_request *req, const struct bpe_completion *done)
{
	struct bpe_encode_options options = {
		.size = sizeof(options), .flags = req->flags, .backend = BPE_BACKEND_HOST,
	};
	struct bpe_result want = { .size = sizeof(want) };
	uint32_t *ids;
	bool same;

	ensure(!bpe_encode(ctx, req->text, req->len, &options, &ids, &want));
	same = !done->error && done->tag == req->tag && done->nr_tokens == want.nr_tokens;
	if (same && req->output == BPE_OUTPUT_IDS)
		same = !want.nr_tokens || !memcmp(done->ids, ids, want.nr_tokens * sizeof(*ids));
	else if (same)
		same = !done->ids &&
		       (req->output == BPE_OUTPUT_COUNT || file_holds(req, ids, want.nr_tokens));
	if (!same)
		fprintf(stderr, "# tag %ju: %d, %s\n", (uintmax_t)done->tag, done->error,
			done->message);
	bpe_free(ids);
	bpe_free(done->ids);
	return same;
}

/* Runs requests whose tags are their indexes.  Returns how many @backend got right. */
static inline int run_all(struct bpe_queue *queue, const struct bpe_request *reqs, int nr,
			  enum bpe_backend backend)
{
	int right = 0;

	ensure(bpe_queue_submit(queue, reqs, nr) == nr);
	for (int i = 0; i < nr; i++) {
		struct bpe_completion done = next_completion(queue);

		right += is_right(&reqs[done.tag], &done) && done.backend == backend;
	}
	return right;
}

#endif /* BPE_SELFTESTS_QUEUE_KIT_H */
