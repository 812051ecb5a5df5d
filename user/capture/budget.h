/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * How much of the recorder's memory and time each process and each user may take. A process that is
 * refused loses that feature for itself. The first refusal is reported as a gap, and all are
 * counted.
 */
#ifndef GPUTRACE_CAPTURE_BUDGET_H
#define GPUTRACE_CAPTURE_BUDGET_H

#include "types.h"

#define BUDGET_GAP "budget"

struct process;

enum expense {
	EXPENSE_CODE,
	EXPENSE_LIBRARIES,
	EXPENSE_MAPS,
	EXPENSE_QUEUES,
	EXPENSE_SIGNALS,
	EXPENSE_CALLS,
	EXPENSE_THREADS,
	EXPENSE_BUFFERS,
	EXPENSE_STACKS,
	EXPENSE_SNAPSHOTS,
	EXPENSE_READS,
	EXPENSE_WAITS,
	EXPENSES
};

/* For a recorder that may have @memory bytes in all */
struct budgets *budgets_new(u64 memory);
void budgets_free(struct budgets *budgets);
/* What all processes together may take */
u64 budgets_memory(const struct budgets *budgets);
/* The refusals since they were last taken */
u64 budgets_refusals(const struct budgets *budgets);
u64 budgets_take_refusals(struct budgets *budgets);

struct budget *budget_open(struct budgets *budgets, u32 uid);
/* Blocks may outlive their process, and count against its user until they are freed. */
void budget_close(struct budget *budget);

/* A zeroed block, or NULL. Its price includes an entry in a table. */
void *budget_alloc(struct process *process, enum expense expense, size_t size);
void budget_free(void *block);
/* For memory that goes when @block does, which must be the process's own. */
bool budget_grow(struct process *process, void *block, u64 bytes);
void budget_shrink(void *block, u64 bytes);
u64 budget_room(const struct process *process, enum expense expense);

/* Slow work asks first, and says afterwards when it began and whether it was of any use. */
bool budget_allows(struct process *process, enum expense expense);
void budget_spend(struct process *process, enum expense expense, u64 began, bool useful);
/* Whether the process may have another warning. */
bool budget_allows_gap(struct process *process);

/* For a limit that is kept elsewhere. @resource completes "its share of". Returns false. */
bool budget_refuse(struct process *process, enum expense expense, const char *resource);

#endif
