/* SPDX-License-Identifier: MIT */
/* What libbpe uses of libz.so.1's ABI, for a machine that lacks the real header. */
#ifndef RUNTIME_ZLIB_H
#define RUNTIME_ZLIB_H

#define MAX_WBITS	15
#define Z_NO_FLUSH	0
#define Z_OK		0
#define Z_STREAM_END	1
#define Z_MEM_ERROR	(-4)
#define Z_BUF_ERROR	(-5)

typedef struct {
	unsigned char *next_in;
	unsigned int avail_in;
	unsigned long total_in;
	unsigned char *next_out;
	unsigned int avail_out;
	unsigned long total_out;
	void *unused_pointers[5];
	unsigned long unused_words[3];
} z_stream;

/* zlib checks the major version and the struct's size. */
#define inflateInit2(stream, bits)	inflateInit2_(stream, bits, "1", sizeof(z_stream))

int inflateInit2_(z_stream *stream, int bits, const char *version, int size);
int inflate(z_stream *stream, int flush);
int inflateReset(z_stream *stream);
int inflateEnd(z_stream *stream);

#endif /* RUNTIME_ZLIB_H */
