// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/csv_cell.h"
#include "export/csv_owner.h"
#include "model/selection.h"
#include "util/compare.h"

#define TENURES_MAX 32768

/* Work is delivered late, perhaps when its pid is already another rank's. */
struct tenure {
	u32 pid;
	u64 since;
	u64 rank;
};

static int compare_tenures(const void *left, const void *right, void *unused)
{
	const struct tenure *a = left, *b = right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->since, b->since);
}

void csv_owners_init(struct csv_owners *owners)
{
	*owners = (struct csv_owners){
		.tenures = g_tree_new_full(compare_tenures, NULL, g_free, NULL),
	};
}

void csv_owners_clear(struct csv_owners *owners)
{
	g_free(owners->host);
	g_tree_unref(owners->tenures);
}

void csv_owners_add_session(struct csv_owners *owners, const struct record *record)
{
	g_autofree char *host = g_strndup(record->session.host, CSV_HOST_MAX);

	if (!owners->host && *host)
		owners->host = csv_escape(host);
}

static struct tenure *find_tenure(const struct csv_owners *owners, u32 pid, u64 time)
{
	GTreeNode *next = g_tree_upper_bound(owners->tenures, &(struct tenure){ pid, time, 0 });
	GTreeNode *node = next ? g_tree_node_previous(next) : g_tree_node_last(owners->tenures);
	struct tenure *tenure = node ? g_tree_node_key(node) : NULL;

	return tenure && tenure->pid == pid ? tenure : NULL;
}

void csv_owners_add_process(struct csv_owners *owners, const struct record *record)
{
	struct tenure *earlier = find_tenure(owners, record->process.pid, record->time);
	/* The first with a pid also owns what was waiting when it was found. */
	struct tenure tenure = { record->process.pid, earlier ? record->time : 0,
				 rank_of_process(&record->process) };

	if (earlier && earlier->rank == tenure.rank)
		return;
	if (g_tree_nnodes(owners->tenures) < TENURES_MAX)
		g_tree_insert(owners->tenures, g_memdup2(&tenure, sizeof(tenure)), NULL);
	else if (earlier)
		earlier->rank = NO_RANK; /* rather than the wrong one */
}

u8 *csv_put_owner(u8 *at, const struct csv_owners *owners, u32 pid, u64 time)
{
	const struct tenure *tenure = find_tenure(owners, pid, time);
	u64 rank = tenure ? tenure->rank : NO_RANK;

	at = csv_put_plain(at, owners->host);
	at = csv_put_number_if(at, rank != NO_RANK, rank);
	return csv_put_nonzero(at, pid);
}
