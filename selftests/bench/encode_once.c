// SPDX-License-Identifier: MIT
/* The counterpart of peer.py for libbpe's public calls.  race.py describes the output. */
#include <err.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <zlib.h>

#include <bpe/bpe.h>

static double now(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return ts.tv_sec + ts.tv_nsec / 1e9;
}

static char *read_file(const char *path, size_t *len)
{
	FILE *file = fopen(path, "rb");
	struct stat st;
	char *text;

	if (!file || fstat(fileno(file), &st))
		err(1, "%s", path);
	*len = st.st_size;
	text = malloc(*len + 1);
	if (!text || fread(text, 1, *len, file) != *len)
		err(1, "%s", path);
	text[*len] = '\0';
	fclose(file);
	return text;
}

static long peak_bytes(void)
{
	static const char key[] = "VmHWM:";
	FILE *file = fopen("/proc/self/status", "r");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, strlen(key))) {
			fclose(file);
			return strtol(line + strlen(key), NULL, 10) * 1024;
		}
	}
	errx(1, "/proc/self/status has no %s", key);
}

/* Memory that loading has freed must neither count as the peak nor be reused unnoticed. */
static long reset_peak(void)
{
	FILE *file = fopen("/proc/self/clear_refs", "w");

	malloc_trim(0);
	if (!file || fputs("5", file) == EOF || fclose(file))
		err(1, "/proc/self/clear_refs");
	return peak_bytes();
}

static void encode_each(struct bpe_context *ctx, const char *texts, size_t size,
			unsigned int threads)
{
	struct bpe_encode_options options = {
		.size = sizeof(options),
		.flags = BPE_SPECIAL | BPE_NO_BOS,
		.threads = threads,
	};
	struct bpe_result result = { .size = sizeof(result) };
	unsigned long crc = 0;
	size_t at, len;

	printf("\"calls\": [");
	for (at = 0; at < size; at += len + 1) {
		uint32_t *ids;
		double start;

		len = strlen(texts + at);
		start = now(CLOCK_MONOTONIC);
		if (bpe_encode(ctx, texts + at, len, &options, &ids, &result))
			errx(1, "%s", bpe_error_message());
		printf("%s%.9f", at ? ", " : "", now(CLOCK_MONOTONIC) - start);
		if (result.nr_tokens)
			crc = crc32_z(crc, (const Bytef *)ids, result.nr_tokens * sizeof(*ids));
		bpe_free(ids);
	}
	printf("], \"ids\": %lu, ", crc);
}

int main(int argc, char **argv)
{
	struct bpe_options options = { .size = sizeof(options) };
	struct bpe_context *ctx;
	double start, cpu;
	long resident;
	size_t size;
	char *texts;

	if (argc != 4)
		errx(2, "usage: encode_once THREADS VOCAB TEXTS");
	options.vocab = argv[2];
	texts = read_file(argv[3], &size);

	start = now(CLOCK_MONOTONIC);
	if (bpe_open(&options, &ctx))
		errx(1, "%s", bpe_error_message());
	printf("{\"load\": %.9f, ", now(CLOCK_MONOTONIC) - start);

	resident = reset_peak();
	start = now(CLOCK_MONOTONIC);
	cpu = now(CLOCK_PROCESS_CPUTIME_ID);
	encode_each(ctx, texts, size, strtoul(argv[1], NULL, 10));
	cpu = now(CLOCK_PROCESS_CPUTIME_ID) - cpu;
	printf("\"cpus\": %.3f, ", cpu / (now(CLOCK_MONOTONIC) - start));
	printf("\"memory\": %ld}\n", peak_bytes() - resident);

	bpe_close(ctx);
	free(texts);
	return 0;
}
