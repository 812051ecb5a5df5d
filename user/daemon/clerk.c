// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "daemon/clerk.h"
#include "util/clock.h"
#include "util/log.h"

/* The driver and the runtime tell of one fault, and the process's end belongs in its trace. */
#define SETTLE_NS     (2 * NSEC_PER_SEC)
#define STACKS_MAX_NS (60 * NSEC_PER_SEC)
/* A case stays open while echoes of it may come, or they would make new ones. */
#define FAULT_ECHO_NS (10 * NSEC_PER_SEC)
#define RESET_ECHO_NS (120 * NSEC_PER_SEC)
/* Each holds a version of the flight recorder. Later ones get no trace. */
#define FILINGS_MAX 64

struct open_case {
	u32 number;
	u64 opened;
	bool settled;
	enum incident_kind kind;
	u32 process;
	char *id; /* if it was saved */
};

struct clerk {
	struct daemon *daemon;
	GArray *cases;
	u32 numbered;
	u64 overflow;
	GThreadPool *filer;
	u64 begun; /* filings */
	atomic_ullong done;
};

/* Without a dossier, it only has the store tended. */
struct filing {
	struct clerk *clerk;
	struct dossier *dossier;
	struct incident *incident;
	struct sieve_request request;
	int flight;
};

/* The metrics come last, so that whoever is alerted finds the files. */
static void count(struct daemon *daemon, struct incident *incident)
{
	const struct tenant tenant = { .uid = incident->uid,
				       .user = incident->user,
				       .job = incident->job,
				       .pod = incident->pod,
				       .namespace = incident->namespace,
				       .container = incident->container };

	metrics_count_incident(daemon->metrics, incident, incident->user ? &tenant : NULL);
	incident_free(incident);
}

static void file_incident(struct daemon *daemon, struct filing *filing)
{
	int err = filing->flight < 0 ? filing->flight :
				       dossier_draft(filing->dossier->id, daemon->state.incidents,
						     filing->flight, &filing->request);

	if (err)
		log_warning("incident %s lacks its trace or its timeline: %s", filing->dossier->id,
			    g_strerror(-err));
	if (filing->flight >= 0)
		close(filing->flight);
	store_publish(daemon->store, filing->dossier);
	count(daemon, filing->incident);
	g_clear_pointer(&filing->request.processes, g_hash_table_unref);
}

static void do_filing(void *entry, void *context)
{
	g_autofree struct filing *filing = entry;
	struct clerk *clerk = context;

	if (filing->dossier)
		file_incident(clerk->daemon, filing);
	else
		store_tend(clerk->daemon->store);
	clerk->done++;
}

static void clear_case(void *entry)
{
	g_free(((struct open_case *)entry)->id);
}

struct clerk *clerk_new(struct daemon *daemon)
{
	struct clerk *clerk = g_new0(struct clerk, 1);

	clerk->daemon = daemon;
	clerk->cases = g_array_new(false, false, sizeof(struct open_case));
	g_array_set_clear_func(clerk->cases, clear_case);
	clerk->filer = g_thread_pool_new(do_filing, clerk, 1, true, NULL);
	return clerk;
}

void clerk_free(struct clerk *clerk)
{
	g_thread_pool_free(clerk->filer, false, true);
	g_array_unref(clerk->cases);
	g_free(clerk);
}

void clerk_tidy(struct clerk *clerk)
{
	if (clerk->begun > clerk->done)
		return;
	clerk->begun++;
	g_thread_pool_push(clerk->filer, g_new0(struct filing, 1), NULL);
}

static void take_flight(void *context, int fd)
{
	struct filing *filing = context;

	filing->flight = fd;
	g_thread_pool_push(filing->clerk->filer, filing, NULL);
}

static void begin_filing(struct clerk *clerk, struct dossier *dossier, struct incident *incident)
{
	struct filing *filing = g_new(struct filing, 1);
	u64 began = incident->time_ns - MAX(incident->stalled_ns, 0);

	*filing = (struct filing){ .clerk = clerk, .dossier = dossier, .incident = incident };
	filing->request.from = began - MIN(began, clerk->daemon->config.incident_history);
	filing->request.until = now_ns();
	/* One that is nobody's gets the whole node, and only root can read it. */
	if (incident->process_id) {
		filing->request.processes = g_hash_table_new(NULL, NULL);
		g_hash_table_add(filing->request.processes, GUINT_TO_POINTER(incident->process_id));
	}
	if (clerk->begun++ - clerk->done < FILINGS_MAX)
		trace_writer_lend(clerk->daemon->writer, take_flight, filing);
	else
		take_flight(filing, -EBUSY);
}

/* Returns who may read it. */
static u32 name_owner(struct daemon *daemon, struct incident *incident)
{
	struct census_entry *entry = census_find(daemon->census, incident->process_id);

	if (!entry)
		return 0;
	tenant_find_pod(&entry->tenant, daemon->config.container_logs);
	g_free(incident->job);
	incident->job = g_strdup(entry->tenant.job);
	incident->user = g_strdup(entry->tenant.user);
	incident->pod = g_strdup(entry->tenant.pod);
	incident->namespace = g_strdup(entry->tenant.namespace);
	incident->container = g_strdup(entry->tenant.container);
	return entry->tenant.reader;
}

/* Returns whether it is an incident at all. */
static bool settle(struct clerk *clerk, struct open_case *open)
{
	struct daemon *daemon = clerk->daemon;
	struct incident *incident = casebook_diagnose(daemon->casebook, open->number);
	struct dossier *dossier;

	/* Jobs are killed in the middle of long kernels every day. */
	if (incident->stalled_ns != NOT_KNOWN &&
	    incident->stalled_ns < (s64)stall_threshold_ns(&daemon->config)) {
		incident_free(incident);
		return false;
	}
	open->settled = true;
	/* A timeout of the driver's may yet become a reset. */
	open->kind = incident->kind == INCIDENT_HANG && incident->stalled_ns == NOT_KNOWN ?
			     INCIDENT_RESET :
			     incident->kind;
	/* The wall clock may have been set since the trace began. */
	incident->realtime_ns = clock_ns(CLOCK_REALTIME) - (now_ns() - incident->time_ns);
	dossier = store_admit(daemon->store, incident, name_owner(daemon, incident));
	open->id = g_strdup(dossier->id);
	if (dossier->id) {
		begin_filing(clerk, dossier, incident);
		return true;
	}
	dossier_log(dossier);
	dossier_free(dossier);
	count(daemon, incident);
	return true;
}

static bool may_echo(const struct clerk *clerk, const struct open_case *open, u64 age)
{
	const struct census_entry *entry = census_find(clerk->daemon->census, open->process);

	if (open->kind == INCIDENT_RESET)
		return age < RESET_ECHO_NS;
	if (open->process && (!entry || entry->ended))
		return false;
	return open->kind == INCIDENT_HANG || age < FAULT_ECHO_NS;
}

/* Returns whether it stays open. */
static bool tend_case(struct clerk *clerk, struct open_case *open, bool at_once)
{
	struct daemon *daemon = clerk->daemon;
	u64 age = now_ns() - open->opened;

	if (!casebook_stands(daemon->casebook, open->number)) {
		if (!open->id)
			return false;
		log_info("withdrawn id=%s reason=%s", open->id,
			 open->kind == INCIDENT_HANG ? "resumed" : "superseded");
		store_withdraw(daemon->store, open->id);
		return false;
	}
	if (open->settled)
		return may_echo(clerk, open, age);
	if (!at_once &&
	    age < (capture_owes_stacks(daemon->capture, open->process) ? STACKS_MAX_NS : SETTLE_NS))
		return true;
	return settle(clerk, open);
}

void clerk_tend(struct clerk *clerk, bool at_once)
{
	struct casebook *casebook = clerk->daemon->casebook;

	if (clerk->numbered < casebook_count(casebook))
		trace_writer_save(clerk->daemon->writer);
	for (; clerk->numbered < casebook_count(casebook); clerk->numbered++) {
		struct open_case open = { .number = clerk->numbered,
					  .opened = now_ns(),
					  .process = casebook_process(casebook, clerk->numbered) };

		g_array_append_val(clerk->cases, open);
	}
	for (u32 i = 0; i < clerk->cases->len;) {
		struct open_case *open = &g_array_index(clerk->cases, struct open_case, i);

		if (tend_case(clerk, open, at_once)) {
			i++;
			continue;
		}
		casebook_close(casebook, open->number);
		g_array_remove_index(clerk->cases, i);
	}
	if (casebook_overflow(casebook) > clerk->overflow)
		log_warning("%llu incidents came too fast to be diagnosed",
			    casebook_overflow(casebook) - clerk->overflow);
	clerk->overflow = casebook_overflow(casebook);
}

bool clerk_has_filed(const struct clerk *clerk, struct ticket *ticket)
{
	if (!ticket->issued)
		*ticket = (struct ticket){ .issued = true, .cases = clerk->numbered };
	for (u32 i = 0; i < clerk->cases->len; i++) {
		const struct open_case *open = &g_array_index(clerk->cases, struct open_case, i);

		if (!open->settled && open->number < ticket->cases)
			return false;
	}
	ticket->filings = ticket->filings ?: clerk->begun;
	return clerk->done >= ticket->filings;
}
