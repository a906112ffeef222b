// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "source.h"
#include "unicode.h"

int tok_fail_errno(struct tok_error *err, int code)
{
	char buf[128];

	return tok_fail(err, -code, "%s", strerror_r(code, buf, sizeof(buf)));
}

void tok_error_prefix(struct tok_error *err, const char *path)
{
	struct tok_error why = *err;
	size_t room = sizeof(why.msg) - min_size(strlen(why.msg) + 3, sizeof(why.msg));

	tok_error_set(err, "%s: %s", path + (max_size(strlen(path), room) - room), why.msg);
}

int tok_source_open(struct tok_source *src, const char *path, struct tok_error *err)
{
	*src = (struct tok_source){ .fd = open(path, O_RDONLY | O_CLOEXEC) };
	if (src->fd < 0 || fstat(src->fd, &src->st))
		return tok_fail_errno(err, errno);
	src->size = S_ISREG(src->st.st_mode) && src->st.st_size ? (size_t)src->st.st_size : SIZE_MAX;
	return 0;
}

void tok_source_open_bytes(struct tok_source *src, const void *data, size_t size)
{
	*src = (struct tok_source){ .fd = -1, .bytes = size ? data : "", .size = size };
}

static ssize_t read_more(struct tok_source *src, size_t len)
{
	if (!src->bytes)
		return TEMP_FAILURE_RETRY(read(src->fd, src->text + src->len, len));
	len = min_size(len, src->size - src->len);
	memcpy(src->text + src->len, src->bytes + src->len, len);
	return (ssize_t)len;
}

void tok_source_close(struct tok_source *src)
{
	free(src->text);
	if (src->fd >= 0)
		close(src->fd);
}

int tok_source_fill(struct tok_source *src, size_t want, struct tok_error *err)
{
	size_t size = max_size(want, src->len) + 1;
	char *text = realloc(src->text, size);

	if (!text)
		return -ENOMEM;
	src->text = text;
	tok_advise_huge(text, size);
	while (src->len < want) {
		ssize_t got = read_more(src, want - src->len);

		if (!got)
			break;
		if (got < 0)
			return tok_fail_errno(err, errno);
		src->len += got;
	}
	text[src->len] = '\0';
	return 0;
}

int tok_source_fill_all(struct tok_source *src, struct tok_error *err)
{
	size_t want = max_size(src->size == SIZE_MAX ? 0 : src->size, src->len) + 1;

	for (; want <= SOURCE_MAX; want *= 2) {
		int ret = tok_source_fill(src, want, err);

		if (ret || src->len < want)
			return ret;
	}
	return tok_fail(err, -EFBIG, "the file is too large to be a vocabulary");
}

int tok_source_image(struct tok_source *src, struct tok_image *image, struct tok_error *err)
{
	void *data = MAP_FAILED;
	int ret;

	if (!src->bytes && !src->no_mapping && src->size <= SOURCE_MAX)
		data = mmap(NULL, src->size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, src->fd, 0);
	if (data != MAP_FAILED) {
		*image = (struct tok_image){ data, src->size, true };
		return 0;
	}
	ret = tok_source_fill_all(src, err);
	if (ret)
		return ret;
	data = tok_table_alloc(src->len);
	if (!data)
		return -ENOMEM;
	*image = (struct tok_image){ memcpy(data, src->text, src->len), src->len, false };
	return 0;
}

void tok_image_release(struct tok_image *image)
{
	if (image->mapped)
		munmap(image->data, image->size);
	else
		tok_table_free(image->data, image->size);
}

size_t tok_source_bom(const struct tok_source *src)
{
	return strncmp(src->text, UTF8_BOM, strlen(UTF8_BOM)) ? 0 : strlen(UTF8_BOM);
}
