// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "streams.h"

/* A stream that has been idle for so long is the first to give up its place. */
#define ABANDONED_MS	10000

#define for_each_place(pos, streams) \
	for (struct stream *(pos) = (streams)->places; \
	     (pos) != (streams)->places + (streams)->nr_places; (pos)++)

int streams_init(struct streams *streams, size_t nr_places, unsigned int expiry_ms)
{
	pthread_mutex_init(&streams->lock, NULL);
	streams->places = calloc(nr_places, sizeof(*streams->places));
	streams->nr_places = streams->places ? nr_places : 0;
	streams->expiry_ms = expiry_ms;
	return streams->nr_places == nr_places ? 0 : -ENOMEM;
}

static void drop(struct stream *stream)
{
	decoder_kill(&stream->decoder);
	free(stream->chunk.data);
	vocab_put(stream->vocab);
	*stream = (struct stream){ .decoder = stream->decoder };
}

void streams_destroy(struct streams *streams)
{
	for_each_place(stream, streams) {
		drop(stream);
		decoder_reap(&stream->decoder, 0);
	}
	free(streams->places);
}

static struct stream *find(struct streams *streams, const void *host, uint64_t ns,
			   const uint8_t *handle)
{
	for_each_place(stream, streams)
		if (stream->host == host && stream->ns == ns &&
		    !memcmp(stream->handle, handle, sizeof(stream->handle)))
			return stream;
	return NULL;
}

static struct stream *find_idle(struct streams *streams, const void *host, uint64_t ns,
				const uint8_t *handle)
{
	struct stream *stream = find(streams, host, ns, handle);

	return stream && stream->state == STREAM_IDLE ? stream : NULL;
}

/* How many places the host of a stream holds, and how many of them its user does. */
struct share {
	size_t host, user;
};

static struct share share_of(struct streams *streams, const struct stream *of)
{
	struct share share = { 0 };

	for_each_place(stream, streams) {
		share.host += stream->host == of->host;
		share.user += stream->host == of->host && stream->user == of->user;
	}
	return share;
}

/*
 * An idle stream of the host or user that is furthest ahead of @new's.  It must be two places
 * ahead, or the two would take the place from each other for ever.  Among equals the newest
 * goes, since a compressed file is decoded from its start again.
 */
static struct stream *find_surplus(struct streams *streams, const struct stream *new)
{
	struct share own = share_of(streams, new);
	struct stream *victim = NULL;
	size_t most = 0;

	for_each_place(stream, streams) {
		struct share share = share_of(streams, stream);
		size_t rank = share.host * (streams->nr_places + 1) + share.user;
		bool is_ahead = stream->host == new->host ? share.user >= own.user + 2 :
							    share.host >= own.host + 2;

		if (stream->state != STREAM_IDLE || !is_ahead)
			continue;
		if (!victim || rank > most || (rank == most && stream->serial > victim->serial)) {
			victim = stream;
			most = rank;
		}
	}
	return victim;
}

static struct stream *choose_place(struct streams *streams, const struct stream *new)
{
	struct stream *oldest = NULL;

	for_each_place(stream, streams) {
		if (stream->state == STREAM_FREE)
			return stream;
		if (stream->state == STREAM_IDLE &&
		    (!oldest || stream->idle_since < oldest->idle_since))
			oldest = stream;
	}
	if (oldest && boottime_ms() - oldest->idle_since >= ABANDONED_MS)
		return oldest;
	return find_surplus(streams, new);
}

static struct stream *add(struct streams *streams, const void *host, const struct job *job)
{
	struct stream new = {
		.host = host,
		.ns = job->ns,
		.user = job->stream.user,
		.serial = ++streams->nr_opened,
		.position = job->stream.start,
	};
	struct stream *stream = choose_place(streams, &new);

	if (stream) {
		drop(stream);
		new.decoder = stream->decoder;
		new.vocab = vocab_get(job->vocab);
		*stream = new;
	}
	return stream;
}

static int take(struct streams *streams, const void *host, const struct job *job,
		struct stream **taken)
{
	struct stream *stream;

	if (find(streams, host, job->ns, job->handle))
		return -EINVAL;
	if (job_opens_stream(job))
		stream = add(streams, host, job);
	else
		stream = find_idle(streams, host, job->ns, job->stream.previous);
	if (!stream)
		return job_opens_stream(job) ? -EBUSY : -EBADR;
	stream->state = STREAM_RUNNING;
	memcpy(stream->handle, job->handle, sizeof(stream->handle));
	*taken = stream;
	return 0;
}

int streams_take(struct streams *streams, const void *host, const struct job *job,
		 struct stream **stream)
{
	int err;

	pthread_mutex_lock(&streams->lock);
	err = take(streams, host, job, stream);
	pthread_mutex_unlock(&streams->lock);
	/* The place's last decoder must have given back its memory before another starts. */
	if (!err && job_opens_stream(job))
		decoder_reap(&(*stream)->decoder, 0);
	return err;
}

void streams_put(struct streams *streams, struct stream *stream, bool keep)
{
	pthread_mutex_lock(&streams->lock);
	stream->state = STREAM_IDLE;
	stream->idle_since = boottime_ms();
	if (!keep)
		drop(stream);
	pthread_mutex_unlock(&streams->lock);
}

/* Only running streams count as waiting, and each user has at most one that waits. */
static bool reserve(struct streams *streams, struct stream *stream, uint64_t bytes)
{
	bool is_next = true, user_waits = false;
	uint64_t total = bytes;

	for_each_place(other, streams) {
		total += other->reserved;
		if (other == stream || other->state != STREAM_RUNNING || !other->ticket)
			continue;
		is_next &= stream->ticket && stream->ticket < other->ticket;
		user_waits |= other->host == stream->host && other->user == stream->user;
	}
	if (is_next && total <= MAX_RECORD_TEXT) {
		stream->ticket = 0;
		stream->reserved = bytes;
	} else if (!stream->ticket && !user_waits) {
		stream->ticket = ++streams->nr_tickets;
	}
	return stream->reserved;
}

bool streams_reserve(struct streams *streams, struct stream *stream, uint64_t bytes)
{
	bool reserved;

	pthread_mutex_lock(&streams->lock);
	reserved = reserve(streams, stream, bytes);
	pthread_mutex_unlock(&streams->lock);
	return reserved;
}

void streams_unreserve(struct streams *streams, struct stream *stream)
{
	pthread_mutex_lock(&streams->lock);
	stream->reserved = 0;
	pthread_mutex_unlock(&streams->lock);
}

int streams_fetch(struct streams *streams, const void *host, uint64_t ns, const uint8_t *handle,
		  bool release, struct bpe_nvme_progress *progress)
{
	struct stream *stream;

	pthread_mutex_lock(&streams->lock);
	stream = find_idle(streams, host, ns, handle);
	if (stream) {
		*progress = (struct bpe_nvme_progress){
			.next_offset = htole64(stream->next_offset),
			.position = htole64(stream->position),
			.text_bytes = htole64(stream->text_bytes),
			.flags = htole32(stream->at_end ? BPE_NVME_PROGRESS_END : 0),
		};
		if (release || stream->at_end)
			drop(stream);
	}
	pthread_mutex_unlock(&streams->lock);
	return stream ? 0 : -EBADR;
}

/* None of the host's commands may be left. */
void streams_drop_host(struct streams *streams, const void *host)
{
	pthread_mutex_lock(&streams->lock);
	for_each_place(stream, streams)
		if (stream->host == host)
			drop(stream);
	pthread_mutex_unlock(&streams->lock);
}

/* A stream whose step is running is dropped when that step fails, or else when it expires. */
void streams_drop_namespace(struct streams *streams, uint64_t ns)
{
	pthread_mutex_lock(&streams->lock);
	for_each_place(stream, streams)
		if (stream->state == STREAM_IDLE && stream->ns == ns)
			drop(stream);
	pthread_mutex_unlock(&streams->lock);
}

/* Also reaps the decoders that have been killed. */
void streams_expire(struct streams *streams, uint64_t now)
{
	pthread_mutex_lock(&streams->lock);
	for_each_place(stream, streams) {
		if (stream->state == STREAM_IDLE && now >= stream->idle_since + streams->expiry_ms)
			drop(stream);
		if (stream->state == STREAM_FREE)
			decoder_reap(&stream->decoder, WNOHANG);
	}
	pthread_mutex_unlock(&streams->lock);
}
