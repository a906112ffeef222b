/* SPDX-License-Identifier: MIT */
/*
 * What the module's tests share.  These helpers end the test, as failed, if the
 * system calls that they rely on fail.
 */
#ifndef BPE_SELFTESTS_KMOD_UTIL_H
#define BPE_SELFTESTS_KMOD_UTIL_H

#include <errno.h>
#include <fcntl.h>
#include <linux/bpe.h>
#include <linux/bpe_nvme.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tokenizer/tokenizer.h"

#define KIB		1024UL
#define MIB		(1024 * KIB)
#define GIB		(1024ULL * MIB)
/* Without these, a device has new outputs tokenized twice: to count, and to write. */
#define STAGING		(BPE_NVME_FEAT_STAGE | BPE_NVME_FEAT_SEGMENTS)
#define NOBODY		65534
/* How long to wait for something that must happen.  Only a failing test waits this long. */
#define MAX_WAIT_MS	90000

/* The harness's 30 s are too few for an emulated kernel with KASAN. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT	180

#define must(condition)	((condition) ? (void)0 : die(__FILE__, __LINE__, #condition))
_Noreturn void die(const char *file, int line, const char *what);

/* file.c */

const char *test_dir(void);
/* A nameless file in @dir, or in test_dir(), open for reading and writing. */
int new_file_in(const char *dir);
int new_file(void);
int reopen(int fd, int flags);
void put(int fd, const void *buf, size_t len, off_t pos);
void fill(int fd, int byte, size_t len, off_t pos);
bool holds(int fd, const void *buf, size_t len, off_t pos);
bool is_filled(int fd, int byte, size_t len, off_t pos);
/* Syncs the file and drops its cached pages, so that the next read shows what the device has. */
void uncache(int fd);
/* How many bytes of the file are in the page cache, in whole pages. */
size_t cached_bytes(int fd);
struct stat stat_of(int fd);
/* Writes @buf to an empty file so that no two of its blocks are adjacent on the device. */
void put_scattered(int fd, const void *buf, size_t len);
unsigned int count_extents(int fd);
bool on_xfs(int fd);
/* Whether an atomic write would give this file other blocks. */
bool remaps_atomically(int fd);
/* A number in a file such as those of sysfs. */
uint64_t read_number(const char *path);
void write_number(const char *path, uint64_t value);
/* Gives up root for good.  Open files stay usable. */
void become(uid_t uid);

/* device.c */

enum form { ANY_FORM, BASE_FORM, EXTENDED_FORM };

/* Why tests of that form cannot run here, or NULL. */
const char *unavailable(enum form form);
int bpe_fd(void);
void close_bpe_fd(void);
const char *test_dev(void);
struct bpe_query query(int fd);
struct bpe_attach attach_args(int fd);
/* Attaches the namespace as if its commands held only this much.  0 keeps the device's limit. */
void attach_with_limits(uint64_t max_text, uint32_t max_extents);
/* The same, and as if it lacked these BPE_NVME_FEAT_*. */
void attach_as(uint64_t max_text, uint32_t max_extents, uint32_t missing_features);
struct bpe_nvme_counters device_counters(void);
/* A counter of the module, such as "stats/requests". */
uint64_t module_counter(const char *name);
/* Sets a parameter of the module, and returns what it was. */
uint64_t set_module_param(const char *name, uint64_t value);

/* job.c */

struct job {
	char *text;
	size_t len;
	int in, out;
	struct bpe_tokenize args;
};

const struct tok_vocab *host_vocab(void);
/* Seeded multilingual text, without NUL. */
char *make_text(size_t len, unsigned int seed);
/* Puts @len bytes of text in a new file, without syncing, and opens a new, unlimited output. */
void job_init(struct job *job, size_t len, unsigned int seed);
void job_free(struct job *job);
/* Makes the ioctl, and returns 0 or -errno. */
int job_run(struct job *job);
/* What the host's tokenizer makes of the job's text with its flags, laid out as a result. */
void *job_expected(const struct job *job, size_t *size, uint64_t *nr_tokens);
/* Whether the ioctl's answer and the output match job_expected().  If not, says how they differ. */
bool job_is_right(const struct job *job);
/* Whether the request's starts are those that the host's tokenizer gives. */
bool starts_are_right(const struct job *job);

#define REQUIRE(form) do {						\
	const char *why_ = unavailable(form);				\
									\
	if (why_)							\
		SKIP(return, "%s", why_);				\
} while (0)

#define REQUIRE_ROOT() do {						\
	if (geteuid())							\
		SKIP(return, "needs root");				\
} while (0)

#define ASSERT_RIGHT(job) do {						\
	ASSERT_EQ(0, job_run(job))					\
		TH_LOG("reason %u", (job)->args.reason);		\
	ASSERT_TRUE(job_is_right(job));					\
} while (0)

#define EXPECT_REFUSED(job, err, why) do {				\
	EXPECT_EQ(-(err), job_run(job));				\
	EXPECT_EQ(BPE_REASON_##why, (job)->args.reason);		\
	EXPECT_EQ(0, (job)->args.nr_tokens);				\
} while (0)

/* The same for a copy of the job with one change, such as "args.pad = 1". */
#define EXPECT_REFUSED_WITH(valid, change, err, why) do {		\
	struct job changed_ = *(valid);					\
									\
	changed_.change;						\
	EXPECT_REFUSED(&changed_, err, why);				\
} while (0)

#endif /* BPE_SELFTESTS_KMOD_UTIL_H */
