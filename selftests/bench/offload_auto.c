// SPDX-License-Identifier: MIT
/*
 * In the guest: offload_auto TEXT KIB...  Prints what a file of each size costs
 * with each back end.  The sizes ascend.
 */
#include "meter.h"

/* Short texts go in batches, so that reading the clocks adds little. */
#define MAX_BATCH	4
#define BATCH_LEN	(256 << 10)
#define ROUNDS		3
#define MAX_ROUND_LEN	(1 << 20)

enum output { IDS, TO_FILE, COUNT, NR_OUTPUTS };

static const char *const output_names[] = { "ids", "file", "count" };

struct trial {
	size_t len;
	int in[MAX_BATCH];
	int nr;
	bool cached;
	enum output output;
	uint64_t nr_tokens;
};

static void set_cache(const struct trial *trial, int fd)
{
	static char sink[BATCH_LEN];

	if (!trial->cached)
		ensure(!posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	for (size_t pos = 0; trial->cached && pos < trial->len; pos += sizeof(sink))
		ensure(pread(fd, sink, sizeof(sink), (off_t)pos) > 0);
}

static int ignore_ids(void *arg __attribute__((unused)),
		      const uint32_t *ids __attribute__((unused)),
		      size_t nr __attribute__((unused)))
{
	return 0;
}

/* Returns the back end that ran.  A file's ids must have reached the device. */
static uint32_t encode(struct trial *trial, uint32_t backend, int in, int out)
{
	const struct bpe_encode_options options = { .size = sizeof(options), .backend = backend };
	struct bpe_result result = { .size = sizeof(result) };

	if (trial->output == TO_FILE)
		ensure(!bpe_encode_to_fd(ctx, in, out, &options, &result) && !fdatasync(out));
	else
		ensure(!bpe_encode_fd(ctx, in, &options, trial->output == IDS ? ignore_ids : NULL,
				      NULL, &result));
	ensure(!result.reason && (!trial->nr_tokens || trial->nr_tokens == result.nr_tokens));
	trial->nr_tokens = result.nr_tokens;
	return result.backend;
}

static void measure(struct trial *trial, uint32_t backend)
{
	int out[MAX_BATCH], nr = trial->nr;
	uint32_t ran = backend;
	struct cost cost;
	char label[64];

	for (int i = 0; i < nr; i++) {
		set_cache(trial, trial->in[i]);
		out[i] = trial->output == TO_FILE ? prose_file(".", 0) : -1;
	}
	/* Making and deleting the outputs must not count towards any trial's link bytes. */
	if (trial->output == TO_FILE)
		ensure(!syncfs(out[0]));
	cost = meter_start();
	for (int i = 0; i < nr; i++)
		ran = encode(trial, backend, trial->in[i], out[i]);
	meter_stop(&cost);
	for (int i = 0; i < nr; i++)
		if (out[i] >= 0)
			close(out[i]);
	snprintf(label, sizeof(label), "%zu KiB, %s, %s", trial->len >> 10,
		 trial->cached ? "cached" : "cold", output_names[trial->output]);
	print_cost(label, backend, ran, &cost, nr);
}

static void try_size(size_t len)
{
	struct trial trial = { .len = len, .nr = len * MAX_BATCH <= BATCH_LEN ? MAX_BATCH : 1 };
	int rounds = len <= MAX_ROUND_LEN ? ROUNDS : 1;

	for (int i = 0; i < trial.nr; i++)
		trial.in[i] = prose_file(".", len);
	sync();
	/* Both sides see the text once. */
	encode(&trial, BPE_BACKEND_HOST, trial.in[0], -1);
	encode(&trial, BPE_BACKEND_DEVICE, trial.in[0], -1);

	for (int i = 0; i < 2 * NR_OUTPUTS; i++) {
		trial.cached = i < NR_OUTPUTS;
		trial.output = i % NR_OUTPUTS;
		for (int turn = 0; turn < 3 * rounds; turn++)
			measure(&trial, turn % 3);
	}
	for (int i = 0; i < trial.nr; i++)
		close(trial.in[i]);
}

int main(int argc, char **argv)
{
	ensure(argc > 2);
	setvbuf(stdout, NULL, _IOFBF, BATCH_LEN);
	offload_init(argv[1], strtoul(argv[argc - 1], NULL, 10) << 10);
	meter_init();
	for (int i = 2; i < argc; i++)
		try_size(strtoul(argv[i], NULL, 10) << 10);
	return 0;
}
