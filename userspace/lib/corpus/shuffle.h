/* SPDX-License-Identifier: MIT */
/* The seeded shuffle of a corpus's documents.  Documentation/outputs.rst defines its order. */
#ifndef BPE_CORPUS_SHUFFLE_H
#define BPE_CORPUS_SHUFFLE_H

#include "writer.h"

/* Gives @to the documents of @from, which is unshuffled and flushed, and stays as it is. */
int shuffle_documents(struct writer *from, struct writer *to);

#endif /* BPE_CORPUS_SHUFFLE_H */
