// SPDX-License-Identifier: MIT
/* The decoder's end of the channel. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "decode.h"

static size_t transferred(ssize_t n)
{
	if (!n || (n < 0 && errno != EINTR))
		_exit(EXIT_FAILURE);
	return n < 0 ? 0 : n;
}

void channel_receive(void *buf, size_t len)
{
	for (size_t done = 0; done < len;)
		done += transferred(read(CHANNEL_FD, (char *)buf + done, len - done));
}

static void send_all(const void *buf, size_t len)
{
	for (size_t done = 0; done < len;)
		done += transferred(write(CHANNEL_FD, (const char *)buf + done, len - done));
}

void channel_tell(enum message_type type, uint32_t len, uint64_t value)
{
	const struct message message = { .type = type, .len = len, .value = value };

	send_all(&message, sizeof(message));
}

int channel_send_chunk(const void *chunk, size_t len)
{
	if (len > CHANNEL_MAX_CHUNK)
		return -E2BIG;
	if (len) {
		channel_tell(MESSAGE_CHUNK, len, 0);
		send_all(chunk, len);
	}
	return 0;
}

size_t channel_read(uint64_t offset, void *buf, size_t len)
{
	uint64_t count;

	channel_tell(MESSAGE_READ, min_u64(len, CHANNEL_MAX_READ), offset);
	channel_receive(&count, sizeof(count));
	channel_receive(buf, count);
	return count;
}
