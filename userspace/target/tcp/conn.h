/* SPDX-License-Identifier: MIT */
/*
 * One thread owns a connection and does all of its socket I/O.  Workers only
 * put finished commands on a list, so a host that stalls blocks none of them.
 */
#ifndef TARGET_CONN_H
#define TARGET_CONN_H

#include "pdu.h"
#include "target/nvme/controller.h"

#define MAX_DATA_HEAD		128	/* a C2HData header at the widest alignment */

enum slot_state {
	SLOT_BUSY,
	SLOT_SENDING_R2T,
	SLOT_AWAITING_DATA,
};

enum { PIECE_HEAD, PIECE_DATA, PIECE_DIGEST, PIECE_RESPONSE, NR_PIECES };

/* A command, from its capsule to its response.  It is on at most one list. */
struct slot {
	struct request req;
	STAILQ_ENTRY(slot) link;
	enum slot_state state;
	uint64_t started_us;
	uint64_t waiting_since;		/* when it began to wait for the host, or 0 */
	struct budget *budget;		/* the budget that its buffer is charged to, if any */
	struct pdu_transfer transfer;
	union {
		struct pdu_data pdu;
		uint8_t padded[MAX_DATA_HEAD];
	} head;
	bool damaged;			/* some of its data had a wrong digest */
	__le32 data_digest;
	struct {
		struct pdu_response pdu;
		__le32 digest;
	} response;
	struct iovec iov[NR_PIECES];	/* what is still to send */
};

STAILQ_HEAD(slot_list, slot);

/*
 * Buffers for data outside capsules are charged to a budget, and commands wait in order
 * until it has room.  Commands that may be slow have separate budgets, so that they do
 * not delay the others.
 */
struct budget {
	size_t used;
	struct slot_list waiting;
};

enum { BUDGET_PLAIN, BUDGET_DURABLE, BUDGET_TOKENIZE, BUDGET_FETCH, NR_BUDGETS };

struct conn {
	struct queue queue;
	int fd;
	uint64_t now;			/* as of the last wake-up */
	uint64_t next_tick;
	size_t alignment;		/* of data for the host; 0 before ICReq */
	uint8_t digests;		/* PDU_F_HEADER_DIGEST and PDU_F_DATA_DIGEST, if agreed */

	/* Once @rx_left more bytes are at @rx_to, @rx_next is called. */
	uint8_t *rx_to;
	size_t rx_left;
	int (*rx_next)(struct conn *conn);
	struct slot *rx_slot;
	uint64_t rx_since;		/* when this PDU began; 0 between PDUs */
	union pdu pdu;
	struct pdu_layout layout;
	__le32 rx_digest;

	struct slot_list free, sending;
	struct budget budgets[NR_BUDGETS];
	unsigned int nr_deferred;
	uint8_t ids_in_use[(UINT16_MAX + 1) / NBBY];

	pthread_mutex_t done_lock;
	struct slot_list done;
	int done_event;

	struct slot slots[MAX_QUEUE_SIZE];
};

static inline struct conn *to_conn(struct queue *queue)
{
	return container_of(queue, struct conn, queue);
}

static inline struct slot *pop(struct slot_list *list)
{
	struct slot *slot = STAILQ_FIRST(list);

	if (slot)
		STAILQ_REMOVE_HEAD(list, link);
	return slot;
}

/* receive.c.  A function that fails ends the connection. */
int conn_expect_pdu(struct conn *conn);
int conn_receive(struct conn *conn);

/* slots.c */
void slot_start(struct conn *conn, struct slot *slot, size_t capsule_len);
void slot_execute(struct conn *conn, struct slot *slot);
void slot_retire(struct conn *conn, struct slot *slot);
void slot_complete(struct request *req);
void conn_collect(struct conn *conn);

/* send.c */
int conn_send_ic(struct conn *conn);
int conn_terminate(struct conn *conn, struct pdu_error error);
void slot_ask_for_data(struct conn *conn, struct slot *slot);
void slot_respond(struct conn *conn, struct slot *slot, int err);
int conn_transmit(struct conn *conn);

#endif /* TARGET_CONN_H */
