// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/diagnosis_text.h"
#include "util/log.h"
#include "util/short_name.h"
#include "util/units.h"

#define LABEL_WIDTH    9
#define FUNCTION_WIDTH 50
#define FRAMES_SHOWN   4
#define OTHERS_SHOWN   3

void text_add_row(GString *out, const char *label, const char *format, ...)
{
	g_autofree char *text = NULL, *safe = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	safe = printable(text);
	g_string_append_printf(out, "  %-*s %s\n", LABEL_WIDTH, label, g_strchomp(safe));
}

G_GNUC_PRINTF(2, 3) static void add_item(GString *list, const char *format, ...)
{
	va_list args;

	if (list->len)
		g_string_append(list, ", ");
	va_start(args, format);
	g_string_append_vprintf(list, format, args);
	va_end(args);
}

static const char *kind_words(enum incident_kind kind)
{
	static const char *const words[] = {
		[INCIDENT_VM_FAULT] = "Memory access fault",
		[INCIDENT_QUEUE_ERROR] = "Queue error",
		[INCIDENT_HANG] = "GPU hang",
		[INCIDENT_RESET] = "GPU reset",
	};

	return words[kind];
}

char *text_of_title(const struct incident *incident)
{
	return g_strdup_printf("%s: %s", kind_words(incident->kind),
			       incident->title ?: cause_words(incident->cause));
}

char *text_of_work(const struct candidate *candidate, size_t width)
{
	if (candidate->kernel)
		return short_name(candidate->kernel, width);
	return g_strdup(candidate->action ?: "a kernel with no name");
}

static const char *last_component(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *text_of_line(const struct site *site)
{
	struct stack_frame frame;

	if (!site_first_frame(site, &frame))
		return g_strdup("");
	if (!frame.line)
		return bare_name(*frame.function ? frame.function : last_component(frame.module),
				 FUNCTION_WIDTH);
	return g_strdup_printf("%s:%u", last_component(frame.file), frame.line);
}

void text_add_frame(GString *text, const struct stack_frame *frame, bool verbose)
{
	g_autofree char *name =
		verbose ? g_strdup(frame->function) : bare_name(frame->function, FUNCTION_WIDTH);
	const char *module = verbose ? frame->module : last_component(frame->module);

	if (frame->line)
		g_string_append_printf(text, "%s at %s:%u", *name ? name : "?",
				       verbose ? frame->file : last_component(frame->file),
				       frame->line);
	else if (*name)
		g_string_append_printf(text, "%s+0x%llx in %s", name, frame->offset, module);
	else
		g_string_append_printf(text, "%s+0x%llx", *module ? module : "?", frame->offset);
}

/* On one line, or with @verbose a line for each frame */
static void add_site(GString *out, const char *label, const struct site *site, bool verbose)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct blob frames = site_frames(site);
	struct stack_frame frame;
	u32 count = 0;

	if (!frames.size)
		return text_add_row(out, label, "%s",
				    site->frames ? "by the runtime itself" : "(no stack)");
	for (; (verbose || count < FRAMES_SHOWN) && stack_frame_unpack(&frames, &frame); count++) {
		if (count)
			g_string_append(text, verbose ? "< " : " < ");
		else if (site->entry)
			g_string_append_printf(text, "%s in ", site->entry);
		text_add_frame(text, &frame, verbose);
		if (!verbose)
			continue;
		text_add_row(out, count ? "" : label, "%s", text->str);
		g_string_truncate(text, 0);
	}
	if (frames.size || site->truncated)
		g_string_append(text, verbose ? "< ..." : " < ...");
	if (text->len)
		text_add_row(out, verbose ? "" : label, "%s", text->str);
}

static void add_process(GString *out, const struct incident *incident)
{
	g_autoptr(GString) list = g_string_new(incident->process);

	if (incident->pid != NOT_KNOWN)
		add_item(list, "pid %lld", incident->pid);
	if (incident->namespace_pid != NOT_KNOWN && incident->namespace_pid != incident->pid)
		add_item(list, "%lld in its container", incident->namespace_pid);
	if (incident->rank != NOT_KNOWN)
		add_item(list, incident->ranks > 0 ? "rank %lld of %lld" : "rank %lld",
			 incident->rank, incident->ranks);
	if (incident->job)
		add_item(list, incident->step ? "job %s.%s" : "job %s", incident->job,
			 incident->step);
	if (incident->host)
		add_item(list, "host %s", incident->host);
	if (list->len)
		text_add_row(out, "process", "%s", list->str);
}

static void add_owner(GString *out, const struct incident *incident)
{
	g_autoptr(GString) list = g_string_new(NULL);

	if (incident->user)
		add_item(list, "user %s", incident->user);
	if (incident->pod)
		add_item(list, "pod %s, namespace %s, container %s", incident->pod,
			 incident->namespace, incident->container);
	if (list->len)
		text_add_row(out, "owner", "%s", list->str);
}

static void add_gpu(GString *out, const struct incident *incident)
{
	g_autoptr(GString) list = g_string_new(NULL);

	if (incident->hip_device != NOT_KNOWN)
		g_string_append_printf(list, "HIP device %lld", incident->hip_device);
	if (incident->gpu != NOT_KNOWN)
		g_string_append_printf(list, "%sGPU %lld", list->len ? " = " : "", incident->gpu);
	if (incident->kfd_node != NOT_KNOWN)
		add_item(list, "KFD node %lld%s", incident->kfd_node,
			 list->len || incident->line == NOT_KNOWN ? "" :
								    " (not the HIP device index)");
	if (incident->pci)
		add_item(list, "%s", incident->pci);
	if (incident->arch)
		g_string_append_printf(list, " (%s)", incident->arch);
	if (list->len)
		text_add_row(out, "gpu", "%s", list->str);
}

static void add_candidate(GString *out, const struct candidate *candidate, bool culprit,
			  bool verbose)
{
	static const char *const labels[] = { "kernel", "copy", "barrier" };
	g_autofree char *name = text_of_work(candidate, verbose ? G_MAXINT : KERNEL_WIDTH);
	g_autoptr(GString) list = g_string_new(name);
	const u32 *grid = candidate->grid;

	if (candidate->queue != NOT_KNOWN)
		add_item(list, "queue %lld", candidate->queue);
	if (candidate->index != NOT_KNOWN)
		add_item(list, "packet %lld", candidate->index);
	if (grid[0] && (culprit || verbose))
		add_item(list, "grid %ux%ux%u", grid[0], grid[1], grid[2]);
	if (candidate->state && (!culprit || verbose))
		g_string_append_printf(list, " (%s)", candidate->state);
	text_add_row(out, culprit ? labels[candidate->type] : "or", "%s", list->str);
	if (candidate->evidence)
		text_add_row(out, "", "%s", candidate->evidence);
	if (candidate->launched_at.stack && (culprit || verbose))
		add_site(out, "launched", &candidate->launched_at, verbose);
}

static void add_buffer(GString *out, const struct incident *incident, bool verbose)
{
	const struct buffer_story *buffer = incident->buffer;

	add_site(out, acquire_verb(incident->cause), &buffer->allocated_at, verbose);
	if (buffer->freed_ns != NOT_KNOWN)
		add_site(out, release_verb(incident->cause), &buffer->freed_at, verbose);
}

static const struct fact *find_fact(const struct incident *incident, const char *key)
{
	for (u32 i = 0; i < incident->facts->len; i++)
		if (g_str_equal(((struct fact *)incident->facts->pdata[i])->key, key))
			return incident->facts->pdata[i];
	return NULL;
}

static void add_address(GString *out, const struct incident *incident)
{
	const struct fact *logged = find_fact(incident, "address");
	const char *words = incident->whereabouts ?: logged ? logged->meaning : NULL;

	if (incident->has_address)
		text_add_row(out, "address", words ? "0x%llx, %s" : "0x%llx", incident->address,
			     words);
}

static void add_interrupt(GString *out, const struct interrupt_story *interrupt)
{
	g_autoptr(GString) list = g_string_new(interrupt->access ?: "access");

	if (*interrupt->block)
		g_string_append_printf(list, " by %s", interrupt->block);
	if (*interrupt->hub)
		add_item(list, "%s", interrupt->hub);
	add_item(list, "PASID %u", interrupt->pasid);
	if (interrupt->status)
		add_item(list, "status 0x%08x", interrupt->status);
	text_add_row(out, "interrupt", "%s", list->str);
}

static bool is_in_another_row(const struct incident *incident, const struct fact *fact)
{
	static const char *const keys[] = { "address", "bdf",	       "gpu_index", "node", "pid",
					    "process", "status_valid", "time",	    "work", NULL };
	const struct candidate *culprit = incident_culprit(incident);

	return g_strv_contains(keys, fact->key) ||
	       (culprit && !g_strcmp0(culprit->kernel, fact->value));
}

static void add_facts(GString *out, const struct incident *incident, bool verbose)
{
	static const char *const plain[] = { "allocation", "label", "reason", "recovery", NULL };
	static const char *const flags[] = { "more_faults", "walker_error", "permission_faults",
					     "mapping_error", NULL };
	g_autoptr(GString) flag_list = g_string_new(NULL);

	for (u32 i = 0; i < incident->facts->len; i++) {
		const struct fact *fact = incident->facts->pdata[i];
		/* These keys are wider than the column. */
		const char *label = g_str_equal(fact->key, "allocation") ? "openmp" :
				    g_str_equal(fact->key, "suppressed") ? "dropped" :
									   fact->key;

		if (is_in_another_row(incident, fact))
			continue;
		if (g_strv_contains(flags, fact->key))
			add_item(flag_list, "%s 0x%s", fact->key, fact->value);
		else if (fact->meaning)
			text_add_row(out, label, "%s: %s", fact->value, fact->meaning);
		else if (verbose || g_strv_contains(plain, fact->key))
			text_add_row(out, label, "%s", fact->value);
	}
	if (verbose && flag_list->len)
		text_add_row(out, "flags", "%s", flag_list->str);
}

static void add_origin(GString *out, const struct incident *incident, bool verbose)
{
	g_autoptr(GDateTime) time =
		g_date_time_new_from_unix_local(incident->realtime_ns / (s64)NSEC_PER_SEC);
	g_autofree char *clock = time ? g_date_time_format(time, "%F %T") : NULL;
	g_autofree char *zone = time ? g_date_time_format(time, "%z") : NULL;
	g_autofree char *quoted = incident->source ? g_shell_quote(incident->source) : NULL;
	const struct fact *logged = find_fact(incident, "time");

	if ((verbose || logged) && incident->realtime_ns >= 0 && time)
		text_add_row(out, "time", "%s.%06llu %s", clock,
			     incident->realtime_ns % NSEC_PER_SEC / NSEC_PER_USEC, zone);
	else if (logged)
		text_add_row(out, "time", "%s", logged->value);
	if (incident->count > 1)
		text_add_row(out, "repeated", "%llu times", incident->count);
	if (!incident->source)
		return;
	if (incident->line != NOT_KNOWN)
		text_add_row(out, "log", "%s, line %lld", incident->source, incident->line);
	else if (verbose)
		text_add_row(out, "trace", "%s", incident->source);
	else
		text_add_row(
			out, "more", "gputrace explain -v %s",
			g_regex_match_simple("^[\\w./%+-]+$", incident->source, G_REGEX_RAW, 0) ?
				incident->source :
				quoted);
}

static void add_line(GString *out, const char *line)
{
	g_autofree char *safe = printable(line);

	g_string_append_printf(out, "gputrace: %s\n", safe);
}

void text_add_incident(GString *out, const struct incident *incident, bool verbose)
{
	u32 others = incident->confidence == CONFIDENCE_CERTAIN ? 0 : OTHERS_SHOWN;
	g_autofree char *title = text_of_title(incident);
	g_autofree char *line = g_strdup_printf(incident->confidence ? "%s (%s)" : "%s", title,
						confidence_name(incident->confidence));

	add_line(out, line);
	add_process(out, incident);
	add_owner(out, incident);
	add_gpu(out, incident);
	add_address(out, incident);
	if (incident->interrupt)
		add_interrupt(out, incident->interrupt);
	for (u32 i = 0; i < incident->candidates->len && (verbose || i <= others); i++)
		add_candidate(out, incident->candidates->pdata[i], !i, verbose);
	if (incident->buffer)
		add_buffer(out, incident, verbose);
	if (verbose)
		text_add_map(out, incident);
	else
		text_add_nearby(out, incident);
	add_facts(out, incident, verbose);
	for (u32 i = 0; i < incident->notes->len; i++)
		text_add_row(out, "note", "%s", (char *)incident->notes->pdata[i]);
	add_origin(out, incident, verbose);
}

void text_add_headline(GString *out, const struct incident *incident)
{
	const struct candidate *culprit = incident_culprit(incident);
	g_autofree char *work = culprit ? text_of_work(culprit, KERNEL_WIDTH) : NULL;
	g_autoptr(GString) line = g_string_new(kind_words(incident->kind));

	if (incident->has_address)
		g_string_append_printf(line, " at 0x%llx", incident->address);
	if (work)
		g_string_append_printf(
			line,
			incident->confidence == CONFIDENCE_CERTAIN ? " in %s" : ", probably in %s",
			work);
	if (incident->pid != NOT_KNOWN)
		add_item(line, "pid %lld", incident->pid);
	if (incident->rank != NOT_KNOWN)
		add_item(line, "rank %lld", incident->rank);
	add_line(out, line->str);
}
