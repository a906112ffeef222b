// SPDX-License-Identifier: MIT
/* Compiles a vocabulary, together with the short cache that a sample text leaves behind. */
#include <sys/stat.h>

#include "encode.h"
#include "tokenizer/formats/compiled.h"

/* An entry's unused slots hold the sample's next ids, which must not leak into the file. */
static void clear_spare_ids(struct short_entry *entry)
{
	uint32_t id[SHORT_MAX_IDS] = { 0 };
	size_t nr = short_nr_ids(entry);

	memcpy(id, entry->ids.id, nr * sizeof(*id));
	*entry = short_entry(entry->key, id, nr);
}

static int fill_cache(struct tok_encoder *enc, const void *sample, size_t len,
		      struct tok_error *err)
{
	struct short_cache *cache = &enc->memory.shorts;
	struct tok_ids ids = { 0 };
	int ret = tok_short_fix_size(cache, enc->vocab) ?: tok_encode(enc, sample, len, 0, &ids);

	free(ids.id);
	if (ret)
		return tok_fail(err, ret, "the sample cannot be tokenized: %s",
				ret == -E2BIG ? "the split pattern backtracks too much" :
				ret == -EILSEQ ? "it is not UTF-8" : "out of memory");
	for (size_t i = 0; i < (size_t)1 << cache->order; i++) {
		clear_spare_ids(&cache->set[i].way[0]);
		clear_spare_ids(&cache->set[i].way[1]);
	}
	return 0;
}

int tok_vocab_export(const char *path, const char *dest, const void *sample, size_t sample_len,
		     void **data, size_t *size, struct tok_error *err)
{
	struct tok_origins origins = { 0 };
	struct tok_encoder *enc = NULL;
	struct tok_vocab *vocab = NULL;
	struct compiled_span file;
	struct stat st;
	int ret = tok_vocab_load_to_compile(path, &origins, &vocab, err);

	if (ret)
		goto out;
	if (dest && !stat(dest, &st) && tok_origins_include(&origins, &st)) {
		ret = tok_fail(err, -EEXIST, "%.400s is the vocabulary; name another output", dest);
		goto out;
	}
	if (sample_len) {
		enc = tok_encoder_new(vocab);
		ret = enc ? fill_cache(enc, sample, sample_len, err) :
			    tok_fail(err, -ENOMEM, "out of memory");
		if (ret)
			goto out;
		vocab->stored_cache = enc->memory.shorts.set;
	}
	if (tok_write_compiled(vocab, &file)) {
		ret = tok_fail(err, -ENOMEM, "out of memory");
		goto out;
	}
	*data = file.data;
	*size = file.size;
out:
	tok_encoder_free(enc);
	tok_vocab_free(vocab);
	free(origins.buf.data);
	return ret;
}
