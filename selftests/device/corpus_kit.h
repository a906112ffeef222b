/* SPDX-License-Identifier: MIT */
/* For tests of bpe_corpus() on a device.  Each works in a folder of its own there. */
#ifndef BPE_SELFTESTS_CORPUS_KIT_H
#define BPE_SELFTESTS_CORPUS_KIT_H

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <bpe/corpus.h>

#include "../kmod/util.h"

#define BOM		"\xef\xbb\xbf"
#define JSON_LINE	"{\"id\":%1$u,\"text\":\"Line %1$u: it's na\\u00efve\\n<|endoftext|>\"}\r\n"
#define PARAGRAPH	"Line %1$u: it's naïve, 日本語 <|endoftext|>\n\n"

/* Opened once, since a guest is slow to load a vocabulary.  Each test is a forked child. */
static struct bpe_context *ctx;
static struct bpe_corpus_status status = { .size = sizeof(status) };
static char folder[PATH_MAX];

static inline void open_context(void)
{
	struct bpe_options options = { .size = sizeof(options), .vocab = getenv("BPE_VOCAB") };

	must(unavailable(EXTENDED_FORM) || !bpe_open(&options, &ctx));
}

static inline void enter_folder(void)
{
	snprintf(folder, sizeof(folder), "%s/corpus-XXXXXX", test_dir());
	must(mkdtemp(folder) && !chdir(folder) && !mkdir("in", 0700));
}

static inline int remove_entry(const char *path, const struct stat *st __attribute__((unused)),
			       int type __attribute__((unused)),
			       struct FTW *ftw __attribute__((unused)))
{
	return remove(path);
}

static inline void remove_folder(void)
{
	must(!*folder || !nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

/* Adds @head, and then @nr numbered copies of @format. */
static inline void append(const char *path, const char *head, const char *format, unsigned int nr)
{
	FILE *file = fopen(path, "a");

	must(file && fputs(head, file) >= 0);
	for (unsigned int i = 0; i < nr; i++)
		must(fprintf(file, format, i) > 0);
	must(!fclose(file));
}

/* From the folder "in" to "host*" or, with the other back ends, "out*". */
static inline int corpus(struct bpe_corpus_options options, enum bpe_backend backend)
{
	static const char *const inputs[] = { "in" };

	options.size = sizeof(options);
	options.inputs = inputs;
	options.nr_inputs = 1;
	options.backend = backend;
	options.prefix = options.prefix ?: backend == BPE_BACKEND_HOST ? "host" : "out";
	return bpe_corpus(ctx, &options, &status);
}

static inline bool same_file(const char *a, const char *b)
{
	int fd_a = open(a, O_RDONLY), fd_b = open(b, O_RDONLY);
	off_t size = stat_of(fd_a).st_size;
	char *data = malloc(size + 1);
	bool same;

	must(data && read(fd_a, data, size) == size);
	same = stat_of(fd_b).st_size == size && holds(fd_b, data, size, 0);
	free(data);
	close(fd_a);
	close(fd_b);
	return same;
}

/* Whether "out*" is what the host makes with @options.  It removes both. */
static inline bool host_agrees(struct bpe_corpus_options options)
{
	struct bpe_corpus_status theirs = status;
	glob_t host, out;
	bool same;

	options.prefix = NULL;
	options.progress = NULL;
	must(!corpus(options, BPE_BACKEND_HOST));
	must(!glob("host*", 0, NULL, &host) && !glob("out*", 0, NULL, &out));
	same = host.gl_pathc == out.gl_pathc && status.documents == theirs.documents &&
	       status.tokens == theirs.tokens && status.skipped == theirs.skipped;
	for (size_t i = 0; same && i < host.gl_pathc; i++)
		same = same_file(host.gl_pathv[i], out.gl_pathv[i]) && !unlink(host.gl_pathv[i]) &&
		       !unlink(out.gl_pathv[i]);
	globfree(&host);
	globfree(&out);
	return same;
}

/* It sleeps for longer than the interval between progress calls, so that one follows each part. */
static inline int stop_once_begun(void *arg __attribute__((unused)),
				  const struct bpe_corpus_status *now)
{
	if (now->input_done > now->input_resumed)
		return -EINTR;
	usleep(110000);
	return 0;
}

#define ASSERT_CORPUS(options, backend)					\
	ASSERT_EQ(0, corpus(options, BPE_BACKEND_##backend))		\
		TH_LOG("%s", bpe_error_message())

#endif /* BPE_SELFTESTS_CORPUS_KIT_H */
