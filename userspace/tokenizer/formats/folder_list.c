// SPDX-License-Identifier: MIT
/* A list of tokens with a hash table beside it.  A slot holds an index plus one, or 0. */
#include "folder.h"

int tok_list_init(struct folder *f, struct token_list *list, size_t room)
{
	*list = (struct token_list){ .order = order_of(2 * room + 1024) };
	list->token = tok_folder_alloc(f, room, sizeof(*list->token));
	list->slot = tok_folder_alloc(f, (size_t)1 << list->order, sizeof(*list->slot));
	return list->token && list->slot ? 0 : -ENOMEM;
}

static uint32_t *slot_of(const struct token_list *list, const char *str, size_t len)
{
	size_t i = len ? hash_bytes((const uint8_t *)str, len) >> (64 - list->order) : 0;

	for (; list->slot[i]; i = (i + 1) & (((size_t)1 << list->order) - 1)) {
		const struct folder_token *token = &list->token[list->slot[i] - 1];

		if (token->len == len && !memcmp(token->str, str, len))
			break;
	}
	return &list->slot[i];
}

struct folder_token *tok_list_find(const struct token_list *list, const char *str, size_t len)
{
	uint32_t slot = *slot_of(list, str, len);

	return slot ? &list->token[slot - 1] : NULL;
}

void tok_list_add(struct token_list *list, const struct folder_token *token)
{
	uint32_t *slot = slot_of(list, token->str, token->len);

	list->token[list->nr++] = *token;
	*slot = list->nr;
}
