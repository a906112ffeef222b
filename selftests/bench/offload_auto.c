// SPDX-License-Identifier: MIT
/*
 * In the guest: offload_auto TEXT KIB...  Prints what a file of each size costs
 * with each back end.  The sizes ascend.
 */
#include "offload_kit.h"

/* Short texts go in batches, so that reading the clocks adds little. */
#define MAX_BATCH	4
#define BATCH_LEN	(256 << 10)
#define ROUNDS		3
#define MAX_ROUND_LEN	(1 << 20)

enum output { IDS, TO_FILE, COUNT, NR_OUTPUTS };

static const char *const output_names[] = { "ids", "file", "count" };
static const char *const backend_names[] = { "auto", "device", "host" };

struct trial {
	size_t len;
	int in[MAX_BATCH];
	int nr;
	bool cached;
	enum output output;
	uint64_t nr_tokens;
};

/* The run time of every task, the kernel's workers too.  /proc/stat has only ticks. */
static double cpu_seconds(void)
{
	double total = 0;
	char line[512];
	FILE *file;

	/* A task's time is added when it leaves the CPU. */
	usleep(2000);
	file = fopen("/proc/schedstat", "r");
	ensure(file);
	while (fgets(line, sizeof(line), file)) {
		char *field = line;

		if (strncmp(line, "cpu", 3) != 0)
			continue;
		for (int i = 0; i < 7; i++)
			field += strcspn(field, " ") + 1;
		total += strtod(field, NULL) / 1e9;
	}
	fclose(file);
	return total;
}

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
	double wall, cpu;

	for (int i = 0; i < nr; i++) {
		set_cache(trial, trial->in[i]);
		out[i] = trial->output == TO_FILE ? prose_file(".", 0) : -1;
	}
	cpu = cpu_seconds();
	wall = seconds();
	for (int i = 0; i < nr; i++)
		ran = encode(trial, backend, trial->in[i], out[i]);
	wall = seconds() - wall;
	cpu = cpu_seconds() - cpu;
	for (int i = 0; i < nr; i++)
		if (out[i] >= 0)
			close(out[i]);
	printf("auto %zu %s %s %s %s %f %f\n", trial->len >> 10, trial->cached ? "cached" : "cold",
	       output_names[trial->output], backend_names[backend], backend_names[ran], wall / nr,
	       cpu / nr);
}

static void try_size(size_t len)
{
	struct trial trial = { .len = len, .nr = len * MAX_BATCH <= BATCH_LEN ? MAX_BATCH : 1 };
	int rounds = len <= MAX_ROUND_LEN ? ROUNDS : 1;

	for (int i = 0; i < trial.nr; i++)
		trial.in[i] = prose_file(".", len);
	sync();
	/* Both sides see the text once, and the scratch file grows. */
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
	for (int i = 2; i < argc; i++)
		try_size(strtoul(argv[i], NULL, 10) << 10);
	return 0;
}
