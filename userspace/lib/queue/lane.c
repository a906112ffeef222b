// SPDX-License-Identifier: MIT
/* Requests that need a thread, in order, and the threads that run them. */
#include "private.h"

void lane_init(struct lane *lane, struct bpe_queue *queue, unsigned int max_threads,
	       void (*run)(struct bpe_queue *queue, struct descriptor *desc))
{
	lane->queue = queue;
	lane->run = run;
	lane->max_threads = min_u64(max_threads, ARRAY_SIZE(lane->threads));
	TAILQ_INIT(&lane->waiting);
	pthread_cond_init(&lane->wake, NULL);
}

static void unlink_waiting(struct lane *lane, struct descriptor *desc)
{
	TAILQ_REMOVE(&lane->waiting, desc, node);
	lane->nr_waiting--;
}

static void *lane_main(void *arg)
{
	struct lane *lane = arg;
	struct bpe_queue *queue = lane->queue;

	pthread_mutex_lock(&queue->lock);
	while (!queue->closing) {
		struct descriptor *desc = TAILQ_FIRST(&lane->waiting);

		if (!desc) {
			pthread_cond_wait(&lane->wake, &queue->lock);
			continue;
		}
		unlink_waiting(lane, desc);
		lane->nr_idle--;
		pthread_mutex_unlock(&queue->lock);
		lane->run(queue, desc);
		pthread_mutex_lock(&queue->lock);
		lane->nr_idle++;
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

/* Call with the queue's lock held. */
int lane_grow(struct lane *lane)
{
	int err = thread_start(&lane->threads[lane->nr_threads], lane_main, lane);

	if (err)
		return err;
	lane->nr_threads++;
	lane->nr_idle++;
	return 0;
}

/* Fails only if the lane has no thread and cannot get one. */
int lane_push(struct lane *lane, struct descriptor *desc)
{
	struct bpe_queue *queue = lane->queue;
	int err = 0;

	pthread_mutex_lock(&queue->lock);
	if (!queue->closing && lane->nr_waiting >= lane->nr_idle &&
	    lane->nr_threads < lane->max_threads)
		err = lane_grow(lane);
	if (!err || lane->nr_threads) {
		TAILQ_INSERT_TAIL(&lane->waiting, desc, node);
		lane->nr_waiting++;
		pthread_cond_signal(&lane->wake);
		err = 0;
	}
	pthread_mutex_unlock(&queue->lock);
	return err;
}

/* Moves to @list what has @tag, or any if that is NULL, and has not touched its output. */
void lane_withdraw(struct lane *lane, const uint64_t *tag, struct descriptor_list *list)
{
	struct descriptor *desc, *next;

	pthread_mutex_lock(&lane->queue->lock);
	for (desc = TAILQ_FIRST(&lane->waiting); desc; desc = next) {
		next = TAILQ_NEXT(desc, node);
		if ((tag && desc->request.tag != *tag) || desc->job.file || desc->device_wrote)
			continue;
		unlink_waiting(lane, desc);
		TAILQ_INSERT_TAIL(list, desc, node);
	}
	pthread_mutex_unlock(&lane->queue->lock);
}

/* The queue is closing, so no thread is added. */
void lane_stop(struct lane *lane)
{
	pthread_mutex_lock(&lane->queue->lock);
	pthread_cond_broadcast(&lane->wake);
	pthread_mutex_unlock(&lane->queue->lock);
	for (unsigned int i = 0; i < lane->nr_threads; i++)
		pthread_join(lane->threads[i], NULL);
}
