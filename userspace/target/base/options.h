/* SPDX-License-Identifier: MIT */
#ifndef TARGET_OPTIONS_H
#define TARGET_OPTIONS_H

#include "address.h"
#include "volume.h"

#define MAX_VOCABS	32
#define MAX_ADDRESSES	16

struct address_list {
	struct address at[MAX_ADDRESSES];
	size_t nr;
};

struct options {
	const char *vocabs[MAX_VOCABS];
	size_t nr_vocabs;
	const char *vocab_dir;
	struct volume_list volumes;
	const char *beside_nvmet;	/* the subsystem of nvmet to join, or NULL; also in @nqn */
	const char *nvmet_root;
	const char *nqn;
	const char *secrets;
	struct address_list listen, advertise, metrics;
	unsigned int workers;
	unsigned int max_connections, max_peer_connections;
	unsigned int connect_timeout_ms, stall_timeout_ms;
	uint64_t max_staged;
	unsigned int stage_expiry_ms;
	const char *decoder;
	unsigned int max_streams;
	uint64_t decoder_memory;
	unsigned int decoder_timeout_ms;
	unsigned int delay_ms;
	bool print_uuid;
	bool read_only;
	bool buffered;
	bool write_through;
	bool base_only;
};

/* Exits after --help, --version or wrong usage. */
void options_parse(int argc, char **argv, struct options *options);

#endif /* TARGET_OPTIONS_H */
