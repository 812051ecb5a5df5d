# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Installing from the checkout. Every package is staged by these rules too.

BASH_COMPLETIONS ?= $(PREFIX)/share/bash-completion/completions
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/site-functions
# systemd looks under these two prefixes only.
UNITS ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),$(PREFIX)/lib,/etc)/systemd/system
# Where gputraced reads it, whatever the prefix
CONFIGURATION := /etc/gputrace/gputraced.conf
MANUALS := $(wildcard Documentation/man/*.1)

.PHONY: install uninstall install-service uninstall-service

install: all
	install -Dm755 -t "$(DESTDIR)$(PREFIX)/bin" $(BUILD)/gputrace scripts/gputrace-asm
	install -Dm644 -t "$(DESTDIR)$(PREFIX)/lib/gputrace" $(AGENT)
	install -Dm644 -t "$(DESTDIR)$(PREFIX)/share/man/man1" $(MANUALS)
	install -Dm755 -t "$(DESTDIR)$(PREFIX)/sbin" $(BUILD)/gputraced
	install -Dm644 -t "$(DESTDIR)$(PREFIX)/share/man/man8" Documentation/man/gputraced.8
	install -Dm644 scripts/package/completion.bash "$(DESTDIR)$(BASH_COMPLETIONS)/gputrace"
	ln -sf gputrace "$(DESTDIR)$(BASH_COMPLETIONS)/gputraced"
	install -Dm644 scripts/package/completion.zsh "$(DESTDIR)$(ZSH_COMPLETIONS)/_gputrace"

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/lib/gputrace/$(notdir $(AGENT))" \
		"$(DESTDIR)$(PREFIX)/bin/gputrace" "$(DESTDIR)$(PREFIX)/bin/gputrace-asm" \
		"$(DESTDIR)$(PREFIX)/sbin/gputraced" "$(DESTDIR)$(PREFIX)/share/man/man8/gputraced.8" \
		$(foreach page,$(notdir $(MANUALS)),"$(DESTDIR)$(PREFIX)/share/man/man1/$(page)") \
		"$(DESTDIR)$(BASH_COMPLETIONS)/gputrace" "$(DESTDIR)$(BASH_COMPLETIONS)/gputraced" \
		"$(DESTDIR)$(ZSH_COMPLETIONS)/_gputrace"

# Neither enables nor starts it, and keeps a configuration that is there.
install-service: install
	sed 's|^ExecStart=.*|ExecStart="$(PREFIX)/sbin/gputraced"|' scripts/deploy/gputraced.service | \
		install -Dm644 /dev/stdin "$(DESTDIR)$(UNITS)/gputraced.service"
	[ -e "$(DESTDIR)$(CONFIGURATION)" ] || \
		install -Dm644 scripts/deploy/gputraced.conf "$(DESTDIR)$(CONFIGURATION)"

uninstall-service:
	rm -f "$(DESTDIR)$(UNITS)/gputraced.service"
