/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Turns the records of one trace into events, in bounded memory. Work is held back until later
 * records have bounded it, so events are not in time order; those of one queue are in index order.
 */
#ifndef GPUTRACE_MODEL_MODEL_H
#define GPUTRACE_MODEL_MODEL_H

#include "model/event.h"

/* A century and more, yet safe to add and subtract */
#define TIME_MAX (1ULL << 62)

struct model;

/* Start with zeros. Models that use the same totals in turn give their events distinct numbers. */
struct model_totals {
	u64 hurried; /* times that memory ran short and unfinished work was let go */
	u64 ignored; /* definitions and ranges beyond the model's limits */
	u64 last_queue;
	u64 last_operation;
};

struct model *model_new(struct event_sink sink, struct model_totals *totals);
void model_add(struct model *model, const struct record *record);

/* Records are missing here, so no end after this point belongs to a beginning before it. */
void model_gap(struct model *model);

/* Delivers all that was held back, and frees @model. */
void model_finish(struct model *model, u64 end_time);

#endif
