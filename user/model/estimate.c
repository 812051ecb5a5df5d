// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Places the packets that the GPU did not stamp. Each starts when it has been submitted and the one
 * before has ended. Its end is seen only to within a window, which it shares with every other
 * packet that was seen to end there.
 */
#include "model/queue.h"

enum sighting {
	END_SEEN,   /* in the window */
	END_UNSEEN, /* nothing was waiting for it, so the window may be far too long */
	END_MASKED, /* the next packet was waiting for something else as well */
	END_NOT_YET,
};

struct ending {
	enum sighting sighting;
	u64 after; /* 0 if unknown */
	u64 by;
};

static bool is_waiter(const struct packet *packet)
{
	return is_barrier(packet) && !is_instant(packet);
}

/* When the index moves at the start, a packet's end shows only as its successor's start. */
static struct ending ending_by_successor(const struct timeline *timeline, size_t i)
{
	const struct packet_timing *timing = &timeline->timings[i], *next = timing + 1;
	u64 submitted;

	if (i + 1 == timeline->count)
		return (struct ending){ END_UNSEEN, 0, NEVER };
	if (!next->passed)
		return (struct ending){ END_SEEN, 0, next->inner.started_by };
	submitted = timeline->packets[i + 1].shown_at;
	if (next->passed == timing->passed || submitted <= next->passed->after)
		return (struct ending){ is_waiter(&timeline->packets[i + 1]) ? END_MASKED :
									       END_SEEN,
					next->passed->after, next->passed->by };
	return (struct ending){ END_UNSEEN, 0,
				MIN(MAX(submitted, timing->inner.started_by), next->passed->by) };
}

static inline struct ending ending_by_progress(const struct estimator *estimator, size_t i)
{
	const struct timeline *timeline = estimator->timeline;
	const struct sample *passed = timeline->timings[i].passed;

	if (estimator->pace == PACE_AT_START) {
		struct ending ending = ending_by_successor(timeline, i);

		/* A barrier that the index has passed is likely to be done waiting. */
		if (ending.sighting != END_UNSEEN || !is_waiter(&timeline->packets[i]))
			return ending;
	}
	if (passed)
		return (struct ending){ END_SEEN, estimator->pace == PACE_LAZY ? 0 : passed->after,
					passed->by };
	return (struct ending){ END_SEEN, 0, timeline->timings[i].inner.started_by };
}

static __always_inline struct ending ending_of(const struct estimator *estimator, size_t i)
{
	const struct timeline *timeline = estimator->timeline;
	const struct operation *operation = timeline->packets[i].operation;
	u64 latest = MIN(timeline->timings[i].interval.latest, timeline->model->now);
	struct ending ending = ending_by_progress(estimator, i);

	if (operation && operation->finished_by != NEVER) {
		/* A signal that was never seen unfinished may have been looked at late. */
		if (operation->unfinished_at || ending.sighting != END_SEEN ||
		    ending.by > operation->finished_by)
			ending = (struct ending){ END_SEEN, operation->unfinished_at,
						  operation->finished_by };
	} else if (ending.by == NEVER && (operation || ending.sighting == END_SEEN)) {
		ending.sighting = END_NOT_YET;
	}

	if (ending.by > latest) {
		ending.by = latest;
		if (ending.after >= latest)
			ending.after = latest - MIN(latest, estimator->period);
	}
	return ending;
}

/* Its claim on a window that it shares */
static inline double weight_of(const struct estimator *estimator, size_t i)
{
	const struct kernel *kernel;

	if (is_instant(&estimator->timeline->packets[i]))
		return 0;
	kernel = estimator->pace == PACE_LAZY ? kernel_at(estimator->timeline, i) : NULL;
	return kernel && kernel->typical_ns ? kernel->typical_ns : estimator->period;
}

static u64 distance(u64 a, u64 b)
{
	return a > b ? a - b : b - a;
}

/* Signals and read indices are looked at one after another, so one sampling has several times. */
static void start_group(struct estimator *estimator, size_t i, u64 by)
{
	const struct timeline *timeline = estimator->timeline;

	estimator->group_by = by;
	estimator->group_left = weight_of(estimator, i);
	for (i++; i < timeline->count; i++) {
		const struct packet_timing *timing = &timeline->timings[i];

		if (timing->interval.timing == TIMING_EXACT) {
			if (timeline->packets[i].flags & PACKET_ORDERED)
				estimator->group_by = MIN(by, timing->interval.start);
			break;
		}
		if (timing->inner.started_by == NEVER ||
		    distance(ending_of(estimator, i).by, by) > estimator->period / 2)
			break;
		estimator->group_left += weight_of(estimator, i);
	}
	estimator->group_end = i;
}

static u64 estimate_start(const struct estimator *estimator, size_t i, u64 by)
{
	const struct timeline *timeline = estimator->timeline;
	const struct packet_timing *timing = &timeline->timings[i];
	const struct packet *packet = &timeline->packets[i];
	u64 start = timing->interval.submit ?: packet->shown_at;
	u64 busy_until = timeline->queue->busy_until;

	if (estimator->pace == PACE_AT_START && timing->passed && !is_waiter(packet))
		start = MAX(start, timing->passed->after);
	start = MIN(start, by);
	/* Otherwise it ran beside its predecessor. */
	if (busy_until <=
	    (packet->flags & PACKET_ORDERED ? timing->interval.latest : timing->inner.started_by))
		start = MAX(start, busy_until);
	return CLAMP(start, timing->interval.earliest, timing->interval.latest);
}

/*
 * Its share of what is left of the window. On average the window cuts a packet in half at each
 * edge, so one that was already running gets half a share, and half a share stays unused.
 */
static u64 share_of_window(const struct estimator *estimator, double weight, u64 start, u64 after,
			   u64 by)
{
	u64 from = CLAMP(after, start, by);
	double own = after > start ? weight / 2 : weight;
	double others = MAX(estimator->group_left, 0);

	/* After a long wait, no more is unused than half of the sampling that ended it. */
	if (by - from > 2 * estimator->period)
		by -= estimator->period / 2;
	else
		others += weight / 2;
	return from + (u64)((by - from) * own / (own + others));
}

static u64 estimate_end(const struct estimator *estimator, size_t i, u64 start,
			const struct ending *ending)
{
	u64 by = MAX(start, MIN(ending->by, estimator->group_by));
	const struct kernel *kernel;
	u64 share;

	if (ending->sighting == END_NOT_YET)
		return by;
	share = share_of_window(estimator, weight_of(estimator, i), start, ending->after, by);
	if (ending->sighting == END_SEEN)
		return share;
	kernel = kernel_at(estimator->timeline, i);
	if (kernel && kernel->typical_ns)
		return MIN(ending->sighting == END_MASKED ? share : by,
			   start + (u64)kernel->typical_ns);
	return ending->sighting == END_MASKED ? share : MIN(share, start + estimator->period);
}

static void learn_duration(const struct estimator *estimator, size_t i)
{
	const struct interval *interval = &estimator->timeline->timings[i].interval;
	u64 duration = interval->end - interval->start;
	struct kernel *kernel;

	if (duration < estimator->period || estimator->pace == PACE_LAZY)
		return;
	kernel = kernel_at(estimator->timeline, i);
	if (kernel)
		kernel->typical_ns = duration;
}

static void estimate(struct estimator *estimator, size_t i)
{
	struct interval *interval = &estimator->timeline->timings[i].interval;
	struct ending ending = ending_of(estimator, i);
	u64 end = 0;

	if (i >= estimator->group_end)
		start_group(estimator, i, ending.by);
	interval->timing = TIMING_ESTIMATED;
	interval->start = estimate_start(estimator, i, MIN(ending.by, estimator->group_by));
	if (!is_instant(&estimator->timeline->packets[i])) {
		estimator->group_left -= weight_of(estimator, i);
		end = estimate_end(estimator, i, interval->start, &ending);
	}
	interval->end = MIN(MAX(end, interval->start + 1), interval->latest);
	if (ending.sighting == END_SEEN)
		learn_duration(estimator, i);
}

struct estimator estimator_start(struct timeline *timeline, size_t count)
{
	struct estimator estimator = {
		.timeline = timeline,
		.pace = pace_of(timeline->model, timeline->queue),
		.period = timeline->model->sample_period,
	};

	if (estimator.pace == PACE_LAZY)
		lazy_learn_durations(timeline, count);
	return estimator;
}

void estimator_place(struct estimator *estimator, size_t i)
{
	struct packet_timing *timing = &estimator->timeline->timings[i];
	struct queue *queue = estimator->timeline->queue;
	/* A killed process's last snapshot can come after its end. */
	u64 stalled_until = MIN(queue->stalled_at, timing->interval.latest);
	bool stalled = queue->stalled_at && queue->first_stalled_at <= timing->interval.latest &&
		       estimator->timeline->packets[i].index == queue->stalled_index;

	if (stalled)
		timing->inner.started_by = MIN(timing->inner.started_by, stalled_until);
	if (timing->interval.timing == TIMING_EXACT)
		learn_duration(estimator, i);
	else if (timing->inner.started_by != NEVER)
		estimate(estimator, i);
	if (stalled && timing->interval.timing == TIMING_ESTIMATED)
		timing->interval.end = MAX(timing->interval.end, stalled_until);
	queue->busy_until = MAX(queue->busy_until, timing->interval.end);
}
