// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "vocabs.h"
#include "target/base/log.h"

#define SWEEP_INTERVAL_MS	250
#define LOADER_NICE		10

const char *format_fingerprint(const struct vocab *vocab, char text[FINGERPRINT_TEXT_SIZE])
{
	for (size_t i = 0; i < TOK_FINGERPRINT_SIZE; i++)
		snprintf(text + 2 * i, 3, "%02x", vocab->info.fingerprint[i]);
	return text;
}

/* Adds the vocabulary at @path to @list, unless one with its fingerprint is there. */
static int load(struct vocabs *vocabs, const char *path, struct vocab_list *list)
{
	size_t len = strlen(path), shown = MIN(len, VOCAB_NAME_SIZE - 1);
	struct tok_error error = { "" };
	struct tok_vocab *tok;
	struct vocab *vocab;

	if (tok_vocab_load_unmapped(path, &tok, &error))
		return strstr(error.msg, path) ? fail("%s", error.msg) :
						 fail("%s: %s", path, error.msg);
	vocab = vocab_set_add(&vocabs->set, tok);
	if (!vocab)
		return fail("%s: out of memory", path);
	if (vocab_list_has(list, vocab)) {
		vocab_put(vocab);
		return 0;
	}
	if (list->nr == MAX_VOCABS) {
		vocab_put(vocab);
		return fail("%s: a target serves at most %d vocabularies", path, MAX_VOCABS);
	}
	list->at[list->nr].vocab = vocab;
	memcpy(list->at[list->nr++].name, path + len - shown, shown + 1);
	return 0;
}

/* A pipe would hold the loader for ever. */
static int load_entry(struct vocabs *vocabs, const char *name, struct vocab_list *list)
{
	const char *folder = vocabs->options->vocab_dir;
	const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
	char path[PATH_MAX];
	struct stat st;

	if (snprintf(path, sizeof(path), "%s%s%s", folder, slash, name) >= (int)sizeof(path))
		return fail("%s: the path of %s is too long", folder, name);
	if (stat(path, &st))
		return fail("%s: %m", path);
	if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
		return fail("%s is neither a file nor a folder", path);
	return load(vocabs, path, list);
}

static int is_listed(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0;
}

static int load_folder(struct vocabs *vocabs, struct vocab_list *list)
{
	const char *folder = vocabs->options->vocab_dir;
	struct dirent **entries;
	int nr = scandir(folder, &entries, is_listed, alphasort), err = 0;

	if (nr < 0)
		return fail("--vocab-dir %s: %m", folder);
	for (int i = 0; i < nr; i++) {
		if (!err && !vocabs->stopping)
			err = load_entry(vocabs, entries[i]->d_name, list);
		free(entries[i]);
	}
	free(entries);
	if (err)
		log_line("each entry of --vocab-dir must be a vocabulary file or a model's folder");
	return err;
}

static void log_missing(const char *verb, const struct vocab_list *list,
			const struct vocab_list *other)
{
	char text[FINGERPRINT_TEXT_SIZE];

	for (const struct vocab_offer *offer = list->at; offer < list->at + list->nr; offer++)
		if (!vocab_list_has(other, offer->vocab))
			log_line("%s the vocabulary %s, %s", verb,
				 format_fingerprint(offer->vocab, text), offer->name);
}

/* The whole folder takes effect at once, or none of it does. */
static void reload(struct vocabs *vocabs)
{
	struct vocab_list list;

	vocab_set_list(&vocabs->set, &list);
	while (list.nr > vocabs->nr_fixed)
		vocab_put(list.at[--list.nr].vocab);

	vocabs->reload_failed = load_folder(vocabs, &list);
	if (vocabs->reload_failed) {
		log_line("kept the old vocabularies");
	} else if (!vocabs->stopping) {
		const struct vocab_list new = list;

		vocab_set_offer(&vocabs->set, &list);
		log_missing("added", &new, &list);
		log_missing("removed", &list, &new);
		log_line("read the vocabularies again; serving %zu", new.nr);
	}
	vocab_list_put(&list);
}

static void *loader_thread(void *arg)
{
	struct vocabs *vocabs = arg;
	struct pollfd wake = { .fd = vocabs->wake_fd, .events = POLLIN };
	eventfd_t count;

	pthread_setname_np(pthread_self(), "vocabularies");
	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + LOADER_NICE);
	while (!vocabs->stopping) {
		if (poll(&wake, 1, vocab_set_sweep(&vocabs->set) ? SWEEP_INTERVAL_MS : -1) <= 0)
			continue;
		eventfd_read(wake.fd, &count);
		if (!vocabs->stopping)
			reload(vocabs);
	}
	return NULL;
}

static int start_loader(struct vocabs *vocabs)
{
	vocabs->wake_fd = eventfd(0, EFD_CLOEXEC);
	if (vocabs->wake_fd < 0)
		return fail("cannot start the loader of vocabularies: %m");
	errno = pthread_create(&vocabs->thread, NULL, loader_thread, vocabs);
	if (errno) {
		log_line("cannot start the loader of vocabularies: %m");
		close(vocabs->wake_fd);
		return -1;
	}
	vocabs->has_thread = true;
	return 0;
}

int vocabs_start(struct vocabs *vocabs, const struct options *options)
{
	struct vocab_list list = { .nr = 0 };
	int err = 0;

	vocabs->options = options;
	vocab_set_init(&vocabs->set);
	for (size_t i = 0; !err && i < options->nr_vocabs; i++)
		err = load(vocabs, options->vocabs[i], &list);
	vocabs->nr_fixed = list.nr;
	if (!err && options->vocab_dir)
		err = load_folder(vocabs, &list);
	vocab_set_offer(&vocabs->set, &list);
	return err || !options->vocab_dir ? err : start_loader(vocabs);
}

void vocabs_reload(struct vocabs *vocabs)
{
	if (vocabs->has_thread)
		eventfd_write(vocabs->wake_fd, 1);
}

void vocabs_stop(struct vocabs *vocabs)
{
	if (vocabs->has_thread) {
		vocabs->stopping = true;
		eventfd_write(vocabs->wake_fd, 1);
		pthread_join(vocabs->thread, NULL);
		close(vocabs->wake_fd);
	}
	if (vocabs->options)
		vocab_set_destroy(&vocabs->set);
}
