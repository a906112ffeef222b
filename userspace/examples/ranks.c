// SPDX-License-Identifier: MIT
/*
 * ranks VOCAB FILE N: N processes share one token window.  The first tokenizes
 * FILE into a segment of the last, all check the ids there, and the last prints them.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bpe/window.h>

/* Each rank's segments.  The first rank's SUMMARY has one element. */
enum { IDS, SUMMARY, NR_SEGMENTS };

struct summary {
	uint64_t nr_ids;
	uint64_t hash;
	uint64_t nr_agreed;
};

struct job {
	const char *vocab;
	const char *file;
	unsigned int nr_ranks;
	char name[BPE_WINDOW_MAX_NAME];
};

/* Rank numbers need not be 0 to N - 1, and a job's ranks on one machine seldom are. */
static uint64_t rank_number(unsigned int index)
{
	return 7 + UINT64_C(1000) * index;
}

/* The other ranks learn of the exit at their next barrier. */
static void check(int status)
{
	if (status)
		errx(1, "%s", bpe_error_message());
}

static struct bpe_view view_of(struct bpe_window *window, uint64_t rank, unsigned int segment)
{
	struct bpe_view view = { .size = sizeof(view) };

	check(bpe_window_view(window, rank, segment, &view));
	return view;
}

static uint64_t hash_ids(const struct bpe_view *view)
{
	const uint32_t *ids = view->data;
	uint64_t hash = 0;

	for (uint64_t i = 0; i < view->nr_elements; i++)
		hash = hash * 1000003 + ids[i] + 1;
	return hash;
}

static void tokenize(const struct job *job, struct bpe_window *window, uint64_t to)
{
	const struct bpe_options options = { .size = sizeof(options), .vocab = job->vocab };
	struct bpe_result result = { .size = sizeof(result) };
	int fd = open(job->file, O_RDONLY | O_CLOEXEC);
	struct summary summary = {};
	struct bpe_context *ctx;
	struct bpe_view ids;

	if (fd < 0)
		err(1, "%s", job->file);
	check(bpe_open(&options, &ctx));
	check(bpe_window_encode_fd(window, to, IDS, ctx, fd, NULL, NULL, &result));
	bpe_close(ctx);
	close(fd);

	ids = view_of(window, to, IDS);
	summary.nr_ids = result.nr_tokens;
	summary.hash = hash_ids(&ids);
	check(bpe_window_append(window, rank_number(0), SUMMARY, &summary, 1, NULL));
}

static void print_ids(const struct bpe_view *view)
{
	const uint32_t *ids = view->data;

	for (uint64_t i = 0; i < view->nr_elements; i++)
		printf("%" PRIu32 "\n", ids[i]);
	if (fflush(stdout) || ferror(stdout))
		err(1, "cannot print the ids");
}

static void run_rank(const struct job *job, uint64_t rank)
{
	static const uint32_t sizes[NR_SEGMENTS] = { sizeof(uint32_t), sizeof(struct summary) };
	const uint64_t first = rank_number(0), last = rank_number(job->nr_ranks - 1);
	const struct bpe_window_options options = {
		.size = sizeof(options),
		.rank = rank,
		.nr_ranks = job->nr_ranks,
		.nr_segments = NR_SEGMENTS,
		.element_sizes = sizes,
	};
	const struct summary *summary;
	struct bpe_window *window;
	struct bpe_view ids;

	check(bpe_window_join(job->name, &options, &window));
	check(bpe_window_barrier(window, -1));
	if (rank == first)
		tokenize(job, window, last);
	check(bpe_window_barrier(window, -1));

	ids = view_of(window, last, IDS);
	summary = view_of(window, first, SUMMARY).data;
	if (ids.nr_elements == summary->nr_ids && hash_ids(&ids) == summary->hash)
		check(bpe_window_add64(window, first, SUMMARY, offsetof(struct summary, nr_agreed),
				       1));
	check(bpe_window_barrier(window, -1));

	if (summary->nr_agreed != job->nr_ranks)
		errx(1, "only %" PRIu64 " ranks saw the right ids", summary->nr_agreed);
	if (rank == last)
		print_ids(&ids);
	bpe_window_leave(window);
}

static void start_rank(const struct job *job, uint64_t rank)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "cannot start rank %" PRIu64, rank);
	if (pid)
		return;
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	run_rank(job, rank);
	exit(0);
}

static unsigned int parse_count(const char *arg)
{
	char *end;
	long nr = strtol(arg, &end, 10);

	if (*end || nr < 1 || nr > BPE_WINDOW_MAX_RANKS)
		errx(2, "N must be a number from 1 to %d", BPE_WINDOW_MAX_RANKS);
	return nr;
}

int main(int argc, char **argv)
{
	static char line[BUFSIZ];
	bool failed = false;
	struct job job;
	int status;

	/* Line buffering keeps the ranks' messages from interleaving. */
	setvbuf(stderr, line, _IOLBF, sizeof(line));
	if (argc != 4)
		errx(2, "usage: ranks VOCAB FILE N");
	job = (struct job){ .vocab = argv[1], .file = argv[2], .nr_ranks = parse_count(argv[3]) };
	snprintf(job.name, sizeof(job.name), "ranks-%d", getpid());

	for (unsigned int i = 0; i < job.nr_ranks; i++)
		start_rank(&job, rank_number(i));
	while (wait(&status) > 0)
		failed |= status != 0;
	return failed;
}
