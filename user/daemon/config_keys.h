/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The one table of settings, from which the options and the keys of the file both come. */
#ifndef GPUTRACE_DAEMON_CONFIG_KEYS_H
#define GPUTRACE_DAEMON_CONFIG_KEYS_H

#include "daemon/config.h"

#define CONFIG_KEYS 16

struct config_type;

struct config_key {
	const char *name;
	const struct config_type *type;
	size_t offset, size;
	const char *fallback;
	const char *help;
	bool restarts;
};

extern const struct config_key config_keys[CONFIG_KEYS];

/* In any letter case, and with underscores for dashes. NULL if there is none. */
const struct config_key *config_key_find(const char *name);
/* What help calls its value, such as "SIZE" */
const char *config_key_argument(const struct config_key *key);
bool config_key_is_path(const struct config_key *key);

/* Returns NULL, or what @key takes instead of @text, in words. */
const char *config_key_set(const struct config_key *key, struct config *config, const char *text);

#endif
