// SPDX-License-Identifier: MIT
/*
 * libbpe in front of llama.cpp: it tokenizes the prompt, on the device if the prompt
 * is a file stored there, and decodes what the model generates.  See
 * Documentation/llama.rst.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <bpe/bpe.h>
#include <llama.h>

#define READ_SIZE	65536

struct prompt {
	char *text;
	size_t len;
	uint32_t *ids;
	size_t nr_ids;
};

static _Noreturn void usage(void)
{
	fputs("usage: llama_generate [-n TOKENS] MODEL.gguf PROMPT\n"
	      "       llama_generate [-n TOKENS] -f FILE MODEL.gguf\n", stderr);
	exit(2);
}

static void check(int status)
{
	if (status)
		errx(1, "%s", bpe_error_message());
}

static void *resize(void *array, size_t nr, size_t size)
{
	array = reallocarray(array, MAX(nr, 1), size);
	if (!array)
		errx(1, "out of memory");
	return array;
}

static int take_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct prompt *prompt = arg;

	prompt->ids = resize(prompt->ids, prompt->nr_ids + nr, sizeof(*ids));
	memcpy(prompt->ids + prompt->nr_ids, ids, nr * sizeof(*ids));
	prompt->nr_ids += nr;
	return 0;
}

static void encode_text(struct bpe_context *bpe, struct prompt *prompt)
{
	const struct bpe_encode_options options = { .size = sizeof(options), .flags = BPE_SPECIAL };
	struct bpe_result result = { .size = sizeof(result) };
	uint32_t *ids;

	check(bpe_encode(bpe, prompt->text, prompt->len, &options, &ids, &result));
	prompt->nr_ids = 0;
	if (result.nr_tokens)
		take_ids(prompt, ids, result.nr_tokens);
	bpe_free(ids);
}

/* Returns whether the device did it.  BPE_BACKEND_AUTO would keep a short file on the host. */
static bool encode_on_device(struct bpe_context *bpe, int fd, struct prompt *prompt)
{
	const struct bpe_encode_options options = {
		.size = sizeof(options),
		.flags = BPE_SPECIAL,
		.backend = BPE_BACKEND_DEVICE,
	};

	/* A pipe can be read only once, and the text is needed again later. */
	if (lseek(fd, 0, SEEK_CUR) < 0)
		return false;
	if (!bpe_encode_fd(bpe, fd, &options, take_ids, prompt, NULL))
		return true;
	warnx("not on the device: %s", bpe_error_message());
	return false;
}

/* If the device tokenizes the file, it is read only for the comparison with llama_tokenize(). */
static bool encode_file(struct bpe_context *bpe, const char *path, struct prompt *prompt)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool on_device;
	ssize_t len;

	if (fd < 0)
		err(1, "%s", path);
	on_device = encode_on_device(bpe, fd, prompt);
	do {
		prompt->text = resize(prompt->text, prompt->len + READ_SIZE, 1);
		len = read(fd, prompt->text + prompt->len, READ_SIZE);
		if (len < 0)
			err(1, "%s", path);
		prompt->len += len;
		if (prompt->len > INT32_MAX / 2)
			errx(1, "%s is too long for llama_tokenize()", path);
	} while (len);
	close(fd);
	if (!on_device)
		encode_text(bpe, prompt);
	return on_device;
}

static void compare_ids(const struct llama_vocab *vocab, const struct prompt *prompt)
{
	/* Given no buffer, llama_tokenize() returns minus the number of ids. */
	size_t nr = -llama_tokenize(vocab, prompt->text, prompt->len, NULL, 0, true, true);
	llama_token *theirs = resize(NULL, nr, sizeof(*theirs));

	llama_tokenize(vocab, prompt->text, prompt->len, theirs, nr, true, true);
	for (size_t i = 0; i < MIN(nr, prompt->nr_ids); i++)
		if ((uint32_t)theirs[i] != prompt->ids[i])
			errx(1, "id %zu is %u, but %d from llama_tokenize()", i, prompt->ids[i],
			     theirs[i]);
	if (nr != prompt->nr_ids)
		errx(1, "%zu ids, but %zu from llama_tokenize()", prompt->nr_ids, nr);
	free(theirs);
}

static struct llama_context *new_context(struct llama_model *model, size_t nr_ids)
{
	struct llama_context_params params = llama_context_default_params();
	struct llama_context *llama;

	if (nr_ids > (size_t)llama_model_n_ctx_train(model))
		errx(1, "the prompt and its continuation take %zu ids, and the model only %d",
		     nr_ids, llama_model_n_ctx_train(model));
	params.n_ctx = nr_ids;
	params.n_threads = MIN(params.n_threads, sysconf(_SC_NPROCESSORS_ONLN));
	params.n_threads_batch = params.n_threads;
	llama = llama_init_from_model(model, params);
	if (!llama)
		errx(1, "cannot make a llama.cpp context");
	return llama;
}

/* A llama_token is an int32_t, so libbpe's ids need no copy. */
static void feed(struct llama_context *llama, uint32_t *ids, size_t nr)
{
	for (size_t at = 0, step; at < nr; at += step) {
		step = MIN(nr - at, llama_n_batch(llama));
		if (llama_decode(llama, llama_batch_get_one((llama_token *)ids + at, step)))
			errx(1, "llama_decode() failed");
	}
}

static void print(const char *text, size_t len)
{
	if (fwrite(text, 1, len, stdout) != len || fflush(stdout))
		err(1, "standard output");
}

static void generate(struct bpe_context *bpe, struct llama_model *model,
		     const struct prompt *prompt, size_t limit)
{
	struct llama_context *llama = new_context(model, prompt->nr_ids + limit);
	struct llama_sampler *greedy = llama_sampler_init_greedy();
	struct bpe_decoder *decoder;
	const char *text;
	size_t len;

	/* The decoder gets the prompt too, or it would drop a leading space of the output. */
	check(bpe_decoder_open(bpe, 0, &decoder));
	for (size_t i = 0; i < prompt->nr_ids; i++)
		check(bpe_decoder_next(decoder, prompt->ids[i], &text, &len));
	feed(llama, prompt->ids, prompt->nr_ids);
	while (limit--) {
		uint32_t id = llama_sampler_sample(greedy, llama, -1);

		if (llama_vocab_is_eog(llama_model_get_vocab(model), id))
			break;
		check(bpe_decoder_next(decoder, id, &text, &len));
		print(text, len);
		if (limit)
			feed(llama, &id, 1);
	}
	check(bpe_decoder_finish(decoder, &text, &len));
	print(text, len);
	print("\n", 1);
	bpe_decoder_close(decoder);
	llama_sampler_free(greedy);
	llama_free(llama);
}

static void log_errors(enum ggml_log_level level, const char *text,
		       void *arg __attribute__((unused)))
{
	if (level == GGML_LOG_LEVEL_ERROR)
		fputs(text, stderr);
}

static struct llama_model *load_model(const char *path, bool vocab_only)
{
	struct llama_model_params params = llama_model_default_params();
	struct llama_model *model;

	llama_log_set(log_errors, NULL);
	ggml_backend_load_all();
	llama_backend_init();
	params.vocab_only = vocab_only;
	model = llama_model_load_from_file(path, params);
	if (!model)
		errx(1, "llama.cpp cannot load %s", path);
	return model;
}

static size_t parse_count(const char *word)
{
	char *end;
	long count = strtol(word, &end, 10);

	if (end == word || *end || count < 0 || count > INT32_MAX)
		usage();
	return count;
}

int main(int argc, char **argv)
{
	struct bpe_options options = { .size = sizeof(options) };
	struct prompt prompt = { 0 };
	struct llama_model *model;
	struct bpe_context *bpe;
	const char *file = NULL;
	bool on_device = false;
	size_t limit = 32;
	int option;

	while ((option = getopt(argc, argv, "+f:n:")) != -1) {
		if (option == 'f')
			file = optarg;
		else if (option == 'n')
			limit = parse_count(optarg);
		else
			usage();
	}
	if (argc - optind != (file ? 1 : 2))
		usage();

	options.vocab = argv[optind];
	check(bpe_open(&options, &bpe));
	if (file) {
		on_device = encode_file(bpe, file, &prompt);
	} else {
		prompt.text = argv[optind + 1];
		prompt.len = strlen(prompt.text);
		encode_text(bpe, &prompt);
	}
	if (limit && !prompt.nr_ids)
		errx(1, "the prompt is empty");

	model = load_model(options.vocab, !limit);
	compare_ids(llama_model_get_vocab(model), &prompt);
	warnx("%zu ids from the %s, the same as llama_tokenize() gives", prompt.nr_ids,
	      on_device ? "device" : "host");
	if (limit)
		generate(bpe, model, &prompt, limit);

	llama_model_free(model);
	llama_backend_free();
	bpe_close(bpe);
	free(prompt.ids);
	if (file)
		free(prompt.text);
	return 0;
}
