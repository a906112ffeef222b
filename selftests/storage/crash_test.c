// SPDX-License-Identifier: MIT
/*
 * What a loss of power can leave.  The runner logs the target's writes and flushes
 * while the spare partition is in use, and then puts that partition in one crash
 * state after another for this test to mount.  See selftests/vm/crash.py.
 */
#include <ftw.h>
#include <kselftest_harness.h>
#include <sys/mount.h>

#include "../faults/faults.h"
#include "storage.h"

#define BPE		"\"$BPE_BUILD/bin/bpe\""
#define SYNCED		MNT "/synced"
#define UNSYNCED	MNT "/unsynced"
#define ENCODED		MNT "/encoded"
#define CORPUS		MNT "/corpus"
#define TIME_LIMIT	1800

enum loss { KEEP_FIRST_BLOCKS, KEEP_OTHER_BLOCKS, KEEP_AT_RANDOM, IGNORE_FLUSHED_PREWRITES };

struct bytes {
	char *data;
	size_t len;
};

/* The results that were written, and the first epoch in which each request had returned. */
static struct bytes first, second, corpus;
static unsigned int first_done, second_done, named_done, last_epoch;

static const char *fs_type(void)
{
	return on_xfs(new_file()) ? "xfs" : "ext4";
}

/* The data is NULL if there is no such file. */
static struct bytes contents(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct bytes file = {};

	must(fd >= 0 || errno == ENOENT);
	if (fd < 0)
		return file;
	file.len = stat_of(fd).st_size;
	file.data = malloc(file.len + 1);
	must(file.data && pread(fd, file.data, file.len, 0) == (ssize_t)file.len && !close(fd));
	return file;
}

static bool begins_with(struct bytes file, struct bytes result)
{
	return file.len >= result.len && !memcmp(file.data, result.data, result.len);
}

/* A new file's count reads as 0 until its first block is durable. */
static bool claims_no_ids(struct bytes file)
{
	return file.len < 4 || !memcmp(file.data, "\xff\xff\xff\xff", 4) ||
	       !memcmp(file.data, "\0\0\0\0", 4);
}

static bool has_true_count(const char *path)
{
	struct bytes file = contents(path);
	bool right = claims_no_ids(file) || begins_with(file, first) || begins_with(file, second);

	free(file.data);
	return right;
}

static bool is_exactly(const char *path, struct bytes wanted, bool may_be_missing)
{
	struct bytes file = contents(path);
	bool right = file.data ? file.len == wanted.len && begins_with(file, wanted) :
				 may_be_missing;

	free(file.data);
	return right;
}

static int shows_old_data(const char *path, const struct stat *st, int type __attribute__((unused)),
			  struct FTW *ftw __attribute__((unused)))
{
	struct bytes file = S_ISREG(st->st_mode) ? contents(path) : (struct bytes){};
	char pattern[16];
	bool found;

	memset(pattern, BYSTANDER_BYTE, sizeof(pattern));
	found = file.data && memmem(file.data, file.len, pattern, sizeof(pattern));
	free(file.data);
	return found;
}

static bool any_file_shows_old_data(void)
{
	return nftw(MNT, shows_old_data, 8, FTW_PHYS);
}

static struct bytes tokenize_into(struct job *job, const char *path, int flags)
{
	struct bytes result;
	uint64_t nr_tokens;

	job->args.out_fd = open_path(path, O_WRONLY | O_CREAT | flags);
	must(!job_run(job) && !close(job->args.out_fd));
	result.data = job_expected(job, &result.len, &nr_tokens);
	return result;
}

static void make_file_system(void)
{
	order("stain");
	if (!strcmp(fs_type(), "xfs"))
		must(!shell(NULL, 0, "exec mkfs.xfs -qfK %s", SPARE));
	else
		must(!shell(NULL, 0, "exec mkfs.ext4 -qF -b 4096 -N 64 -E %s %s 32M",
			    "nodiscard,lazy_itable_init=0,lazy_journal_init=0", SPARE));
	mount_at(MNT, SPARE, fs_type(), "");
}

/* The texts lie on the other partition, and their results are long enough to be zeroed. */
static void record_work(void)
{
	struct job one, two;

	job_init(&one, 200 * KIB, 1);
	job_init(&two, 240 * KIB, 2);
	make_file_system();
	/* A freeze leaves nothing in the journal or on its way to the device. */
	must(!shell(NULL, 0, "fsfreeze -f " MNT " && fsfreeze -u " MNT " && sync"));
	order("record");

	first = tokenize_into(&one, SYNCED, O_DSYNC);
	first_done = order("epoch");
	second = tokenize_into(&two, SYNCED, O_DSYNC);
	second_done = order("epoch");

	/* The file's blocks are durable, so all that a crash can take is the ids. */
	move_output(&one, UNSYNCED);
	fill(one.out, 0xff, first.len, 0);
	must(!fsync(one.out));
	free(tokenize_into(&one, UNSYNCED, 0).data);
	must(!fdatasync(one.out) && !close(one.out));

	must(!shell(NULL, 0,
		    BPE " encode --backend device --format bin -o " ENCODED " /proc/%1$d/fd/%2$d\n"
		    BPE " corpus --backend device --vocab \"$BPE_VOCAB\" --format raw --input text "
		    "-qo " CORPUS " /proc/%1$d/fd/%2$d", getpid(), one.in));
	corpus = contents(CORPUS ".bin");
	must(!shell(NULL, 0, "exec sync -f " MNT));
	named_done = order("epoch");
	last_epoch = order("stop-recording");
	must(!umount(MNT));
}

static void mount_state(unsigned int epoch, enum loss loss)
{
	int dev = open_path(SPARE, O_RDONLY);
	char words[64];

	snprintf(words, sizeof(words), "crash %u %u", epoch, loss);
	order(words);
	must(!ioctl(dev, BLKFLSBUF, 0) && !close(dev));
	mount_at(MNT, SPARE, fs_type(), "");
}

/* Returns the promise that the mounted state breaks, or NULL. */
static const char *broken_promise(unsigned int epoch, enum loss loss)
{
	if (any_file_shows_old_data())
		return "a file shows a block's old contents";
	if (!has_true_count(SYNCED))
		return "an O_DSYNC output has a count without its ids";
	/* This state has nothing of the second request, whose first write is a single block. */
	if (epoch == first_done && loss == KEEP_OTHER_BLOCKS && !is_exactly(SYNCED, first, false))
		return "the first O_DSYNC result was not durable on return";
	if (epoch >= second_done && !is_exactly(SYNCED, second, false))
		return "the second O_DSYNC result was not durable on return";
	if (!is_exactly(ENCODED, first, epoch < named_done))
		return "bpe encode named a file that is not whole";
	if (!is_exactly(CORPUS ".bin", corpus, epoch < named_done))
		return "bpe corpus named a file that is not whole";
	return NULL;
}

FIXTURE(crash) {};

FIXTURE_SETUP(crash)
{
	if (!SPARE)
		SKIP(return, "BPE_TEST_SPARE is not set");
	REQUIRE_RUNNER(EXTENDED_FORM);
	enter_private_mounts();
}

FIXTURE_TEARDOWN(crash)
{
}

TEST_F_TIMEOUT(crash, no_state_shows_old_data_or_a_false_count, TIME_LIMIT)
{
	unsigned int nr_states = 0, nr_false = 0;
	bool stale = false;

	record_work();
	for (unsigned int epoch = 0; epoch <= last_epoch; epoch++) {
		/* The order within an epoch matters most while a count is being replaced. */
		enum loss loss = epoch <= second_done ? KEEP_OTHER_BLOCKS : KEEP_AT_RANDOM;
		const enum loss losses[] = { KEEP_FIRST_BLOCKS, loss };

		for (size_t i = 0; i < ARRAY_SIZE(losses); i++, nr_states++) {
			const char *broken;

			mount_state(epoch, losses[i]);
			broken = broken_promise(epoch, losses[i]);
			EXPECT_EQ(NULL, broken)
				TH_LOG("epoch %u, loss %u: %s", epoch, losses[i], broken);
			nr_false += !has_true_count(UNSYNCED);
			ASSERT_EQ(0, umount(MNT));
		}
	}
	TH_LOG("measured: %u crash states on %s; the unsynced output had a false count in %u",
	       nr_states, fs_type(), nr_false);

	/* Controls: without O_DSYNC a count can be false, and lost pre-writes show old data. */
	EXPECT_LT(0, nr_false);
	for (unsigned int epoch = 0; !stale && epoch <= first_done; epoch++) {
		mount_state(epoch, IGNORE_FLUSHED_PREWRITES);
		stale = any_file_shows_old_data();
		ASSERT_EQ(0, umount(MNT));
	}
	EXPECT_TRUE(stale);
}

TEST_HARNESS_MAIN
