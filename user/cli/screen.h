/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The terminal on standard output, taken over for a live view and given back as it was. */
#ifndef GPUTRACE_CLI_SCREEN_H
#define GPUTRACE_CLI_SCREEN_H

#include <signal.h>
#include <termios.h>

#include "types.h"

struct screen {
	int signals;
	sigset_t old_mask;
	bool has_keys;
	struct termios old_modes;
	int fatal_signal; /* that ended the view, or 0 */
};

struct screen_size {
	u32 width, height;
};

/* Whether standard output is a terminal that can be drawn on */
bool screen_is_usable(void);
/* 0 by 0 if it is no terminal */
struct screen_size screen_size(void);

int screen_open(struct screen *screen);
void screen_close(struct screen *screen);

/* Replaces what is shown. @text is printable lines that fit. */
int screen_draw(const char *text);

/*
 * Returns 0 when @fd, which may be -1, can be read; -ETIMEDOUT at @deadline; -EAGAIN when the
 * screen must be drawn again; and -ECANCELED after q or a fatal signal.
 */
int screen_wait(struct screen *screen, int fd, u64 deadline);

#endif
