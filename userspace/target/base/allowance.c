// SPDX-License-Identifier: MIT
#include "allowance.h"

void allowance_init(struct allowance *allowance, uint64_t total)
{
	*allowance = (struct allowance){ .left = total };
	pthread_mutex_init(&allowance->lock, NULL);
	pthread_cond_init(&allowance->changed, NULL);
}

void allowance_take(struct allowance *allowance, uint64_t bytes)
{
	uint64_t ticket;

	pthread_mutex_lock(&allowance->lock);
	ticket = allowance->nr_asked++;
	while (allowance->nr_served != ticket || allowance->left < bytes)
		pthread_cond_wait(&allowance->changed, &allowance->lock);
	allowance->left -= bytes;
	allowance->nr_served++;
	pthread_cond_broadcast(&allowance->changed);
	pthread_mutex_unlock(&allowance->lock);
}

void allowance_return(struct allowance *allowance, uint64_t bytes)
{
	pthread_mutex_lock(&allowance->lock);
	allowance->left += bytes;
	pthread_cond_broadcast(&allowance->changed);
	pthread_mutex_unlock(&allowance->lock);
}
