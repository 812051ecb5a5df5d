// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <argp.h>
#include <errno.h>

#include "daemon/config_file.h"
#include "daemon/config_keys.h"
#include "export/version.h"
#include "util/log.h"

#define USAGE_STATUS 2

enum {
	OPTION_CONFIG = 256,
	OPTION_CHECK,
	OPTION_FIRST_KEY,
};

struct config_source {
	const char *path; /* or NULL */
	bool only_check;
	const char *values[CONFIG_KEYS];
};

static const struct argp_option own_options[] = {
	{ "config", OPTION_CONFIG, "FILE", 0, "Read this file instead of " CONFIG_PATH, 1 },
	{ "check", OPTION_CHECK, NULL, 0, "Only check the file and the options", 1 },
	{ "verbose", 'v', NULL, 0, "Say what is probed, and why a probe fails", 1 },
	{ .doc = "Settings, each of which overrides the file's key of that name:", .group = 2 },
};

static void take_setting(struct argp_state *state, size_t index, const char *text)
{
	struct config_source *source = state->input;
	struct config trial = { 0 };
	const char *wanted = config_key_set(&config_keys[index], &trial, text);

	config_clear(&trial);
	if (wanted)
		argp_error(state, "--%s: '%s' is not valid; give %s", config_keys[index].name,
			   printable(text), wanted);
	source->values[index] = text;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct config_source *source = state->input;

	switch (key) {
	case OPTION_CONFIG:
		source->path = arg;
		return 0;
	case OPTION_CHECK:
		source->only_check = true;
		return 0;
	case 'v':
		log_verbose = true;
		return 0;
	case OPTION_FIRST_KEY ... OPTION_FIRST_KEY + CONFIG_KEYS - 1:
		take_setting(state, key - OPTION_FIRST_KEY, arg);
		return 0;
	case ARGP_KEY_ARG:
		argp_error(state, "'%s' is not an option; name a file with --config",
			   printable(arg));
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void add_option(GArray *options, GPtrArray *texts, size_t index)
{
	const struct config_key *key = &config_keys[index];
	char *help =
		g_strconcat(key->help, *key->fallback ? "; default " : "", key->fallback, NULL);
	char *underscored = g_strdelimit(g_strdup(key->name), "-", '_');
	struct argp_option option = {
		.name = key->name,
		.key = OPTION_FIRST_KEY + index,
		.arg = config_key_argument(key),
		.doc = help,
	};

	g_array_append_val(options, option);
	option.name = underscored;
	option.flags = OPTION_ALIAS | OPTION_HIDDEN;
	if (!g_str_equal(underscored, key->name))
		g_array_append_val(options, option);
	g_ptr_array_add(texts, help);
	g_ptr_array_add(texts, underscored);
}

static void print_version(FILE *out, struct argp_state *state)
{
	version_print(out, "gputraced");
}

struct config_source *config_parse_options(int argc, char **argv)
{
	static struct config_source source;
	g_autoptr(GArray) options = g_array_new(true, true, sizeof(struct argp_option));
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	struct argp argp = {
		.parser = parse_option,
		.doc = "Watch every AMD GPU program on this node, and save each fault and hang.\v"
		       "Examples:\n"
		       "  gputraced --listen 0.0.0.0:9464 --hang-timeout 10m\n"
		       "  gputraced --check --config new.conf",
	};

	g_array_append_vals(options, own_options, ARRAY_SIZE(own_options));
	for (size_t i = 0; i < CONFIG_KEYS; i++)
		add_option(options, texts, i);
	argp.options = &g_array_index(options, struct argp_option, 0);
	argp_err_exit_status = USAGE_STATUS;
	argp_program_version_hook = print_version;
	source = (struct config_source){ 0 };
	argp_parse(&argp, argc, argv, 0, NULL, &source);
	return &source;
}

bool config_only_check(const struct config_source *source)
{
	return source->only_check;
}

int config_load(const struct config_source *source, struct config *config)
{
	int err;

	*config = (struct config){ 0 };
	for (size_t i = 0; i < CONFIG_KEYS; i++)
		config_key_set(&config_keys[i], config, config_keys[i].fallback);
	err = config_file_read(source->path ?: CONFIG_PATH, !source->path, config);
	if (err) {
		config_clear(config);
		return err;
	}
	for (size_t i = 0; i < CONFIG_KEYS; i++)
		if (source->values[i])
			config_key_set(&config_keys[i], config, source->values[i]);
	if (config->stacks == STACKS_ALL && config->level == LEVEL_FAULTS) {
		log_warning("stacks = all needs a probe on every launch, so the level is timeline");
		config->level = LEVEL_TIMELINE;
	}
	return 0;
}
