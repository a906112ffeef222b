// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "target/base/log.h"
#include "target/base/options.h"
#include "target/nvme/nvme.h"
#include "target/stream/decoder.h"

#define DEFAULT_LISTEN	"127.0.0.1:4420"
#define SIDECAR_LISTEN	"127.0.0.1:4421"
#define NVMET_ROOT	"/sys/kernel/config/nvmet"
#define DEFAULT_NQN	"nqn.2026-12.io.bpe:target"
#define MAX_WORKERS	1024
#define MAX_STREAMS	256
#define MAX_SIZE	(MiB * MiB)
#define EXIT_USAGE	2

#define usage_error(...)	(log_line(__VA_ARGS__), exit_usage())

static const char help[] =
"Usage: bpe-target --vocab FILE --backing FILE_OR_BLOCKDEV [OPTION]...\n"
"   or: bpe-target --vocab FILE --beside-nvmet NQN [OPTION]...\n"
"Serve a file or block device over NVMe/TCP, and tokenize text in place; or add\n"
"a path that only tokenizes to a subsystem of the kernel's target, nvmet.\n"
"\n"
"  --vocab FILE           a vocabulary file, a cached org/model, or a model's\n"
"                         folder; repeat for more, the default first\n"
"  --vocab-dir DIR        also serve each vocabulary in DIR; SIGHUP rereads it\n"
"  --beside-nvmet NQN     join this subsystem of nvmet, and take the namespaces,\n"
"                         hosts and secrets from its settings\n"
"  --backing PATH         a file or block device to serve; repeat for more, each\n"
"                         followed by its own --nsid, --lba and --uuid\n"
"  --listen ADDR:PORT     where to listen (" DEFAULT_LISTEN ", or port 4421 beside\n"
"                         nvmet); may be repeated.  Port 0 picks a free one.\n"
"                         Also [IPV6]:PORT, unix:PATH\n"
"  --advertise ADDR:PORT  the address that discovery reports (the one that the\n"
"                         host connected to); may be repeated\n"
"  --metrics ADDR:PORT    serve Prometheus metrics over HTTP at /metrics (off)\n"
"  --nqn NQN              the subsystem's name (" DEFAULT_NQN ")\n"
"  --secrets FILE         admit only the hosts in FILE, by DH-HMAC-CHAP.  A line\n"
"                         is HOST_NQN HOST_SECRET [CONTROLLER_SECRET]\n"
"  --nsid N               the namespace's number (1, or the last one plus 1)\n"
"  --lba 512|4096         the logical block size (512)\n"
"  --uuid UUID            the namespace's UUID, so that a restored or moved\n"
"                         backing is the same disk (derived from the backing)\n"
"  --print-uuid           show the UUID of each --backing, and exit\n"
"  --read-only            refuse every write\n"
"  --buffered             use this machine's page cache, and not direct I/O\n"
"  --write-through        make each write durable before it completes\n"
"  --workers N            long commands that run at once (one for each CPU);\n"
"                         as many short ones run beside them\n"
"  --max-staged SIZE      memory for one host's staged results (256M); all hosts\n"
"                         share four times that.  SIZE may end in K, M or G\n"
"  --stage-expiry-ms N    forget a staged result or an idle stream after N ms\n"
"                         (120000)\n"
"  --max-streams N        gzip, zstd and Parquet files to decode at once (16);\n"
"                         0 leaves decoding to the hosts\n"
"  --decoder-memory SIZE  memory for decoding one such file (1G)\n"
"  --decoder-timeout S    seconds for a decoder to give more text (20)\n"
"  --decoder PATH         the decoder program (../libexec/bpe-decoder from here)\n"
"  --max-connections N    connections at once; a host takes up to 17 (512)\n"
"  --max-peer-connections N\n"
"                         the limit for one address (a quarter, but at least 128)\n"
"  --connect-timeout S    seconds to connect and authenticate (10)\n"
"  --stall-timeout S      seconds for a host to finish a transfer (60)\n"
"  -h, --help             show this text\n"
"  -V, --version          show the version\n"
"\n"
"For testing:\n"
"  --nvmet-root DIR       where nvmet's settings are (" NVMET_ROOT ")\n"
"  --delay-ms N           hold each Tokenize command for N ms before it runs\n"
"  --base-only            act as an older device, which has only the base form\n"
"                         and reports success when it fails\n"
"\n"
"Example:\n"
"  truncate -s 10G disk.img\n"
"  bpe-target --vocab tokenizer.json --backing disk.img &\n"
"  nvme connect-all -t tcp -a 127.0.0.1 -s 4420\n"
"\n"
"Without --secrets, whoever can connect can read and write every block.\n"
"See bpe-target(8).\n";

static const struct option long_options[] = {
	{ "vocab",		required_argument,	NULL, 'v' },
	{ "vocab-dir",		required_argument,	NULL, 'F' },
	{ "beside-nvmet",	required_argument,	NULL, 'N' },
	{ "nvmet-root",		required_argument,	NULL, 'R' },
	{ "metrics",		required_argument,	NULL, 'P' },
	{ "backing",		required_argument,	NULL, 'b' },
	{ "listen",		required_argument,	NULL, 'l' },
	{ "advertise",		required_argument,	NULL, 'a' },
	{ "nqn",		required_argument,	NULL, 'q' },
	{ "secrets",		required_argument,	NULL, 'k' },
	{ "nsid",		required_argument,	NULL, 'n' },
	{ "lba",		required_argument,	NULL, 's' },
	{ "uuid",		required_argument,	NULL, 'u' },
	{ "print-uuid",		no_argument,		NULL, 'U' },
	{ "read-only",		no_argument,		NULL, 'r' },
	{ "buffered",		no_argument,		NULL, 'B' },
	{ "write-through",	no_argument,		NULL, 'W' },
	{ "workers",		required_argument,	NULL, 'w' },
	{ "max-staged",		required_argument,	NULL, 'm' },
	{ "stage-expiry-ms",	required_argument,	NULL, 'e' },
	{ "max-streams",	required_argument,	NULL, 'S' },
	{ "decoder-memory",	required_argument,	NULL, 'M' },
	{ "decoder-timeout",	required_argument,	NULL, 'O' },
	{ "decoder",		required_argument,	NULL, 'D' },
	{ "max-connections",	required_argument,	NULL, 'c' },
	{ "max-peer-connections", required_argument,	NULL, 'p' },
	{ "connect-timeout",	required_argument,	NULL, 't' },
	{ "stall-timeout",	required_argument,	NULL, 'T' },
	{ "delay-ms",		required_argument,	NULL, 'd' },
	{ "base-only",		no_argument,		NULL, 'o' },
	{ "help",		no_argument,		NULL, 'h' },
	{ "version",		no_argument,		NULL, 'V' },
	{ 0 }
};

static _Noreturn void exit_usage(void)
{
	fputs("Try `bpe-target --help`.\n", stderr);
	exit(EXIT_USAGE);
}

static uint32_t parse_number(const char *option, const char *text, uint32_t min, uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || value < min || value > max)
		usage_error("%s takes a number from %u to %u, not '%s'", option, min, max, text);
	return value;
}

static uint64_t parse_size(const char *option, const char *text)
{
	static const char units[] = "KMG";
	char *end;
	unsigned long long value = strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	unsigned int shift = unit ? 10 * (unit - units + 1) : 0;

	if (!isdigit((unsigned char)*text) || end[!!unit] || !value || value > MAX_SIZE >> shift)
		usage_error("%s takes a size from 1 to 1024G, such as 65536 or 256M, not '%s'",
			    option, text);
	return value << shift;
}

static unsigned int parse_timeout(const char *option, const char *seconds)
{
	return 1000 * parse_number(option, seconds, 1, 3600);
}

static const char *parse_secrets_path(const char *text)
{
	if (strstr(text, "DHHC-1:"))
		usage_error("--secrets takes a file, since anyone can read a command line");
	return text;
}

static unsigned int parse_block_shift(const char *text)
{
	if (!strcmp(text, "512"))
		return 9;
	if (strcmp(text, "4096") != 0)
		usage_error("--lba takes 512 or 4096, not '%s'", text);
	return 12;
}

static const char *parse_nqn(const char *text)
{
	if (strncmp(text, "nqn.", 4) != 0 || strlen(text) > MAX_NQN_LEN ||
	    !strcmp(text, DISCOVERY_NQN))
		usage_error("--nqn takes a name like " DEFAULT_NQN ", of up to %d bytes",
			    MAX_NQN_LEN);
	return text;
}

/* nvmet takes any name of a folder, whether or not it begins with "nqn.". */
static const char *parse_subsystem(const char *text)
{
	if (!*text || *text == '-' || strchr(text, '/') || strlen(text) > MAX_NQN_LEN ||
	    !strcmp(text, DISCOVERY_NQN))
		usage_error("--beside-nvmet takes a name from " NVMET_ROOT "/subsystems, not '%s'",
			    text);
	return text;
}

static const struct address *add_address(const char *option, const char *text,
					 struct address_list *list)
{
	if (list->nr == MAX_ADDRESSES)
		usage_error("%s may be given up to %d times", option, MAX_ADDRESSES);
	if (!address_parse(text, &list->at[list->nr]))
		usage_error("%s takes a numeric ADDR:PORT or a short unix:PATH, not '%s'", option,
			    text);
	return &list->at[list->nr++];
}

static void add_advertised(const char *text, struct address_list *list)
{
	const struct address *address = add_address("--advertise", text, list);

	if (address->any.sa_family == AF_UNIX || !address_port(address))
		usage_error("--advertise takes an ADDR:PORT that hosts can reach, not '%s'", text);
}

static void take_limit(int option, const char *arg, struct options *options)
{
	switch (option) {
	case 'w':
		options->workers = parse_number("--workers", arg, 1, MAX_WORKERS);
		break;
	case 'm':
		options->max_staged = parse_size("--max-staged", arg);
		break;
	case 'e':
		options->stage_expiry_ms = parse_number("--stage-expiry-ms", arg, 0, 3600000);
		break;
	case 'S':
		options->max_streams = parse_number("--max-streams", arg, 0, MAX_STREAMS);
		break;
	case 'M':
		options->decoder_memory = parse_size("--decoder-memory", arg);
		break;
	case 'O':
		options->decoder_timeout_ms = parse_timeout("--decoder-timeout", arg);
		break;
	case 'c':
		options->max_connections = parse_number("--max-connections", arg, 2, 32768);
		break;
	case 'p':
		options->max_peer_connections = parse_number("--max-peer-connections", arg, 2, 32768);
		break;
	case 't':
		options->connect_timeout_ms = parse_timeout("--connect-timeout", arg);
		break;
	case 'T':
		options->stall_timeout_ms = parse_timeout("--stall-timeout", arg);
		break;
	case 'd':
		options->delay_ms = parse_number("--delay-ms", arg, 0, 3600000);
		break;
	default:
		exit_usage();
	}
}

static void take_option(int option, const char *arg, struct options *options)
{
	switch (option) {
	case 'v':
		if (options->nr_vocabs == MAX_VOCABS)
			usage_error("--vocab may be given up to %d times", MAX_VOCABS);
		options->vocabs[options->nr_vocabs++] = arg;
		break;
	case 'F':
		if (options->vocab_dir)
			usage_error("--vocab-dir may be given once");
		options->vocab_dir = arg;
		break;
	case 'N':
		if (options->beside_nvmet)
			usage_error("--beside-nvmet takes one subsystem; start another target for more");
		options->beside_nvmet = parse_subsystem(arg);
		break;
	case 'R':
		options->nvmet_root = arg;
		break;
	case 'P':
		add_address("--metrics", arg, &options->metrics);
		break;
	case 'b':
		if (volume_list_add(&options->volumes, arg))
			exit_usage();
		break;
	case 'l':
		add_address("--listen", arg, &options->listen);
		break;
	case 'a':
		add_advertised(arg, &options->advertise);
		break;
	case 'q':
		options->nqn = parse_nqn(arg);
		break;
	case 'k':
		options->secrets = parse_secrets_path(arg);
		break;
	case 'n':
		volume_list_current(&options->volumes)->nsid =
			parse_number("--nsid", arg, 1, NVME_NSID_ALL - 1);
		break;
	case 's':
		volume_list_current(&options->volumes)->block_shift = parse_block_shift(arg);
		break;
	case 'u':
		if (volume_list_set_uuid(&options->volumes, arg))
			exit_usage();
		break;
	case 'U':
		options->print_uuid = true;
		break;
	case 'r':
		options->read_only = true;
		break;
	case 'B':
		options->buffered = true;
		break;
	case 'W':
		options->write_through = true;
		break;
	case 'D':
		options->decoder = arg;
		break;
	case 'o':
		options->base_only = true;
		break;
	case 'h':
		fputs(help, stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		puts("bpe-target " BPE_VERSION);
		exit(EXIT_SUCCESS);
	default:
		take_limit(option, arg, options);
	}
}

static unsigned int usable_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : CPU_COUNT(&cpus);
}

/* Whether nvmet's settings decide what @option would, or the option needs ordinary I/O. */
static bool is_for_stand_alone(int option)
{
	return strchr("bqknsuUBo", option);
}

static void check_mode(struct options *options, const char *stand_alone_option)
{
	if (options->print_uuid && !options->volumes.nr)
		usage_error("--print-uuid needs --backing");
	if (!options->print_uuid &&
	    (!options->nr_vocabs || (!options->volumes.nr && !options->beside_nvmet)))
		usage_error("both --vocab and --backing are required, or --vocab and --beside-nvmet");
	if (options->beside_nvmet && stand_alone_option)
		usage_error("--%s does not go with --beside-nvmet, which follows nvmet's settings",
			    stand_alone_option);
	if (options->nvmet_root && !options->beside_nvmet)
		usage_error("--nvmet-root needs --beside-nvmet");
	if (options->beside_nvmet) {
		options->nqn = options->beside_nvmet;
		options->nvmet_root = options->nvmet_root ?: NVMET_ROOT;
	}
}

void options_parse(int argc, char **argv, struct options *options)
{
	const char *stand_alone_option = NULL;
	int option, index;

	*options = (struct options){
		.nqn = DEFAULT_NQN,
		.workers = usable_cpus(),
		.max_staged = 256 * MiB,
		.stage_expiry_ms = 120000,
		.decoder = decoder_locate(),
		.max_streams = 16,
		.decoder_memory = 1024 * MiB,
		.decoder_timeout_ms = 20000,
		.max_connections = 512,
		.connect_timeout_ms = 10000,
		.stall_timeout_ms = 60000,
	};
	while ((option = getopt_long(argc, argv, "hV", long_options, &index)) != -1) {
		take_option(option, optarg, options);
		if (is_for_stand_alone(option))
			stand_alone_option = long_options[index].name;
	}

	if (optind < argc)
		usage_error("unexpected argument '%s'", argv[optind]);
	check_mode(options, stand_alone_option);
	if (volume_list_finish(&options->volumes, options->read_only, options->buffered))
		exit_usage();
	if (options->base_only && (options->nr_vocabs > 1 || options->vocab_dir))
		usage_error("--base-only serves one vocabulary");
	if (!options->max_peer_connections)
		options->max_peer_connections = MAX(options->max_connections / 4, 128);
	if (!options->listen.nr)
		add_address("--listen", options->beside_nvmet ? SIDECAR_LISTEN : DEFAULT_LISTEN,
			    &options->listen);
}
