// SPDX-License-Identifier: MIT
/* A user's program, built in the guest: ids DEVICE MOUNT TEXT. */
#include <stdio.h>
#include <string.h>

#include <bpe/offload.h>

int main(int argc, char **argv)
{
	struct llama_tokenization_offload_result *result;

	if (argc != 4)
		return 2;
	result = offload_tokenization(argv[1], argv[2], argv[3], strlen(argv[3]));
	if (!result) {
		perror("offload_tokenization");
		return 1;
	}
	for (uint32_t i = 0; i < result->nr_tokens; i++)
		printf("%u\n", result->tokens[i]);
	llama_tokenization_offload_free(result);
	return 0;
}
