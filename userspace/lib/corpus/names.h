/* SPDX-License-Identifier: MIT */
/* What a file's name says about its contents.  Case and an ending for gzip or zstd do not count. */
#ifndef BPE_CORPUS_NAMES_H
#define BPE_CORPUS_NAMES_H

#include <stdbool.h>

#include <bpe/corpus.h>

/* Each list has shell patterns, with a space between them. */
bool name_has_ending(const char *path, const char *list);
/* Whether the name, without its last ending, is in @list. */
bool name_has_stem(const char *path, const char *list);

/* BPE_INPUT_AUTO if the name says nothing. */
enum bpe_corpus_input kind_by_name(const char *path);

#endif /* BPE_CORPUS_NAMES_H */
