/* SPDX-License-Identifier: MIT */
/* A folder that was named as an input. */
#ifndef BPE_CORPUS_FOLDER_H
#define BPE_CORPUS_FOLDER_H

#include "run.h"

/* inputs.c: appends to the run's inputs.  @st is NULL for a pipe. */
int inputs_add(struct run *run, const char *path, const struct stat *st);

/* folder.c: adds the files below @path. */
int folder_add(struct run *run, const char *path);

/* small_file.c: returns 0 or -ENAMETOOLONG, which nobody has described. */
int join_path(char path[PATH_MAX], const char *folder, const char *name);
/* Gives up to 1 MiB of a regular file in a string to free(), or NULL.  @len may be NULL. */
char *read_small_file(const char *folder, const char *name, size_t *len);

/* notes.c: removes the notes from the inputs from @first on, which are those of @folder. */
int notes_remove(struct run *run, const char *folder, size_t first);

#endif /* BPE_CORPUS_FOLDER_H */
