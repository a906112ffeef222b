/* SPDX-License-Identifier: MIT */
/*
 * Tests that format devices.  They use only those that the environment names
 * for that: $BPE_TEST_SPARE, a partition of the attached namespace; $BPE_TEST_PCIE, a
 * namespace without Tokenize; and $BPE_TEST_PMEM.
 */
#ifndef BPE_SELFTESTS_STORAGE_H
#define BPE_SELFTESTS_STORAGE_H

#include <bpe/bpe.h>

#include "../kmod/util.h"

/* Long enough for BPE_BACKEND_AUTO to try the device. */
#define TEXT_LEN	(68 * KIB)

/* Each test has its own mounts under ROOT, which end with it. */
#define ROOT		"/var/tmp"
#define MNT		ROOT "/mnt"
#define TEXT		MNT "/text"

#define SPARE		scratch_device("BPE_TEST_SPARE")
#define PCIE		scratch_device("BPE_TEST_PCIE")
#define PMEM		scratch_device("BPE_TEST_PMEM")

/* Skips the test unless it has @device, and starts @job with both files in test_dir(). */
#define BEGIN(job, device) do {						\
	if (!(device))							\
		SKIP(return, "BPE_TEST_" #device " is not set");	\
	REQUIRE_ROOT();							\
	REQUIRE(EXTENDED_FORM);						\
	enter_private_mounts();						\
	prose_job_init(job, __LINE__);					\
} while (0)

/* scratch.c */
/* The device that the environment variable names, or NULL. */
const char *scratch_device(const char *variable);
/* Its ids are smaller than its text, without which BPE_BACKEND_AUTO would not try the device. */
void prose_job_init(struct job *job, unsigned int seed);
void enter_private_mounts(void);
/* Runs a shell command, and returns its exit status.  Its output is in @out, if that is given. */
int shell(char *out, size_t size, const char *fmt, ...) __attribute__((format(printf, 3, 4)));
void make_ext4(const char *dev, const char *options);
void mount_at(const char *dir, const char *dev, const char *type, const char *options);
/* Makes an ext4 and mounts it at MNT. */
void mount_new_ext4(const char *dev, const char *mkfs_options, const char *mount_options);
int open_path(const char *path, int flags);
void set_attribute(int fd, int flag, bool on);
void set_read_only(const char *dev, bool on);
/* Replace one of the job's files with @path.  The input gets the text, and is opened read-only. */
void move_input(struct job *job, const char *path);
void move_output(struct job *job, const char *path);

/* stack.c: each device lies on @dev. */
#define MD_DEV		"/dev/md127"
#define DM_NAME		"bpe-test"
#define DM_DEV		"/dev/mapper/" DM_NAME

/* It lasts until it is unmounted and the test has ended. */
const char *start_loop(const char *dev);
void start_md(const char *dev);
void stop_md(void);
void start_dm(const char *dev);
void stop_dm(void);

/* verdict.c: each prints what is wrong before it returns false. */

/* The ioctl fails with @err and @reason, sends the device nothing, and changes neither file. */
bool is_refused(struct job *job, int err, enum bpe_reason reason);
bool is_offloaded(struct job *job);
/* libbpe gives the right ids for the job's input, on that back end and for that reason. */
bool library_gives(const struct job *job, enum bpe_backend asked, enum bpe_backend backend,
		   enum bpe_reason reason);
/* With BPE_BACKEND_DEVICE, libbpe fails for that reason. */
bool library_refuses(const struct job *job, enum bpe_reason reason);
bool falls_back(const struct job *job, enum bpe_reason reason);
bool stays_on_device(const struct job *job);
/* bpe doctor refuses @path, and says what @fmt gives. */
bool doctor_says(const char *path, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* bpe doctor accepts @path, and says @words as well.  This one is silent if it does not. */
bool doctor_notes(const char *path, const char *words);
/* Runs the fixes that bpe doctor last printed, and checks that it then accepts @path. */
bool fix_works(const char *path);

#endif /* BPE_SELFTESTS_STORAGE_H */
