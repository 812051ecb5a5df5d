/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Follows the records of one trace, as it is written or read, and diagnoses what went wrong. */
#ifndef GPUTRACE_DIAGNOSE_CASEBOOK_H
#define GPUTRACE_DIAGNOSE_CASEBOOK_H

#include "diagnose/incident.h"
#include "trace/record.h"

enum fate {
	FATE_UNKNOWN, /* it outlived the trace */
	FATE_EXITED,
	FATE_KILLED,
	FATE_CRASHED,
};

/* A process of a job, whether or not anything went wrong in it */
struct member {
	char *job;
	char *step;
	char *host;
	s64 pid;
	s64 rank;
	s64 ranks;
	enum fate fate;
};

struct casebook;

struct casebook *casebook_new(void);
void casebook_free(struct casebook *casebook);
void casebook_add(struct casebook *casebook, const struct record *record);

/* Cases count from 0. One that becomes something graver gets a new number. */
u32 casebook_count(const struct casebook *casebook);
/* How many more there was no room for */
u64 casebook_overflow(const struct casebook *casebook);
/* Whether no case stands, and none was turned away. */
bool casebook_is_clear(const struct casebook *casebook);
/* False for a stall that has ended. */
bool casebook_stands(const struct casebook *casebook, u32 number);
/* The id of its process, or 0 */
u32 casebook_process(const struct casebook *casebook, u32 number);
/* With the stacks that have come by now. NULL unless it stands. */
struct incident *casebook_diagnose(const struct casebook *casebook, u32 number);

/* For a casebook that is kept for months: forgets a case, and what has been over since @before. */
void casebook_close(struct casebook *casebook, u32 number);
void casebook_expire(struct casebook *casebook, u64 before);

/* Adds a struct member for each process that has a rank. */
void casebook_list_members(const struct casebook *casebook, GPtrArray *members);
void member_free(void *member);

#endif
