// SPDX-License-Identifier: MIT
/* Reads a vocabulary file, tells by its content what it is, and picks the reader. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "json.h"
#include "vocab.h"

#define HEAD_SIZE	4096
#define UTF8_BOM	"\xef\xbb\xbf"

struct file {
	int fd;
	char *text;
	size_t len;
};

/* What people give by mistake, by how it starts. */
static const struct {
	const char *magic;
	int code;
	const char *what;
} strangers[] = {
	{ "version https://git-lfs", -EINVAL,
	  "a Git LFS pointer, not the file itself; run `git lfs pull`" },
	{ "<", -EINVAL, "an HTML page, not a vocabulary; download the raw file" },
	{ "\xff\xfe", -EINVAL, "UTF-16 text; save it as UTF-8" },
	{ "\xfe\xff", -EINVAL, "UTF-16 text; save it as UTF-8" },
	{ "\x1f\x8b", -EINVAL, "compressed with gzip; unpack it first" },
	{ "PK\x03\x04", -EINVAL, "a zip archive; unpack it first" },
	{ "#version", -EINVAL, "a merges.txt; give the model's tokenizer.json" },
	{ "GGUF", -EOPNOTSUPP, "a GGUF, which is not supported; give the model's tokenizer.json" },
	{ "IQ== 0", -EOPNOTSUPP,
	  "a tiktoken rank file, which is not supported; give the model's tokenizer.json" },
};

static int fail_errno(struct tok_error *err, int code)
{
	char buf[128];

	if (code == EISDIR)
		return tok_fail(err, -code, "this is a folder; give the tokenizer.json in it");
	return tok_fail(err, -code, "%s", strerror_r(code, buf, sizeof(buf)));
}

/* Reads on until the end or until @want bytes are held, and terminates them. */
static int read_upto(struct file *file, size_t want, struct tok_error *err)
{
	char *text = realloc(file->text, want + 1);

	if (!text)
		return -ENOMEM;
	file->text = text;
	while (file->len < want) {
		ssize_t got = read(file->fd, text + file->len, want - file->len);

		if (!got)
			break;
		if (got > 0)
			file->len += got;
		else if (errno != EINTR)
			return fail_errno(err, errno);
	}
	text[file->len] = '\0';
	return 0;
}

/* The size is only a hint: a pipe has none. */
static int read_rest(struct file *file, struct tok_error *err)
{
	struct stat st;
	size_t want = max_size(fstat(file->fd, &st) ? 0 : st.st_size, file->len) + 1;

	while (want <= JSON_MAX_SIZE) {
		int ret = read_upto(file, want, err);

		if (ret || file->len < want)
			return ret;
		want *= 2;
	}
	return tok_fail(err, -EFBIG, "the file is too large to be a tokenizer.json");
}

static size_t bom_len(const struct file *file)
{
	return strncmp(file->text, UTF8_BOM, strlen(UTF8_BOM)) ? 0 : strlen(UTF8_BOM);
}

static int expect_json(const struct file *file, struct tok_error *err)
{
	const char *start = file->text + bom_len(file);

	start += strspn(start, " \t\r\n");
	if (start == file->text + file->len && file->len < HEAD_SIZE)
		return tok_fail(err, -EINVAL, "the file is empty; fetch it again");
	if (*start == '{' || start == file->text + file->len)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++)
		if (!strncmp(start, strangers[i].magic, strlen(strangers[i].magic)))
			return tok_fail(err, strangers[i].code, "this is %s", strangers[i].what);
	return tok_fail(err, -EINVAL, "unknown file format; give the model's tokenizer.json");
}

static int read_model(const char *path, struct tok_model *model, struct tok_error *err)
{
	struct file file = { .fd = open(path, O_RDONLY | O_CLOEXEC) };
	int ret;

	if (file.fd < 0)
		return fail_errno(err, errno);
	ret = read_upto(&file, HEAD_SIZE, err);
	if (!ret)
		ret = expect_json(&file, err);
	if (!ret)
		ret = read_rest(&file, err);
	if (!ret)
		ret = tok_read_hf(model, file.text + bom_len(&file), file.len - bom_len(&file),
				  err);
	free(file.text);
	close(file.fd);
	return ret ? ret : tok_model_finish(model, err);
}

int tok_vocab_load(const char *path, struct tok_vocab **vocab, struct tok_error *err)
{
	/* A failed allocation is the one error that brings no message. */
	struct tok_error why = { "out of memory" };
	struct tok_vocab *new = calloc(1, sizeof(*new));
	int ret = new ? read_model(path, &new->model, &why) : -ENOMEM;

	if (!ret)
		ret = tok_vocab_compile(new);
	if (!ret) {
		*vocab = new;
		return 0;
	}
	tok_vocab_free(new);
	if (err) {
		/* A long path gives way to the reason. */
		size_t room = sizeof(err->msg) - min_size(strlen(why.msg) + 3, sizeof(err->msg));

		tok_error_set(err, "%s: %s", path + (max_size(strlen(path), room) - room), why.msg);
	}
	return ret;
}
