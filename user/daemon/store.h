/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The incidents that are kept, within their caps. Any thread may call these. */
#ifndef GPUTRACE_DAEMON_STORE_H
#define GPUTRACE_DAEMON_STORE_H

#include "daemon/dossier.h"

struct store_limits {
	u64 bytes;
	u64 age_ns;
	u64 per_job; /* of each kind */
};

/* Takes on those that @directory holds. It stays the caller's. */
struct store *store_new(int directory, const struct store_limits *limits);
void store_free(struct store *store);
void store_set_limits(struct store *store, const struct store_limits *limits);

/* Returns its dossier, which has no id if it is part of a flood. The store keeps one that has. */
struct dossier *store_admit(struct store *store, struct incident *incident, u32 reader);
/* Saves one that was admitted, with its drafts. It is then listed, and the store's alone. */
void store_publish(struct store *store, struct dossier *dossier);
void store_withdraw(struct store *store, const char *id);
/* Removes old ones, and tries again with those that the disk had no room for. */
void store_tend(struct store *store);

/* These show @reader only its own. A list has the latest @count, of that job unless it is NULL. */
json_object *store_list(struct store *store, u32 reader, const char *job, u32 count);
int store_open(struct store *store, u32 reader, const char *id, enum paper paper);

#endif
