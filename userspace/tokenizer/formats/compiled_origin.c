// SPDX-License-Identifier: MIT
/* The hashes that tell whether a compiled vocabulary, or a file it was made from, has changed. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "compiled.h"

uint64_t tok_compiled_checksum(struct compiled_span file)
{
	size_t from = offsetof(struct compiled_header, format);

	return XXH3_64bits((uint8_t *)file.data + from, file.size - from);
}

/* Hashes the first @len bytes, or the whole file if it is shorter. */
static int hash_file(int fd, uint64_t len, uint64_t *hash)
{
	uint8_t buf[16384];
	XXH3_state_t state;

	XXH3_64bits_reset(&state);
	for (uint64_t at = 0; at < len;) {
		size_t want = min_size(len - at, sizeof(buf));
		ssize_t got = TEMP_FAILURE_RETRY(pread(fd, buf, want, (off_t)at));

		if (!got)
			break;
		if (got < 0)
			return -errno;
		XXH3_64bits_update(&state, buf, got);
		at += got;
	}
	*hash = XXH3_64bits_digest(&state);
	return 0;
}

static bool same_time(const struct compiled_origin *origin, const struct stat *st)
{
	return le64toh(origin->mtime_sec) == (uint64_t)st->st_mtim.tv_sec &&
	       le64toh(origin->mtime_nsec) == (uint64_t)st->st_mtim.tv_nsec;
}

/* As realpath(), for a file that does not exist in a folder that does. */
static bool resolve_folder(const char *path, char out[PATH_MAX])
{
	const char *name = strrchr(path, '/');
	char folder[PATH_MAX];

	snprintf(out, PATH_MAX, "%.*s", (int)(name - path), path);
	return realpath(out, folder) && snprintf(out, PATH_MAX, "%s%s", folder, name) < PATH_MAX;
}

/*
 * Makes @path absolute.  Symbolic links are not resolved, so that pointing one at
 * another vocabulary is noticed.  Paths such as /dev/stdin are resolved, because they
 * name a different file in each process.
 */
static bool stable_path(const char *path, char out[PATH_MAX])
{
	char cwd[PATH_MAX] = "";

	if (!strncmp(path, "/dev/", 5) || !strncmp(path, "/proc/", 6) || !strncmp(path, "../", 3))
		return realpath(path, out) || (errno == ENOENT && resolve_folder(path, out));
	if (*path != '/' && !getcwd(cwd, sizeof(cwd)))
		return false;
	while (!strncmp(path, "./", 2))
		path += 2;
	return snprintf(out, PATH_MAX, "%s%s%s", cwd, *cwd ? "/" : "", path) < PATH_MAX;
}

int tok_origins_append(struct tok_origins *origins, const void *data, size_t size)
{
	if (tok_buffer_reserve(&origins->buf, origins->size + size + 1))
		return -ENOMEM;
	memcpy(origins->buf.data + origins->size, data, size);
	origins->size += size;
	return 0;
}

static int append_origin(struct tok_origins *origins, const struct compiled_origin *origin,
			 const char *name)
{
	return tok_origins_append(origins, origin, sizeof(*origin)) ?:
	       tok_origins_append(origins, name, strlen(name) + 1);
}

static int add_source(struct tok_origins *origins, const struct tok_source *src, const char *path,
		      uint64_t hashed, struct tok_error *err)
{
	struct compiled_origin origin = {
		.size = htole64(src->st.st_size),
		.mtime_sec = htole64(src->st.st_mtim.tv_sec),
		.mtime_nsec = htole64(src->st.st_mtim.tv_nsec),
		.hashed = htole64(hashed),
	};
	char name[PATH_MAX];
	uint64_t hash = 0;
	struct stat now;
	int ret;

	if (!origins || !S_ISREG(src->st.st_mode) || !stable_path(path, name))
		return 0;
	ret = hash_file(src->fd, src->len, &hash);
	if (ret || fstat(src->fd, &now))
		return tok_fail_errno(err, ret ? -ret : errno);
	if (now.st_size != src->st.st_size || !same_time(&origin, &now))
		return tok_fail(err, -EAGAIN, "the file changed while it was read; try again");
	origin.hash = htole64(hash);
	return append_origin(origins, &origin, name);
}

int tok_origins_add(struct tok_origins *origins, const struct tok_source *src, const char *path,
		    struct tok_error *err)
{
	/* Only what was read is hashed, and not the gigabytes of weights in a GGUF. */
	return add_source(origins, src, path, src->len, err);
}

int tok_origins_add_side(struct tok_origins *origins, const struct tok_source *src,
			 const char *path, struct tok_error *err)
{
	return add_source(origins, src, path, ORIGIN_SIDE_FILE, err);
}

int tok_origins_add_absent(struct tok_origins *origins, const char *path)
{
	struct compiled_origin origin = { .size = ORIGIN_ABSENT };
	char name[PATH_MAX];

	return origins && stable_path(path, name) ? append_origin(origins, &origin, name) : 0;
}

/* Takes the next origin from @rest and returns its path, or NULL if no complete one is left. */
static const char *next_origin(struct compiled_span *rest, struct compiled_origin *origin)
{
	char *path, *end;

	if (rest->size <= sizeof(*origin))
		return NULL;
	memcpy(origin, rest->data, sizeof(*origin));
	path = (char *)rest->data + sizeof(*origin);
	end = memchr(path, 0, rest->size - sizeof(*origin));
	if (!end)
		return NULL;
	rest->size -= end + 1 - (char *)rest->data;
	rest->data = end + 1;
	return path;
}

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A file that is missing or unreadable counts as unchanged. */
static bool has_changed(const struct compiled_origin *origin, const char *path,
			const struct stat *self)
{
	uint64_t hash = 0;
	struct stat st;
	int fd, ret;

	if (stat(path, &st) || !S_ISREG(st.st_mode) || same_file(&st, self))
		return false;
	if ((uint64_t)st.st_size != le64toh(origin->size))
		return true;
	if (same_time(origin, &st))
		return false;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return false;
	ret = hash_file(fd, min_size(le64toh(origin->hashed), SOURCE_MAX), &hash);
	close(fd);
	return !ret && hash != le64toh(origin->hash);
}

static int stale(const char *path, const char *how, struct tok_error *err)
{
	return tok_fail(err, -ESTALE,
			"the compiled vocabulary is stale: %.300s has %s; run `bpe compile` again",
			path, how);
}

/* A side file has gone only if the main file, which is recorded after it, is still there. */
int tok_origins_check(struct compiled_span origins, const struct stat *self, struct tok_error *err)
{
	struct compiled_origin origin;
	const char *path, *gone = NULL;

	while ((path = next_origin(&origins, &origin))) {
		bool absent = origin.size == ORIGIN_ABSENT;

		if (has_changed(&origin, path, self))
			return stale(path, absent ? "appeared" : "changed", err);
		if (origin.hashed == ORIGIN_SIDE_FILE) {
			if (access(path, F_OK) && errno == ENOENT)
				gone = path;
		} else if (gone && !absent && !access(path, F_OK)) {
			return stale(gone, "gone", err);
		}
	}
	return origins.size ? compiled_damaged(err, "its list of sources") : 0;
}

bool tok_origins_include(const struct tok_origins *origins, const struct stat *file)
{
	struct compiled_span rest = { origins->buf.data, origins->size };
	struct compiled_origin origin;
	const char *path;
	struct stat st;

	while ((path = next_origin(&rest, &origin)))
		if (!stat(path, &st) && same_file(&st, file))
			return true;
	return false;
}
