// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/screen.h"
#include "util/clock.h"
#include "util/io.h"

/* The alternate screen, with no cursor and no wrapping */
#define ENTER	    "\033[?1049h\033[?25l\033[?7l"
#define LEAVE	    "\033[?7h\033[?25h\033[?1049l"
#define HOME	    "\033[H"
#define ERASE_LINE  "\033[K"
#define ERASE_BELOW "\033[J"

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2 };

bool screen_is_usable(void)
{
	return isatty(STDOUT_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb");
}

struct screen_size screen_size(void)
{
	struct winsize window;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window))
		return (struct screen_size){ 0 };
	return (struct screen_size){ window.ws_col ?: 80, window.ws_row ?: 24 };
}

static int put(const char *text)
{
	return write_all(STDOUT_FILENO, text, strlen(text));
}

static void take_keys(struct screen *screen)
{
	/* In the background, as under timeout(1), touching the keyboard would stop us. */
	screen->has_keys = tcgetpgrp(STDIN_FILENO) == getpgrp() &&
			   !tcgetattr(STDIN_FILENO, &screen->old_modes);
	if (screen->has_keys) {
		struct termios modes = screen->old_modes;

		modes.c_lflag &= ~(ICANON | ECHO);
		modes.c_cc[VMIN] = 1;
		modes.c_cc[VTIME] = 0;
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	}
}

static void enter(struct screen *screen)
{
	take_keys(screen);
	put(ENTER);
}

static void leave(struct screen *screen)
{
	put(LEAVE);
	if (screen->has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &screen->old_modes);
}

static void add_unless_ignored(sigset_t *set, int number)
{
	struct sigaction action;

	if (sigaction(number, NULL, &action) || action.sa_handler != SIG_IGN)
		sigaddset(set, number);
}

int screen_open(struct screen *screen)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigaddset(&set, SIGCONT);
	add_unless_ignored(&set, SIGTSTP);
	for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++)
		add_unless_ignored(&set, ending_signals[i]);
	*screen = (struct screen){ .signals = signalfd(-1, &set, SFD_CLOEXEC) };
	if (screen->signals < 0)
		return -errno;
	sigprocmask(SIG_BLOCK, &set, &screen->old_mask);
	enter(screen);
	return 0;
}

void screen_close(struct screen *screen)
{
	leave(screen);
	close(screen->signals);
	sigprocmask(SIG_SETMASK, &screen->old_mask, NULL);
}

/*
 * Erasing line by line does not flicker. It comes first, because after a full line it would take
 * the last character too. A newline after the last line would scroll.
 */
int screen_draw(const char *text)
{
	g_autoptr(GString) out = g_string_new(HOME);

	while (*text) {
		const char *end = strchrnul(text, '\n');
		bool is_last = !*end || !end[1];

		g_string_append(out, is_last ? ERASE_BELOW : ERASE_LINE);
		g_string_append_len(out, text, end - text + !is_last);
		text = is_last ? "" : end + 1;
	}
	return put(out->str);
}

static int take_signal(struct screen *screen)
{
	struct signalfd_siginfo info;

	if (read(screen->signals, &info, sizeof(info)) != sizeof(info) ||
	    info.ssi_signo == SIGWINCH)
		return -EAGAIN;
	if (info.ssi_signo == SIGCONT) {
		/* We may have come to the foreground. */
		if (!screen->has_keys)
			take_keys(screen);
		return -EAGAIN;
	}
	if (info.ssi_signo != SIGTSTP) {
		screen->fatal_signal = info.ssi_signo;
		return -ECANCELED;
	}
	leave(screen);
	raise(SIGSTOP);
	enter(screen);
	return -EAGAIN;
}

static bool asks_to_quit(void)
{
	char key;

	return read(STDIN_FILENO, &key, 1) != 1 || g_ascii_tolower(key) == 'q';
}

int screen_wait(struct screen *screen, int fd, u64 deadline)
{
	struct pollfd sources[] = {
		{ .fd = screen->signals, .events = POLLIN },
		{ .fd = screen->has_keys ? STDIN_FILENO : -1, .events = POLLIN },
		{ .fd = fd, .events = POLLIN },
	};
	int left;

	do {
		left = milliseconds_until(deadline);
		if (poll(sources, ARRAY_SIZE(sources), left) <= 0)
			continue;
		if (sources[0].revents)
			return take_signal(screen);
		if (sources[1].revents && asks_to_quit())
			return -ECANCELED;
		if (sources[2].revents)
			return 0;
	} while (left);
	return -ETIMEDOUT;
}
