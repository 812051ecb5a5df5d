/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The tree that the viewer shows: nodes, their kinds, and the slots of each kind. */
#ifndef GPUTRACE_EXPORT_LEGION_PANELS_H
#define GPUTRACE_EXPORT_LEGION_PANELS_H

#include "export/legion_file.h"
#include "model/origin.h"

/* In the order in which a node shows them */
enum kind_type {
	KIND_FAULTS,
	KIND_GPU,
	KIND_CHANNEL,
	KIND_VRAM,
	KIND_SYSTEM,
	KIND_MANAGED,
	KIND_LOCKED,
	KIND_OTHER_MEMORY,
	KIND_HOST,
	KIND_DRIVER,
	KIND_GAPS,
	KIND_TYPES
};

/* What a kind's summary plots */
enum measure {
	MEASURE_BUSY,	  /* the share of its processors that have an item */
	MEASURE_BYTES,	  /* those held, out of the sum of its memories' peaks */
	MEASURE_PRESENCE, /* 1 wherever there is an item, however short */
};

struct kind_style {
	const char *name; /* in lower case, or the viewer's "expand by kind" misses it */
	const char *meaning;
	enum measure measure;
	u32 colour;
};

extern const struct kind_style kind_styles[KIND_TYPES];

struct slot {
	struct kind *kind;
	char *name;
	u32 order;	/* the slots of a kind are adjacent in it */
	u64 not_before; /* for the next work that was not seen to run */
	u64 held;	/* bytes of a memory */
	u64 peak;
	u32 rows;
	struct entry_id id;
};

struct kind {
	enum kind_type type;
	u32 number;
	u64 capacity; /* the weight at which it is fully used */
	GPtrArray *slots;
};

/* A process, or with pid 0 what belongs to none on its host */
struct node {
	const struct origin *origin; /* NULL for the one that takes what is beyond the limit */
	u32 pid;
	char *name;
	u64 rank;
	struct kind *kinds[KIND_TYPES];
};

struct panels {
	GPtrArray *nodes;
	GPtrArray *slots;
	u32 kind_count;
	struct node *overflow;

	const struct origin *origin;
	GHashTable *processes; /* of this trace */
	GHashTable *places;    /* likewise */
	struct node *host;
	const struct known_place *recent;
};

void panels_init(struct panels *panels);
void panels_clear(struct panels *panels);
void panels_next_trace(struct panels *panels, const struct origin *origin);
void panels_name_process(struct panels *panels, u32 pid, const char *name, u64 rank);
struct slot *panels_slot(struct panels *panels, const struct place *place, enum kind_type type);
struct slot *panels_slot_in_order(const struct panels *panels, u32 order);

/* Sorts the nodes and slots, and gives the slots their ids. Nothing can be added afterwards. */
void panels_arrange(struct panels *panels);

#endif
