// SPDX-License-Identifier: MIT
/* Finds and loads the Arrow plug-in.  Once loaded, it stays. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tokenizer/base/util.h"
#include "tokenizer/columns_plugin.h"

#define PLUGIN_FILE	"bpe-arrow.so"

/* Folders to try, relative to that of the program or library that holds this code. */
static const char *const near_folders[] = {
	".",			/* a Python package */
	"bpe",			/* PREFIX/lib */
	"../lib/bpe",		/* PREFIX/bin, PREFIX/libexec and PREFIX/lib64 */
	"../../lib/bpe",	/* PREFIX/lib/ARCH and build/python/libbpe */
};

static const char *const system_folders[] = { "/usr/local/lib/bpe", "/usr/lib/bpe" };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct tok_plugin *plugin;

/* Sets @folder to the one that holds this code, with links resolved. */
static bool own_folder(char folder[PATH_MAX])
{
	struct link_map *map;
	Dl_info info;

	/* Another user could have linked a setuid program into a folder of theirs. */
	if (getauxval(AT_SECURE) || !dladdr1(near_folders, &info, (void **)&map, RTLD_DL_LINKMAP) ||
	    !realpath(map->l_name[0] ? map->l_name : "/proc/self/exe", folder))
		return false;
	*strrchr(folder, '/') = '\0';
	return true;
}

/* Only the first failure is described, since that plug-in is the one that was meant. */
static bool try_file(const char *path, struct tok_error *err)
{
	void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);

	plugin = handle ? dlsym(handle, TOK_PLUGIN_SYMBOL) : NULL;
	if (!plugin && !err->msg[0])
		tok_error_set(err, "cannot load the Arrow plug-in (%s); install the package bpe-arrow %s",
			      dlerror(), BPE_VERSION);
	return plugin;
}

/*
 * A program in /tmp/x must not run what a stranger has put in /tmp/lib/bpe, so the plug-in
 * must belong to root, to this user, or to the owner of @folder.
 */
static bool try_folder(const char *folder, const char *below, struct tok_error *err)
{
	struct stat file, home;
	char path[PATH_MAX], real[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/%s/" PLUGIN_FILE, folder, below) >= PATH_MAX ||
	    !realpath(path, real) || stat(real, &file) || stat(folder, &home))
		return false;
	return (!file.st_uid || file.st_uid == geteuid() || file.st_uid == home.st_uid) &&
	       try_file(real, err);
}

static int open_plugin(struct tok_error *err)
{
	const char *given = secure_getenv("BPE_ARROW_PLUGIN");
	char folder[PATH_MAX];

	err->msg[0] = '\0';
	if (given && *given)
		return try_file(given, err) ? 0 : -ENOPKG;
	if (own_folder(folder))
		for (size_t i = 0; i < ARRAY_SIZE(near_folders); i++)
			if (try_folder(folder, near_folders[i], err))
				return 0;
	for (size_t i = 0; i < ARRAY_SIZE(system_folders); i++)
		if (try_folder(system_folders[i], ".", err))
			return 0;
	if (!err->msg[0])
		tok_error_set(err, "Parquet, Arrow and CSV files need the Arrow plug-in; install the package bpe-arrow, or build it with `make arrow`");
	return -ENOPKG;
}

static int load(struct tok_error *err)
{
	int ret;

	pthread_mutex_lock(&lock);
	ret = plugin ? 0 : open_plugin(err);
	pthread_mutex_unlock(&lock);
	return ret;
}

int tok_columns_preload(struct tok_error *err)
{
	/* Arrow's own allocators would start a thread, and reserve a gigabyte of addresses. */
	if (setenv("JE_ARROW_MALLOC_CONF", "background_thread:false", 1) ||
	    setenv("ARROW_DEFAULT_MEMORY_POOL", "system", 1))
		return tok_fail(err, -ENOMEM, "out of memory");
	return load(err);
}

int tok_table_open(const struct tok_table_file *file, struct tok_table **table,
		   struct tok_error *err)
{
	return load(err) ?: plugin->open(file, table, err);
}
