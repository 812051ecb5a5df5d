// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/process.h"
#include "util/clock.h"

#define MEMORY_MAX (8192 * MiB)
/* Each expense has this much whatever the process's others have taken. */
#define MEMORY_RESERVED MiB
/* What malloc() and a hash table or tree add to a block */
#define BLOCK_OVERHEAD 48

/* Time can be saved up to the first figure, and accrues as the clock's divided by the second. */
#define PROCESS_SAVINGS_NS (120 * NSEC_PER_SEC)
#define PROCESS_DIVISOR	   8
#define USER_SAVINGS_NS	   (600 * NSEC_PER_SEC)
#define USER_DIVISOR	   4
/* Real jobs need much time but waste next to none, so garbage can be cut off early. */
#define WASTE_FACTOR 32
/* In one go, since a process that starts meanwhile waits for the recorder only briefly */
#define WASTE_PER_ROUND_NS (300 * NSEC_PER_MSEC)
/* Work that seems longer was interrupted, as by SIGSTOP. */
#define WORK_MAX_NS (60 * NSEC_PER_SEC)

#define GAPS_MAX	128
#define USERS_PER_SWEEP 1024

static const char *const consequences[EXPENSES] = {
	[EXPENSE_CODE] = "some of its kernels will have no names",
	[EXPENSE_LIBRARIES] = "a runtime in its newer libraries will go unseen",
	[EXPENSE_MAPS] = "some of its queues, buffers and stacks will not be placed",
	[EXPENSE_QUEUES] = "some of its packets will go unseen",
	[EXPENSE_SIGNALS] = "some of its work will have no completion time",
	[EXPENSE_CALLS] = "some of its calls will go unseen",
	[EXPENSE_THREADS] = "its newer threads will go unseen",
	[EXPENSE_BUFFERS] = "some of its buffers will lack a place, and their frees a size",
	[EXPENSE_STACKS] = "some of its stacks will be missing",
	[EXPENSE_SNAPSHOTS] = "some of its faults and snapshots will be missing",
	[EXPENSE_READS] = "some of its memory will not be read",
	[EXPENSE_WAITS] = "some of its events will be stamped late",
};

/* What it takes to see a fault. A user's other expenses must leave these some memory and time. */
static const bool vital[EXPENSES] = {
	[EXPENSE_LIBRARIES] = true, [EXPENSE_MAPS] = true,	[EXPENSE_CALLS] = true,
	[EXPENSE_THREADS] = true,   [EXPENSE_SNAPSHOTS] = true, [EXPENSE_READS] = true,
};

struct tab {
	u64 owed_ns;
	u64 at;
};

struct user {
	u64 held;
	u32 budgets;
	struct tab vital_tab, other_tab;
};

struct budgets {
	u64 memory;
	u64 held;
	u64 refusals;
	/* By uid. One stays while it owes time, so a new process cures nothing. */
	GHashTable *users;
};

struct budget {
	struct budgets *all;
	struct user *user;
	bool closed;
	u32 reported; /* a bit for each expense */
	u32 gaps;
	u64 held;
	u64 held_for[EXPENSES];
	struct tab tabs[EXPENSES];
	u64 round; /* the decoder's time when @wasted_ns was begun */
	u64 wasted_ns[EXPENSES];
};

struct header {
	struct budget *budget;
	u64 price : 56;
	u64 expense : 8;
};

struct budgets *budgets_new(u64 memory)
{
	struct budgets *budgets = g_new0(struct budgets, 1);

	/* The rest is for the writer, the jobs and the allocator's slack. */
	budgets->memory = MIN(memory / 2, MEMORY_MAX);
	budgets->users = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return budgets;
}

void budgets_free(struct budgets *budgets)
{
	g_hash_table_unref(budgets->users);
	g_free(budgets);
}

u64 budgets_memory(const struct budgets *budgets)
{
	return budgets->memory;
}

u64 budgets_refusals(const struct budgets *budgets)
{
	return budgets->refusals;
}

u64 budgets_take_refusals(struct budgets *budgets)
{
	u64 refusals = budgets->refusals;

	budgets->refusals = 0;
	return refusals;
}

static u64 owed(struct tab *tab, u64 now, u32 divisor)
{
	if (now > tab->at) {
		tab->owed_ns -= MIN(tab->owed_ns, (now - tab->at) / divisor);
		tab->at = now;
	}
	return tab->owed_ns;
}

static int has_left(void *uid, void *entry, void *unused)
{
	struct user *user = entry;

	return !user->budgets && !owed(&user->vital_tab, now_ns(), USER_DIVISOR) &&
	       !owed(&user->other_tab, now_ns(), USER_DIVISOR);
}

struct budget *budget_open(struct budgets *budgets, u32 uid)
{
	struct user *user = g_hash_table_lookup(budgets->users, as_key(uid));
	struct budget *budget = g_new0(struct budget, 1);

	if (!user) {
		if (!(g_hash_table_size(budgets->users) % USERS_PER_SWEEP))
			g_hash_table_foreach_remove(budgets->users, has_left, NULL);
		user = g_new0(struct user, 1);
		g_hash_table_insert(budgets->users, as_key(uid), user);
	}
	user->budgets++;
	budget->all = budgets;
	budget->user = user;
	return budget;
}

static void free_if_settled(struct budget *budget)
{
	if (!budget->closed || budget->held)
		return;
	budget->user->budgets--;
	g_free(budget);
}

void budget_close(struct budget *budget)
{
	budget->closed = true;
	free_if_settled(budget);
}

bool budget_refuse(struct process *process, enum expense expense, const char *resource)
{
	struct budget *budget = process->budget;
	g_autofree char *detail = NULL;

	budget->all->refusals++;
	if (budget->reported >> expense & 1)
		return false;
	budget->reported |= 1U << expense;
	detail = g_strdup_printf("pid %u has used up its share of %s, so %s", process->identity.pid,
				 resource, consequences[expense]);
	decoder_report_gap(process->decoder, process, BUDGET_GAP, detail);
	return false;
}

static u64 left(u64 limit, u64 held)
{
	return limit - MIN(limit, held);
}

u64 budget_room(const struct process *process, enum expense expense)
{
	const struct budget *budget = process->budget;
	u64 memory = budget->all->memory;
	u64 own = MAX(left(memory / 2, budget->held),
		      left(MEMORY_RESERVED, budget->held_for[expense]));
	u64 pool = vital[expense] ? memory : memory / 8 * 7;
	u64 shared = MIN(left(pool / 4 * 3, budget->user->held), left(pool, budget->all->held));

	return MIN(own, shared);
}

static void add_to_price(struct header *header, s64 bytes)
{
	struct budget *budget = header->budget;

	header->price += bytes;
	budget->held_for[header->expense] += bytes;
	budget->held += bytes;
	budget->user->held += bytes;
	budget->all->held += bytes;
}

static bool has_room(struct process *process, enum expense expense, u64 bytes)
{
	return bytes <= budget_room(process, expense) ||
	       budget_refuse(process, expense, "the recorder's memory");
}

void *budget_alloc(struct process *process, enum expense expense, size_t size)
{
	u64 price = sizeof(struct header) + size + BLOCK_OVERHEAD;
	struct header *header;

	if (!has_room(process, expense, price))
		return NULL;
	header = g_malloc(sizeof(*header) + size);
	*header = (struct header){ .budget = process->budget, .expense = expense };
	add_to_price(header, price);
	return memset(header + 1, 0, size);
}

static struct header *header_of(void *block)
{
	return (struct header *)block - 1;
}

void budget_free(void *block)
{
	if (!block)
		return;
	budget_shrink(block, header_of(block)->price);
	free_if_settled(header_of(block)->budget);
	g_free(header_of(block));
}

bool budget_grow(struct process *process, void *block, u64 bytes)
{
	if (!has_room(process, header_of(block)->expense, bytes))
		return false;
	add_to_price(header_of(block), bytes);
	return true;
}

void budget_shrink(void *block, u64 bytes)
{
	add_to_price(header_of(block), -bytes);
}

/* Time accrues with the trace's, where that is ahead. */
static u64 clock_of(const struct process *process, u64 now)
{
	return MAX(now, process->decoder->drained);
}

static u64 *wasted_this_round(struct process *process, enum expense expense)
{
	struct budget *budget = process->budget;

	if (budget->round != process->decoder->drained)
		memset(budget->wasted_ns, 0, sizeof(budget->wasted_ns));
	budget->round = process->decoder->drained;
	return &budget->wasted_ns[expense];
}

static struct tab *users_tab(const struct budget *budget, enum expense expense)
{
	return vital[expense] ? &budget->user->vital_tab : &budget->user->other_tab;
}

bool budget_allows(struct process *process, enum expense expense)
{
	struct budget *budget = process->budget;
	u64 clock = clock_of(process, now_ns());

	return (*wasted_this_round(process, expense) < WASTE_PER_ROUND_NS &&
		owed(&budget->tabs[expense], clock, PROCESS_DIVISOR) < PROCESS_SAVINGS_NS &&
		owed(users_tab(budget, expense), clock, USER_DIVISOR) < USER_SAVINGS_NS) ||
	       budget_refuse(process, expense, "the recorder's time");
}

void budget_spend(struct process *process, enum expense expense, u64 began, bool useful)
{
	struct budget *budget = process->budget;
	u64 now = now_ns(), clock = clock_of(process, now);
	u64 price = MIN(now - began, WORK_MAX_NS) * (useful ? 1 : WASTE_FACTOR);
	struct tab *shared = users_tab(budget, expense);

	/* Large graphs need their packets fetched all day, and here that delays no other user. */
	if (useful && expense == EXPENSE_QUEUES && g_hash_table_size(budget->all->users) == 1)
		return;
	*wasted_this_round(process, expense) += useful ? 0 : now - began;
	/* One overrun must not ruin the user's other processes. */
	price = MIN(price, 2 * PROCESS_SAVINGS_NS);
	budget->tabs[expense].owed_ns =
		owed(&budget->tabs[expense], clock, PROCESS_DIVISOR) + price;
	shared->owed_ns = owed(shared, clock, USER_DIVISOR) + price;
}

bool budget_allows_gap(struct process *process)
{
	struct budget *budget = process->budget;

	if (budget->gaps == GAPS_MAX) {
		budget->all->refusals++;
		return false;
	}
	budget->gaps++;
	return true;
}
