/* SPDX-License-Identifier: MIT */
/* Declarations shared by the files of bpe doctor. */
#ifndef BPE_DOCTOR_H
#define BPE_DOCTOR_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include <linux/bpe.h>

/* The mount and the disk that hold a file.  A member that cannot be found out is empty. */
struct place {
	char mount[PATH_MAX];
	char fs_type[NAME_MAX + 1];
	bool read_only;			/* mounted read-only */
	bool stopped_by_error;		/* mounted "rw", but an error has stopped writes */
	bool data_journal;		/* mounted with data=journal */
	char bdev[NAME_MAX + 1];	/* such as nvme0n1p2 */
	char disk[NAME_MAX + 1];	/* such as nvme0n1 */
};

/* A controller, as sysfs describes it. */
struct path_info {
	char name[NAME_MAX + 1];	/* such as nvme1 */
	char state[32];
	char address[256];
};

/* The file or folder that is being checked. */
struct subject {
	char path[PATH_MAX];		/* absolute */
	struct stat st;
	struct place place;
	const char *vocab;		/* or NULL */
	bool module_opens;
};

/* place.c */
void place_find(struct place *place, const char *path, dev_t dev);
enum bpe_reason place_reason(const struct place *place);
bool place_is_unreachable(const struct place *place);
bool place_lacks_multipath(const struct place *place);
/* Calls @visit with each controller of the disk's subsystem, and returns how many are live. */
size_t place_controllers(const struct place *place, void (*visit)(const struct path_info *path));
unsigned long waiting_fences(void);
bool bdev_is_read_only(const char *name);
void disk_model(const char *disk, char *model, size_t size);
bool find_usable_dir(const struct subject *subj, char dir[PATH_MAX]);

/*
 * remedy.c: apart from note() and explain_pin(), each function prints why the path cannot
 * be offloaded, and the fix.
 */
void note(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
void why(const struct subject *subj, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* @features are those of struct bpe_file_info. */
void explain_pin(const struct subject *subj, uint32_t features);
/* @this_file: the subject itself waits for a fence.  Otherwise this only adds notes, if any. */
void explain_fences(const struct subject *subj, bool this_file);
void explain_module(const struct subject *subj, int err);
void explain_unreadable(const struct subject *subj, int err);
void explain_scratch(const struct subject *subj, const char *message);
/* Prints nothing and returns false if it has nothing to add to libbpe's message for @reason. */
bool explain_reason(const struct subject *subj, enum bpe_reason reason);

#endif /* BPE_DOCTOR_H */
