/* SPDX-License-Identifier: MIT */
/*
 * A token window is one sparse, sealed memfd:
 *
 *	header | members[nr_ranks] | extents[nr_ranks * nr_segments] | a slot for each extent
 *
 * Elements never move within the file and the file never shrinks, so no
 * mapping goes stale or faults.  A rank may die between any two stores: each
 * change is published by its last store, so a dead holder's lock needs no
 * repair.  Addresses are computed from the handle's own copy of the shape.
 */
#ifndef BPE_WINDOW_INTERNAL_H
#define BPE_WINDOW_INTERNAL_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include <bpe/window.h>

#include "lib/internal.h"

#define WINDOW_MAGIC	UINT64_C(0x776f646e69776270)
/* 32-bit and 64-bit programs differ in their mutexes. */
#define WINDOW_VERSION	(1U << 16 | sizeof(pthread_mutex_t))
/* A multiple of every page size in use. */
#define SLOT_ALIGN	(256 * KiB)
/* The longest that a waiter sleeps before it checks whether a rank has died. */
#define TICK_MS		50

#define CACHE_ALIGNED	__attribute__((aligned(64)))

struct shared_lock {
	pthread_mutex_t mutex;		/* robust */
	_Atomic uint32_t contended;	/* the futex that waiters sleep on */
};

struct shape {
	uint64_t magic;
	uint32_t version;
	uint32_t nr_ranks;
	uint64_t max_bytes;
	uint32_t nr_segments;
	uint32_t element_sizes[BPE_WINDOW_MAX_SEGMENTS];
};

struct header {
	struct shape shape;
	struct shared_lock join_lock;
	_Atomic uint32_t nr_joined;	/* incremented to publish a member */
	_Atomic uint32_t event;		/* the futex for waiting at a barrier */
} CACHE_ALIGNED;

struct member {
	uint64_t rank;
	_Atomic uint64_t arrivals;	/* how many barriers it has reached */
	_Atomic uint32_t gone;
	struct shared_lock life;	/* held by its keeper thread */
} CACHE_ALIGNED;

/* A segment's shared state.  Changed under @lock, and read without it. */
struct extent {
	struct shared_lock lock;
	_Atomic uint64_t size;		/* stored last, to publish the elements */
	_Atomic uint64_t capacity;	/* memory is committed up to here */
} CACHE_ALIGNED;

/* A mapping of the start of a slot.  Older, shorter ones stay, as views may point into them. */
struct mapping {
	char *base;
	size_t len;
	struct mapping *older;
};

struct bpe_window {
	struct shape shape;
	uint64_t rank;
	uint32_t join_timeout_ms;

	int fd;
	struct header *header;
	struct member *members;
	struct extent *extents;
	_Atomic(struct mapping *) *mappings;	/* one for each extent */

	struct member *self;	/* NULL before joining, and in a forked child */
	pthread_t keeper;
	sem_t keeper_ready;
	int keeper_error;
	int stop_fd;
	int socket;		/* for the name, or -1; owned by the keeper once it runs */
	struct bpe_window *next;

	/* The rest belongs to the thread that set @in_barrier. */
	atomic_bool in_barrier;
	uint64_t barriers_passed;
	uint64_t join_deadline;
};

/* A segment, as one call sees it. */
struct segment {
	struct bpe_window *window;
	struct extent *extent;
	size_t index;
	uint32_t element_size;
	uint64_t limit;		/* in elements */
};

/* sync.c */
void futex_wait_tick(_Atomic uint32_t *word, uint32_t value, uint64_t ms);
void futex_wake(_Atomic uint32_t *word, int nr);
int shared_lock_init(struct shared_lock *lock);
int shared_trylock(struct shared_lock *lock);
int shared_lock(struct shared_lock *lock);
void shared_unlock(struct shared_lock *lock);
int fail_damaged(void);

/* file.c */
int file_create(struct bpe_window *win);
int file_adopt(struct bpe_window *win);
void file_close(struct bpe_window *win);
int slot_map(const struct segment *seg, uint64_t len, char **base);
int slot_commit(const struct segment *seg, uint64_t from, uint64_t to);
int slot_release(const struct segment *seg, uint64_t from);

/* name.c */
int name_track(struct bpe_window *win);
void name_untrack(struct bpe_window *win);
int name_resolve(struct bpe_window *win, const char *name);
void name_serve(struct bpe_window *win);
void name_drop(struct bpe_window *win);

/* member.c */
uint32_t nr_joined(const struct bpe_window *win);
int member_find(const struct bpe_window *win, uint64_t rank);
bool member_is_gone(struct member *member);
bool window_is_abandoned(struct bpe_window *win);

/* keeper.c */
int member_enter(struct bpe_window *win);
void member_exit(struct bpe_window *win);

/* barrier.c */
void barrier_wake(struct bpe_window *win);

/* segment.c */
int segment_find(struct bpe_window *win, uint64_t rank, unsigned int nr, struct segment *seg);
int segment_lock(const struct segment *seg, uint64_t *size);
int segment_write(const struct segment *seg, uint64_t at, const void *data, uint64_t nr);
void segment_unlock(const struct segment *seg, uint64_t size);
int segment_append(const struct segment *seg, const void *data, uint64_t nr, uint64_t *position);

#endif /* BPE_WINDOW_INTERNAL_H */
