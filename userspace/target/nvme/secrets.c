// SPDX-License-Identifier: MIT
/* No message quotes the file, since any word of a bad line may be a secret. */
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "nvme.h"
#include "secrets.h"
#include "target/base/log.h"

#define BLANKS		" \t\r\n"
#define MAX_LINE	1024
#define PREFIX		"DHHC-1:0"	/* then a digit, a colon, base64 and a colon */
#define CRC_LEN		4
#define MAX_BASE64	92

struct known_host {
	struct known_host *next;
	char nqn[MAX_NQN_LEN + 1];
	struct credentials credentials;
};

/* Whether @bytes end with the CRC-32 of the @len before. */
static bool crc_matches(const uint8_t *bytes, size_t len)
{
	uint32_t stored;

	memcpy(&stored, bytes + len, sizeof(stored));
	return le32toh(stored) == crc32(0, bytes, len);
}

static bool decode_secret(const char *base64, size_t len, struct secret *secret)
{
	uint8_t raw[MAX_BASE64 / 4 * 3];
	int size;
	bool good;

	if (len < 4 || len > MAX_BASE64)
		return false;
	size = EVP_DecodeBlock(raw, (const uint8_t *)base64, (int)len);
	size -= (base64[len - 1] == '=') + (base64[len - 2] == '=') + CRC_LEN;
	good = (size == 32 || size == 48 || size == 64) && crc_matches(raw, size);
	if (good) {
		secret->len = size;
		memcpy(secret->bytes, raw, size);
	}
	OPENSSL_cleanse(raw, sizeof(raw));
	return good;
}

static bool parse_secret(const char *text, struct secret *secret)
{
	size_t len;

	if (strncmp(text, PREFIX, strlen(PREFIX)) != 0)
		return false;
	text += strlen(PREFIX);
	if (text[0] < '0' || text[0] >= '0' + NR_HASHES || text[1] != ':')
		return false;
	secret->transform = text[0] - '0';
	text += 2;
	len = strcspn(text, ":");
	return !strcmp(text + len, ":") && decode_secret(text, len, secret);
}

static const struct known_host *find_host(const struct known_host *host, const char *nqn)
{
	while (host && strcmp(host->nqn, nqn) != 0)
		host = host->next;
	return host;
}

static const char *parse_credentials(const char *host_secret, const char *controller_secret,
				     struct credentials *credentials)
{
	if (!host_secret || !*host_secret)
		return NULL;
	if (!parse_secret(host_secret, &credentials->host) ||
	    (controller_secret && *controller_secret &&
	     !parse_secret(controller_secret, &credentials->controller)))
		return "a secret is damaged; copy all that `nvme gen-dhchap-key` prints";
	return NULL;
}

const char *secrets_add(struct known_host **hosts, const char *nqn, const char *host_secret,
			const char *controller_secret)
{
	struct known_host *host;
	const char *problem;

	if (strlen(nqn) > MAX_NQN_LEN)
		return "the host's NQN is too long";
	if (find_host(*hosts, nqn))
		return "this host is listed twice; keep one line";
	host = OPENSSL_zalloc(sizeof(*host));
	if (!host)
		return "out of memory";
	memcpy(host->nqn, nqn, strlen(nqn) + 1);
	problem = parse_credentials(host_secret, controller_secret, &host->credentials);
	if (problem) {
		secrets_discard(host);
		return problem;
	}
	host->next = *hosts;
	*hosts = host;
	return NULL;
}

static const char *check_difference(const struct credentials *credentials)
{
	const struct secret *own = &credentials->host, *ours = &credentials->controller;

	if (own->len == ours->len && !CRYPTO_memcmp(own->bytes, ours->bytes, own->len))
		return "the host and the controller need different secrets";
	return NULL;
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(char *line, struct known_host **hosts)
{
	const char *nqn = strtok_r(line, BLANKS, &line);
	const char *first = strtok_r(NULL, BLANKS, &line), *second = strtok_r(NULL, BLANKS, &line);

	if (!nqn || *nqn == '#')
		return NULL;
	if (!first || strtok_r(NULL, BLANKS, &line) || strncmp(nqn, "nqn.", 4) != 0 ||
	    strlen(nqn) > MAX_NQN_LEN)
		return "write HOST_NQN HOST_SECRET [CONTROLLER_SECRET]";
	return secrets_add(hosts, nqn, first, second) ?: check_difference(&(*hosts)->credentials);
}

static int read_hosts(FILE *file, const char *path, struct known_host **hosts)
{
	const char *problem = NULL;
	unsigned int number = 0;
	char line[MAX_LINE];

	while (!problem && fgets(line, sizeof(line), file)) {
		number++;
		problem = strchr(line, '\n') || feof(file) ? add_line(line, hosts) :
							     "the line is too long, or not text";
	}
	OPENSSL_cleanse(line, sizeof(line));
	if (problem)
		return fail("%s:%u: %s", path, number, problem);
	return ferror(file) ? fail("%s: %m", path) : 0;
}

void secrets_discard(struct known_host *hosts)
{
	while (hosts) {
		struct known_host *next = hosts->next;

		OPENSSL_clear_free(hosts, sizeof(*hosts));
		hosts = next;
	}
}

static int read_file(const char *path, struct known_host **hosts)
{
	FILE *file = fopen(path, "re");
	char buffer[BUFSIZ];
	struct stat st;
	int err;

	if (!file)
		return fail("%s: %m", path);
	/*
	 * Use our own buffer, because stdio would not wipe the secrets from one that it
	 * allocated.
	 */
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	if (!fstat(fileno(file), &st) && st.st_mode & (S_IRWXG | S_IRWXO))
		log_line("warning: other users have access to %s; `chmod 600` it", path);
	err = read_hosts(file, path, hosts);
	fclose(file);
	OPENSSL_cleanse(buffer, sizeof(buffer));
	return err;
}

void secrets_init(struct secrets *secrets)
{
	pthread_mutex_init(&secrets->lock, NULL);
	secrets->hosts = NULL;
}

/* Called with the lock held.  Returns NULL for a host that is not admitted. */
static const struct credentials *credentials_of(const struct secrets *secrets, const char *nqn)
{
	static const struct credentials anyone = { .listed_since = 1 };
	const struct known_host *host = find_host(secrets->hosts, nqn);

	if (secrets->any_host)
		return &anyone;
	return host ? &host->credentials : NULL;
}

/* Called with the lock held.  A host that gains a secret counts as newly listed. */
static uint64_t listed_since(const struct secrets *secrets, const struct known_host *host)
{
	const struct credentials *old = credentials_of(secrets, host->nqn);

	if (!old || (!old->host.len && host->credentials.host.len))
		return secrets->nr_loads;
	return old->listed_since;
}

static void replace(struct secrets *secrets, struct known_host *hosts, bool any_host,
		    bool names_are_secret)
{
	pthread_mutex_lock(&secrets->lock);
	secrets->nr_loads++;
	for (struct known_host *host = hosts; host; host = host->next)
		host->credentials.listed_since = listed_since(secrets, host);
	secrets_discard(secrets->hosts);
	secrets->hosts = hosts;
	secrets->any_host = any_host;
	secrets->names_are_secret = names_are_secret;
	pthread_mutex_unlock(&secrets->lock);
}

void secrets_replace(struct secrets *secrets, struct known_host *hosts, bool any_host)
{
	replace(secrets, hosts, any_host, false);
}

int secrets_load(struct secrets *secrets, const char *path)
{
	struct known_host *hosts = NULL;

	if (read_file(path, &hosts)) {
		secrets_discard(hosts);
		return -1;
	}
	if (!hosts)
		log_line("warning: %s lists no host, so none can connect", path);
	replace(secrets, hosts, false, true);
	return 0;
}

enum admission secrets_admission(struct secrets *secrets, const char *host_nqn, uint64_t *since)
{
	enum admission admission = ADMIT_BY_SECRET;
	const struct credentials *credentials;

	pthread_mutex_lock(&secrets->lock);
	credentials = credentials_of(secrets, host_nqn);
	if (!credentials && !secrets->names_are_secret) {
		admission = ADMIT_NEVER;
	} else if (credentials && !credentials->host.len) {
		admission = ADMIT_AT_ONCE;
		*since = credentials->listed_since;
	}
	pthread_mutex_unlock(&secrets->lock);
	return admission;
}

bool secrets_find(struct secrets *secrets, const char *host_nqn, struct credentials *found)
{
	const struct credentials *credentials;
	bool has_secret;

	pthread_mutex_lock(&secrets->lock);
	credentials = credentials_of(secrets, host_nqn);
	has_secret = credentials && credentials->host.len;
	if (has_secret)
		*found = *credentials;
	pthread_mutex_unlock(&secrets->lock);
	return has_secret;
}

bool secrets_still_admit(struct secrets *secrets, const char *host_nqn, uint64_t since)
{
	const struct credentials *credentials;
	bool admitted;

	pthread_mutex_lock(&secrets->lock);
	credentials = credentials_of(secrets, host_nqn);
	admitted = credentials && credentials->listed_since <= since;
	pthread_mutex_unlock(&secrets->lock);
	return admitted;
}

void secrets_free(struct secrets *secrets)
{
	secrets_discard(secrets->hosts);
	secrets->hosts = NULL;
}
