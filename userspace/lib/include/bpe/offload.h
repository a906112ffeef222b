/* SPDX-License-Identifier: MIT */
/*
 * The interface that existing llama.cpp integrations call.  New programs use
 * <bpe/bpe.h>.
 */
#ifndef BPE_OFFLOAD_H
#define BPE_OFFLOAD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* C++ has flexible arrays only as an extension. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpedantic"

/**
 * struct llama_tokenization_offload_result - the ids of a text
 * @nr_tokens: how many
 * @tokens: the ids
 */
struct llama_tokenization_offload_result {
	uint32_t nr_tokens;
	uint32_t tokens[];
};

#pragma GCC diagnostic pop

/**
 * offload_tokenization() - tokenize a text on a device
 * @nvme_dev: the controller, block or generic node of the device under
 *	@mount_path.  It is not opened, so the caller needs no access to it.
 * @mount_path: a directory on an attached namespace
 * @input_str: the text
 * @input_len: its length in bytes
 *
 * Uses the device's default vocabulary, adds BOS if the model has one, and
 * matches special tokens.  Thread-safe.  Its scratch files have no name, and
 * stay open for the next call until the process ends.
 *
 * Return: a result for llama_tokenization_offload_free(); or NULL, with errno
 * and bpe_error_message() set.
 */
struct llama_tokenization_offload_result *offload_tokenization(const char *nvme_dev,
							       const char *mount_path,
							       const char *input_str,
							       size_t input_len);

/**
 * llama_tokenization_offload_free() - free a result
 * @result: from offload_tokenization(), or NULL
 */
void llama_tokenization_offload_free(struct llama_tokenization_offload_result *result);

#ifdef __cplusplus
}
#endif

#endif /* BPE_OFFLOAD_H */
