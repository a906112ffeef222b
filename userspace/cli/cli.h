/* SPDX-License-Identifier: MIT */
/*
 * Declarations shared by the files of the bpe command.  A function that returns int gives
 * an exit status, and has already reported any error.
 */
#ifndef BPE_CLI_H
#define BPE_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>

#include <bpe/bpe.h>

#include "macros.h"

#define EXIT_USAGE	2

struct command {
	const char *name;
	const char *summary;
	const char *help;
	int (*run)(int argc, char **argv);
};

extern const struct command encode_command, prompt_command, decode_command, corpus_command;
extern const struct command compile_command, doctor_command;
extern const struct command attach_command, detach_command, unfence_command, stats_command;

enum format {
	FORMAT_TEXT,
	FORMAT_BIN,
};

/* message.c */
extern const struct command *current_command;	/* NULL until main() has found it */

int failure(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
int errno_failure(const char *name);
_Noreturn void usage_error(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
int flush_stdout(int status);

/* options.c */
int next_option(int argc, char **argv, const char *shorts, const struct option *longs);
const char *operand(int argc, char **argv);
enum format parse_format(const char *arg);
const char *backend_name(enum bpe_backend backend);
enum bpe_backend parse_backend(const char *arg);
const char *parse_number(const char *arg, uint64_t max, uint64_t *value);
uint32_t parse_threads(const char *arg);

/* signals.c */
void catch_signals(const int *signals, void (*handler)(int sig));

/* input.c */
struct input {
	const char *name;
	int fd;
};

bool is_stdin(const char *path);
const char *input_name(const char *path);
int input_fd(const char *path);
int input_open(struct input *in, const char *path);
ssize_t input_read(int fd, void *buf, size_t len);
ssize_t input_read_all(int fd, size_t max, char **text);

/* output.c */
#define OUTPUT_BUFFER_SIZE	(256 << 10)

struct output {
	const char *name;
	int fd;
	char *final;		/* the file's name once it is complete, or NULL */
	bool failed;
	size_t len;
	char buffer[OUTPUT_BUFFER_SIZE];
};

int output_open(struct output *out, const char *path, const struct input *inputs, size_t nr_inputs,
		const char *vocab);
int output_flush(struct output *out);
int output_write(struct output *out, const void *data, size_t len);
int output_printf(struct output *out, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
int output_close(struct output *out, int status);

/* decimal.c */
int write_decimal(struct output *out, const uint32_t *ids, size_t nr);

#endif /* BPE_CLI_H */
