// SPDX-License-Identifier: MIT
/* The window's file: its layout, its memory and its mappings. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "window.h"

#define SEALS		(F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
/* A signal undoes a whole fallocate() call, so one large call might never finish. */
#define COMMIT_STEP	MiB

static size_t nr_extents(const struct shape *shape)
{
	return (size_t)shape->nr_ranks * shape->nr_segments;
}

static size_t metadata_len(const struct shape *shape)
{
	return sizeof(struct header) + shape->nr_ranks * sizeof(struct member) +
	       nr_extents(shape) * sizeof(struct extent);
}

static uint64_t slot_len(const struct shape *shape)
{
	return round_up(shape->max_bytes, SLOT_ALIGN);
}

static uint64_t slot_offset(const struct shape *shape, size_t index)
{
	return round_up(metadata_len(shape), SLOT_ALIGN) + index * slot_len(shape);
}

static uint64_t file_len(const struct shape *shape)
{
	return slot_offset(shape, nr_extents(shape));
}

/* The file has no quota, so a request that can never fit would only trigger the OOM killer. */
static bool exceeds_memory(uint64_t len)
{
	struct sysinfo info;

	return !sysinfo(&info) && len / info.mem_unit > (uint64_t)info.totalram + info.totalswap;
}

static int commit(int fd, uint64_t from, uint64_t to)
{
	for (; from < to; from += COMMIT_STEP) {
		uint64_t len = min_u64(to - from, COMMIT_STEP);

		if (TEMP_FAILURE_RETRY(fallocate(fd, 0, from, len)))
			return fail_errno(errno == ENOSPC ? -ENOMEM : -errno,
					  "cannot get memory for the window");
	}
	return 0;
}

static int map_metadata(struct bpe_window *win)
{
	void *metadata = mmap(NULL, metadata_len(&win->shape), PROT_READ | PROT_WRITE, MAP_SHARED,
			     win->fd, 0);

	if (metadata == MAP_FAILED)
		return fail_errno(-errno, "cannot map the window");
	win->header = metadata;
	win->members = (void *)(win->header + 1);
	win->extents = (void *)(win->members + win->shape.nr_ranks);
	/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): no shape is empty */
	win->mappings = calloc(nr_extents(&win->shape), sizeof(*win->mappings));
	return win->mappings ? 0 : fail_no_memory();
}

static int init_metadata(struct bpe_window *win)
{
	int err = shared_lock_init(&win->header->join_lock);

	for (size_t i = 0; !err && i < win->shape.nr_ranks; i++)
		err = shared_lock_init(&win->members[i].life);
	for (size_t i = 0; !err && i < nr_extents(&win->shape); i++)
		err = shared_lock_init(&win->extents[i].lock);
	win->header->shape = win->shape;
	return err;
}

int file_create(struct bpe_window *win)
{
	uint64_t len = file_len(&win->shape);
	struct rlimit limit;

	/* Otherwise ftruncate() raises SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && len > limit.rlim_cur)
		return fail(-EFBIG,
			    "the window's sparse file would exceed the file size limit; lower max_bytes, or raise ulimit -f");
	win->fd = memfd_create("bpe-window", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (win->fd < 0 || fchmod(win->fd, 0600) || ftruncate(win->fd, len) ||
	    fcntl(win->fd, F_ADD_SEALS, SEALS))
		return fail_errno(-errno, "cannot make the window's file");
	return commit(win->fd, 0, metadata_len(&win->shape)) ?: map_metadata(win) ?:
	       init_metadata(win);
}

static int check_shape(const struct shape *ours, const struct shape *its)
{
	if (its->magic != ours->magic || its->version != ours->version)
		return fail(-EPROTO,
			    "that is not a token window of this version and word size of libbpe");
	if (its->nr_ranks != ours->nr_ranks || its->nr_segments != ours->nr_segments ||
	    its->max_bytes != ours->max_bytes)
		return fail(-EINVAL,
			    "the window is for %u ranks with %u segments of at most %" PRIu64
			    " bytes; join with the same options",
			    its->nr_ranks, its->nr_segments, its->max_bytes);
	for (unsigned int i = 0; i < ours->nr_segments; i++)
		if (its->element_sizes[i] != ours->element_sizes[i])
			return fail(-EINVAL, "the window's segment %u has %u-byte elements, not %u",
				    i, its->element_sizes[i], ours->element_sizes[i]);
	return 0;
}

/* Checks and maps a file that another rank made. */
int file_adopt(struct bpe_window *win)
{
	int seals = fcntl(win->fd, F_GET_SEALS);
	struct shape shape;
	struct stat st;
	int err;

	if (seals < 0 || (seals & SEALS) != SEALS || fstat(win->fd, &st) ||
	    read_all(win->fd, &shape, sizeof(shape), 0))
		return fail(-EPROTO, "the fd is not a token window; get one from bpe_window_fd()");
	if (st.st_uid != geteuid())
		return fail(-EACCES, "the window belongs to user %u, and only that user can join it",
			    st.st_uid);
	err = check_shape(&win->shape, &shape);
	if (err)
		return err;
	return (uint64_t)st.st_size == file_len(&shape) ? map_metadata(win) : fail_damaged();
}

static void unmap(struct mapping *map)
{
	while (map) {
		struct mapping *older = map->older;

		munmap(map->base, map->len);
		free(map);
		map = older;
	}
}

void file_close(struct bpe_window *win)
{
	for (size_t i = 0; win->mappings && i < nr_extents(&win->shape); i++)
		unmap(win->mappings[i]);
	free(win->mappings);
	if (win->header)
		munmap(win->header, metadata_len(&win->shape));
	if (win->fd >= 0)
		close(win->fd);
}

/* Lengths double, so a slot's mappings together take less than four times the length in use. */
static int new_mapping(const struct segment *seg, uint64_t wanted, struct mapping **mapping)
{
	struct bpe_window *win = seg->window;
	uint64_t len = SLOT_ALIGN;
	struct mapping *map;
	void *base;

	while (len < wanted)
		len *= 2;
	len = min_u64(len, slot_len(&win->shape));
	if (len != (size_t)len)
		return fail_no_memory();
	base = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, win->fd,
		    slot_offset(&win->shape, seg->index));
	if (base == MAP_FAILED)
		return fail_errno(-errno, "cannot map %" PRIu64 " bytes of a segment", len);
	map = malloc(sizeof(*map));
	if (!map) {
		munmap(base, len);
		return fail_no_memory();
	}
	*map = (struct mapping){ .base = base, .len = len };
	*mapping = map;
	return 0;
}

/* @len must be within the segment's limit.  This takes no lock, so a forked child inherits none. */
int slot_map(const struct segment *seg, uint64_t len, char **base)
{
	_Atomic(struct mapping *) *newest = &seg->window->mappings[seg->index];
	struct mapping *map = atomic_load(newest);

	while (!map || map->len < len) {
		struct mapping *longer = NULL;
		int err = new_mapping(seg, len, &longer);

		if (!longer)
			return err;
		longer->older = map;
		if (atomic_compare_exchange_strong(newest, &map, longer)) {
			map = longer;
		} else {
			longer->older = NULL;
			unmap(longer);
		}
	}
	*base = map->base;
	return 0;
}

/* Backs a range of bytes with memory, so that no store to it raises SIGBUS. */
int slot_commit(const struct segment *seg, uint64_t from, uint64_t to)
{
	uint64_t offset = slot_offset(&seg->window->shape, seg->index);
	int err;

	if (exceeds_memory(to))
		return fail(-ENOMEM, "a segment of %" PRIu64 " bytes exceeds this machine's memory",
			    to);
	err = commit(seg->window->fd, offset + from, offset + to);
	if (err)
		slot_release(seg, from);
	return err;
}

/* Frees every page that lies wholly past byte @from.  Returns a plain negative errno. */
int slot_release(const struct segment *seg, uint64_t from)
{
	const struct shape *shape = &seg->window->shape;

	from = round_up(from, sysconf(_SC_PAGESIZE));
	if (from < slot_len(shape) &&
	    fallocate(seg->window->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		      slot_offset(shape, seg->index) + from, slot_len(shape) - from))
		return -errno;
	return 0;
}
