/* SPDX-License-Identifier: MIT */
/*
 * Token windows: memory that the processes of one user on one machine share,
 * so that a text is tokenized once and each reads the ids without a copy.
 *
 * Each rank of a window owns the same number of segments.  A segment is an
 * array with a size and a capacity, which count elements and begin at zero.
 * Any rank may use any segment, even after its owner has gone.
 *
 * The conventions of <bpe/bpe.h> hold.  A call that names a segment gives
 * -ESRCH if that rank has not joined and -ENOENT if there is no such segment.
 * One that grows it gives -EFBIG past its limit, or -ENOMEM.  A call that
 * fails changes neither size nor contents.
 */
#ifndef BPE_WINDOW_H
#define BPE_WINDOW_H

#include <bpe/bpe.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * One rank's handle.  Any number of threads may share it, and a process may
 * hold several.  A forked child may use the segments through it, but is not a rank.
 */
struct bpe_window;

#define BPE_WINDOW_MAX_RANKS	1024
#define BPE_WINDOW_MAX_SEGMENTS	1024
#define BPE_WINDOW_MAX_NAME	80

/**
 * struct bpe_window_options - how to join a window
 * @size: sizeof(struct bpe_window_options)
 * @rank: the caller's number: any value that no other rank has
 * @nr_ranks: how many ranks the window is for; at least 1
 * @nr_segments: how many segments each owns; the default is 1
 * @element_sizes: the bytes in an element of each segment; or NULL for 4, an id
 * @max_bytes: the size limit of each segment; 1 TiB is the default and the maximum
 * @join_timeout_ms: how long to wait for ranks that do not answer or have yet
 *	to join; the default is a minute
 * @reserved: zero
 *
 * All ranks must agree on @nr_ranks, @nr_segments, @element_sizes and @max_bytes.
 */
struct bpe_window_options {
	size_t size;
	uint64_t rank;
	uint32_t nr_ranks;
	uint32_t nr_segments;
	const uint32_t *element_sizes;
	uint64_t max_bytes;
	uint32_t join_timeout_ms;
	uint32_t reserved;
};

/**
 * struct bpe_view - a segment at one moment
 * @size: sizeof(struct bpe_view), set by the caller
 * @data: the elements themselves, page-aligned; NULL if @capacity is zero
 * @nr_elements: the segment's size.  All of these have been written.
 * @capacity: how many elements fit before the segment must grow
 * @element_size: the size of an element in bytes
 * @reserved: zero
 *
 * The first @nr_elements at @data can be read and written until this handle's
 * bpe_window_leave(), whatever any rank does, and are always the segment's
 * present contents.  Appending, reserving and shrinking leave them alone; to
 * see more, take a new view.  Elements that bpe_window_resize() cuts off hold
 * unspecified values until the segment grows over them again.
 */
struct bpe_view {
	size_t size;
	void *data;
	uint64_t nr_elements;
	uint64_t capacity;
	uint32_t element_size;
	uint32_t reserved;
};

/**
 * bpe_window_join() - join a window by name, making it if there is none
 * @name: 1 to BPE_WINDOW_MAX_NAME bytes, private to the effective user; or NULL
 *	for a new window that others can join only by its fd
 * @options: the rank and the window's shape
 * @window: gets the handle
 *
 * Does not wait for the other ranks: bpe_window_barrier() does.  The name is
 * free again once every rank that joined by it has gone, or once all ranks
 * have joined and one has gone.
 *
 * Return: 0 or a negative errno; -EEXIST if the rank number is taken, -EUSERS
 * if the window is full, -EINVAL if it has another shape, -EACCES if it is
 * another user's, -ETIMEDOUT if its ranks do not answer.
 */
int bpe_window_join(const char *name, const struct bpe_window_options *options,
		    struct bpe_window **window);

/**
 * bpe_window_join_fd() - join a window by an inherited or passed fd
 * @fd: from bpe_window_fd(); it stays the caller's
 * @options: the rank and the window's shape
 * @window: gets the handle
 *
 * Return: as for bpe_window_join(); -EPROTO if @fd is not a token window of
 * this version.
 */
int bpe_window_join_fd(int fd, const struct bpe_window_options *options,
		       struct bpe_window **window);

/**
 * bpe_window_fd() - get the fd by which others can join
 * @window: the handle
 * @fd: gets a close-on-exec fd, which belongs to @window
 *
 * Return: 0 or a negative errno.
 */
int bpe_window_fd(const struct bpe_window *window, int *fd);

/**
 * bpe_window_leave() - leave a window permanently, which invalidates the handle's views
 * @window: a handle that no other thread or queued request is using, or NULL
 */
void bpe_window_leave(struct bpe_window *window);

/**
 * bpe_window_ranks() - list the ranks that have joined, in that order
 * @window: the handle
 * @ranks: gets the first @max rank numbers, including ranks that have since gone
 * @max: the room in @ranks; may be 0
 * @nr_ranks: gets how many have joined
 *
 * Return: 0 or a negative errno.
 */
int bpe_window_ranks(const struct bpe_window *window, uint64_t *ranks, size_t max,
		     size_t *nr_ranks);

/**
 * bpe_window_barrier() - wait until every rank has joined and reached this barrier
 * @window: the handle
 * @timeout_ms: the longest wait, or -1 for no limit
 *
 * Afterwards the caller sees all that the others wrote before they arrived.  A
 * rank that has arrived counts, even if it then times out, leaves or dies.  After
 * a failure the next call waits for the same barrier.
 *
 * Return: 0 or a negative errno; -EOWNERDEAD if a rank died or left without
 * arriving, -ENOTCONN if one has not joined after a wait of join_timeout_ms,
 * -ETIMEDOUT after @timeout_ms, -EBUSY if another thread is waiting on this
 * handle, -EPERM in a forked child.
 */
int bpe_window_barrier(struct bpe_window *window, int timeout_ms);

/**
 * bpe_window_view() - look at a segment, without a copy or a lock
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments, from 0
 * @view: filled in
 *
 * Return: 0 or a negative errno.
 */
int bpe_window_view(struct bpe_window *window, uint64_t rank, unsigned int segment,
		    struct bpe_view *view);

/**
 * bpe_window_append() - add elements to the end of a segment
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments
 * @data: the elements, which may lie in a view
 * @nr_elements: how many; may be 0
 * @position: gets the index of the first; may be NULL
 *
 * They appear together or, if the caller dies, not at all.
 *
 * Return: 0 or a negative errno.
 */
int bpe_window_append(struct bpe_window *window, uint64_t rank, unsigned int segment,
		      const void *data, size_t nr_elements, uint64_t *position);

/**
 * bpe_window_reserve() - make room in a segment
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments
 * @capacity: the minimum capacity wanted
 *
 * Return: 0 or a negative errno.
 */
int bpe_window_reserve(struct bpe_window *window, uint64_t rank, unsigned int segment,
		       uint64_t capacity);

/**
 * bpe_window_resize() - set a segment's size
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments
 * @nr_elements: the size.  New elements are zero, and the capacity never falls.
 *
 * Do not cut off elements that another thread or rank may be writing or adding
 * to: its write could land in what is appended next.
 *
 * Return: 0 or a negative errno.
 */
int bpe_window_resize(struct bpe_window *window, uint64_t rank, unsigned int segment,
		      uint64_t nr_elements);

/**
 * bpe_window_shrink() - lower a segment's capacity to its size, and free the rest
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments
 *
 * Return: 0 or a negative errno.
 */
int bpe_window_shrink(struct bpe_window *window, uint64_t rank, unsigned int segment);

/**
 * bpe_window_add32() - add atomically to a 32-bit word of a segment
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments
 * @offset: of the word, in bytes, whatever the element size
 * @value: what to add; the sum wraps
 *
 * Takes no lock, and is sequentially consistent.
 *
 * Return: 0 or a negative errno; -EINVAL if the word is not aligned to its
 * width, -ERANGE if it is not within the segment's size.
 */
int bpe_window_add32(struct bpe_window *window, uint64_t rank, unsigned int segment,
		     uint64_t offset, uint32_t value);

/**
 * bpe_window_add64() - add atomically to a 64-bit word of a segment
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments
 * @offset: of the word, in bytes
 * @value: what to add
 *
 * Return: as for bpe_window_add32().
 */
int bpe_window_add64(struct bpe_window *window, uint64_t rank, unsigned int segment,
		     uint64_t offset, uint64_t value);

/**
 * bpe_window_fetch_add32() - add atomically to a 32-bit word, and get its old value
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments
 * @offset: of the word, in bytes
 * @value: what to add
 * @old: gets the word before the addition; may be NULL
 *
 * Return: as for bpe_window_add32().
 */
int bpe_window_fetch_add32(struct bpe_window *window, uint64_t rank, unsigned int segment,
			   uint64_t offset, uint32_t value, uint32_t *old);

/**
 * bpe_window_fetch_add64() - add atomically to a 64-bit word, and get its old value
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments
 * @offset: of the word, in bytes
 * @value: what to add
 * @old: gets the word before the addition; may be NULL
 *
 * Return: as for bpe_window_add32().
 */
int bpe_window_fetch_add64(struct bpe_window *window, uint64_t rank, unsigned int segment,
			   uint64_t offset, uint64_t value, uint64_t *old);

/**
 * bpe_window_encode() - tokenize a text in memory onto the end of a segment
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments; its elements must be 4 bytes
 * @ctx: the context
 * @text: as for bpe_encode()
 * @len: its length
 * @options: or NULL for the defaults
 * @position: gets the index of the first id; may be NULL
 * @result: gets the number of ids; may be NULL
 *
 * The ids arrive as one append.
 *
 * Return: 0 or a negative errno.
 */
int bpe_window_encode(struct bpe_window *window, uint64_t rank, unsigned int segment,
		      struct bpe_context *ctx, const void *text, size_t len,
		      const struct bpe_encode_options *options, uint64_t *position,
		      struct bpe_result *result);

/**
 * bpe_window_encode_fd() - tokenize a file or stream onto the end of a segment
 * @window: the handle
 * @rank: the segment's owner
 * @segment: which of its segments; its elements must be 4 bytes
 * @ctx: the context
 * @fd: the text, as for bpe_encode_fd()
 * @options: or NULL for the defaults
 * @position: gets the index of the first id; may be NULL
 * @result: gets the number of ids; may be NULL
 *
 * The ids arrive as one append.  For a regular file they go into the segment
 * as they are made, while other appends to it wait.  For a stream they are
 * collected first.
 *
 * Return: 0 or a negative errno.
 */
int bpe_window_encode_fd(struct bpe_window *window, uint64_t rank, unsigned int segment,
			 struct bpe_context *ctx, int fd, const struct bpe_encode_options *options,
			 uint64_t *position, struct bpe_result *result);

#ifdef __cplusplus
}
#endif

#endif /* BPE_WINDOW_H */
