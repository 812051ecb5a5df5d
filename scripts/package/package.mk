# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The packages and tarballs. Each is written to $(PACKAGES), and none needs root.

PACKAGES ?= $(BUILD)/packages

.PHONY: deb rpm portable dist portable-programs

deb: all
	scripts/package/deb $(BUILD) "$(PACKAGES)"

rpm portable: portable-programs
	scripts/package/$@ $(BUILD)/portable "$(PACKAGES)"

dist:
	scripts/package/dist "$(PACKAGES)"

portable-programs:
	scripts/fetch portable
	$(MAKE) --no-print-directory -f Makefile -f scripts/package/portable.mk \
		BUILD=$(BUILD)/portable all
