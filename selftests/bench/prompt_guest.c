// SPDX-License-Identifier: MIT
/*
 * In the guest: prompt_guest TEXT STEP...  Stores the text, and measures prompts of its
 * passages.  The steps are listed at the end.  Every prompt's ids are checked.
 */
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <bpe/corpus.h>

#include "meter.h"
#include "passages.h"

#define ROUNDS		7
#define BATCH		16
#define AUTO_ROUNDS	3
#define AUTO_BATCH	6
#define WARM_UP_BATCHES	4
#define TAIL_BATCHES	16
#define TRACED_BATCHES	12
#define MAX_DEPTH	32
#define TRACING		"/sys/kernel/tracing/"

static struct store one_file, many_files;
static const struct shape usual = { NR_PASSAGES, PASSAGE_LEN, &one_file };

/* Returns the back end that ran.  Comparing the ids is not part of the time. */
static uint32_t run_sample(const struct sample *sample, uint32_t backend, double *latency)
{
	double start = seconds();
	struct bpe_result result;
	uint32_t *ids = encode_prompt(&sample->stored, backend, &result);

	*latency = seconds() - start;
	check_ids_of(sample, ids, result.nr_tokens);
	return result.backend;
}

/* The page cache is set before the meter starts. */
static void measure(const char *label, const struct shape *shape, bool cached,
		    const struct sample *samples, int nr, uint32_t backend)
{
	double latencies[BATCH];
	uint32_t ran = backend;
	struct cost cost;

	meter_init();
	if (!cached)
		store_evict(shape->store);
	for (int i = 0; cached && i < nr; i++)
		run_sample(&samples[i], BPE_BACKEND_HOST, &latencies[i]);
	cost = meter_start();
	for (int i = 0; i < nr; i++)
		ran = run_sample(&samples[i], backend, &latencies[i]);
	meter_stop(&cost);

	print_cost(label, backend, ran, &cost, nr);
	for (int i = 0; i < nr; i++)
		printf("latency\t%s\t%s\t%f\n", label, backend_names[backend], latencies[i]);
}

/* The device and the host take turns on the same prompts. */
static void compare(const char *label, const struct shape *shape, bool cached, int rounds)
{
	for (int round = 0; round < rounds; round++) {
		struct sample *samples = samples_create(shape, BATCH);

		measure(label, shape, cached, samples, BATCH, BPE_BACKEND_DEVICE);
		measure(label, shape, cached, samples, BATCH, BPE_BACKEND_HOST);
		samples_free(samples, BATCH);
	}
}

/* Fills the target's word caches.  Making the prompts fills the host's. */
static void warm_up(void)
{
	double latency;

	for (int batch = 0; batch < WARM_UP_BATCHES; batch++) {
		struct sample *samples = samples_create(&usual, BATCH);

		for (int i = 0; i < BATCH; i++)
			run_sample(&samples[i], BPE_BACKEND_DEVICE, &latency);
		samples_free(samples, BATCH);
	}
}

static void step_usual(void)
{
	compare("32 passages", &usual, false, ROUNDS);
}

static void step_others(void)
{
	store_create(&many_files, MAX_FILES);
	compare("32 from 16 files", &(struct shape){ NR_PASSAGES, PASSAGE_LEN, &many_files }, false,
		ROUNDS);
	compare("1 passage", &(struct shape){ 1, PASSAGE_LEN, &one_file }, false, ROUNDS);
	compare("32, cached", &usual, true, ROUNDS);
}

static void try_auto(const struct shape *shape, bool cached)
{
	char label[64];

	snprintf(label, sizeof(label), "Prompt, %d x %zu B, %s", shape->nr_passages,
		 shape->passage_len, cached ? "cached" : "cold");
	for (int round = 0; round < AUTO_ROUNDS; round++) {
		struct sample *samples = samples_create(shape, AUTO_BATCH);

		for (uint32_t backend = 0; backend < ARRAY_SIZE(backend_names); backend++)
			measure(label, shape, cached, samples, AUTO_BATCH, backend);
		samples_free(samples, AUTO_BATCH);
	}
}

static void step_auto(void)
{
	static const struct shape shapes[] = {
		{ 1, 2 * KiB, &one_file }, { 2, 2 * KiB, &one_file }, { 4, 2 * KiB, &one_file },
		{ 8, 2 * KiB, &one_file }, { 32, 2 * KiB, &one_file }, { 32, 256, &one_file },
		{ 1, 32 * KiB, &one_file },
	};

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		try_auto(&shapes[i], false);
		try_auto(&shapes[i], true);
	}
}

static void write_tracing(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	ensure(fd >= 0 && write(fd, text, strlen(text)) > 0);
	close(fd);
}

/* Prints the NVMe driver's own record of when it sent and completed each prompt's commands. */
static void step_trace(void)
{
	char line[512];
	double latency;
	FILE *trace;

	sync();
	ensure(!mount("tracefs", TRACING, "tracefs", 0, NULL) || errno == EBUSY);
	write_tracing(TRACING "trace_clock", "mono");
	write_tracing(TRACING "events/nvme/nvme_setup_cmd/enable", "1");
	write_tracing(TRACING "events/nvme/nvme_complete_rq/enable", "1");
	for (int batch = 0; batch < TRACED_BATCHES; batch++) {
		struct sample *samples = samples_create(&usual, BATCH);

		store_evict(&one_file);
		for (int i = 0; i < BATCH; i++) {
			write_tracing(TRACING "trace_marker", "prompt");
			run_sample(&samples[i], BPE_BACKEND_DEVICE, &latency);
		}
		samples_free(samples, BATCH);
	}
	write_tracing(TRACING "events/nvme/enable", "0");

	trace = fopen(TRACING "trace", "r");
	ensure(trace);
	while (fgets(line, sizeof(line), trace))
		printf("trace\t%s", line);
	fclose(trace);
}

/* Tokenizes text.jsonl on the device until it is killed, and writes to @started after one run. */
static void run_corpora(int started)
{
	const struct bpe_corpus_options options = {
		.size = sizeof(options), .inputs = (const char *[]){ "text.jsonl" }, .nr_inputs = 1,
		.prefix = "corpus", .format = BPE_CORPUS_MEGATRON, .flags = BPE_CORPUS_OVERWRITE,
		.backend = BPE_BACKEND_DEVICE,
	};

	ensure(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	ensure(!bpe_corpus(ctx, &options, NULL) && write(started, "", 1) == 1);
	for (;;)
		ensure(!bpe_corpus(ctx, &options, NULL));
}

static void step_tail(void)
{
	struct cost cost;
	int ends[2], status = 0;
	pid_t child;
	char byte;

	compare("Alone", &usual, false, TAIL_BATCHES);
	ensure(!fflush(stdout) && !pipe(ends));
	child = fork();
	ensure(child >= 0);
	if (!child)
		run_corpora(ends[1]);
	ensure(!close(ends[1]) && read(ends[0], &byte, 1) == 1 && !close(ends[0]));

	cost = meter_start();
	compare("Beside a corpus", &usual, false, TAIL_BATCHES);
	meter_stop(&cost);
	ensure(!kill(child, SIGKILL) && waitpid(child, &status, 0) == child);
	ensure(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
	cost.text_bytes -= TAIL_BATCHES * BATCH * NR_PASSAGES * PASSAGE_LEN;
	printf("corpus\t%f\n", cost.text_bytes / cost.wall);
}

static void submit(struct bpe_queue *queue, const struct sample *samples, int i)
{
	const struct bpe_request req = {
		.size = sizeof(req), .tag = i, .backend = BPE_BACKEND_DEVICE,
		.input = BPE_FROM_PARTS, .prompt = &samples[i].stored,
	};

	ensure(bpe_queue_submit(queue, &req, 1) == 1);
}

/* One thread keeps @depth prompts in flight.  The time includes filling and draining. */
static void rate_at(int depth, int nr)
{
	struct sample *samples = samples_create(&usual, nr);
	struct bpe_queue *queue = open_queue(depth, 1);
	double start;
	int sent = 0;

	store_evict(&one_file);
	start = seconds();
	for (int collected = 0; collected < nr; collected++) {
		struct bpe_completion done;

		while (sent < nr && sent < collected + depth)
			submit(queue, samples, sent++);
		done = next_completion(queue);
		ensure(!done.error);
		check_ids_of(&samples[done.tag], done.ids, done.nr_tokens);
	}
	printf("rate\t%d\t%f\n", depth, nr / (seconds() - start));
	bpe_queue_close(queue);
	samples_free(samples, nr);
}

static void step_depths(void)
{
	rate_at(1, 16);
	rate_at(8, 64);
	rate_at(MAX_DEPTH, 3 * MAX_DEPTH);
}

static const struct {
	const char *name;
	void (*run)(void);
} steps[] = {
	{ "usual", step_usual },
	{ "others", step_others },
	{ "auto", step_auto },
	{ "trace", step_trace },
	{ "tail", step_tail },
	{ "depths", step_depths },
};

int main(int argc, char **argv)
{
	ensure(argc > 2);
	/* Keep writes to the console out of the measured times. */
	ensure(!setvbuf(stdout, malloc(MiB), _IOFBF, MiB));
	offload_init(argv[1], STORE_LEN);
	store_create(&one_file, 1);
	sync();
	warm_up();
	for (int i = 2; i < argc; i++) {
		size_t step = 0;

		while (strcmp(argv[i], steps[step].name) != 0)
			ensure(++step < ARRAY_SIZE(steps));
		steps[step].run();
	}
	return 0;
}
