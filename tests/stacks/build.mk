# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# One program, built in each way that unwinding must cope with. None takes CFLAGS.

STACKS_BUILD := $(BUILD)/tests/stacks
STACKS_COMMON := -O2 -fomit-frame-pointer -fno-exceptions $(WARNINGS)
STACKS_CC_gcc := gcc
STACKS_CC_clang := $(CLANG)
STACKS_FLAGS_pie := -g -fPIE -pie -Wl,--build-id
STACKS_FLAGS_fixed := -gdwarf-4 -fno-pie -no-pie -fcf-protection -Wl,-z,ibtplt,--build-id=none
STACKS_FLAGS_unusual := -g -gz -fPIE -pie -fno-plt -fno-asynchronous-unwind-tables \
	-ffunction-sections -Wl,--gc-sections
STACKS_FLAGS_nodebug := -fPIE -pie
STACKS_SOURCES := tests/stacks/program.c tests/stacks/templates.cc
STACKS_HEADERS := tests/stacks/runtime.h tests/stacks/include/hip/wrapper.h

test-programs: $(foreach compiler,gcc clang, \
	$(foreach way,pie fixed unusual nodebug,$(STACKS_BUILD)/$(compiler)-$(way)))

# Only its soname says what it is.
$(STACKS_BUILD)/renamed.so: tests/stacks/runtime.c $(STACKS_HEADERS)
	$(call step,CC)
	mkdir -p $(@D)
	$(CC) $(STACKS_COMMON) -s -shared -fPIC -Wl,-soname,libamdhip64-fixture.so -o $@ $< -pthread
	ln -sf $(@F) $(@D)/libamdhip64-fixture.so

$(STACKS_BUILD)/lib%.so: tests/stacks/library.c $(STACKS_HEADERS)
	$(call step,CC)
	mkdir -p $(@D)
	$(STACKS_CC_$*) $(STACKS_COMMON) -g -shared -fPIC -o $@ $<

# $(1) is the compiler.
define stacks_program
$(STACKS_BUILD)/$(1)-%: $(STACKS_SOURCES) $(STACKS_BUILD)/renamed.so $(STACKS_BUILD)/lib$(1).so
	$$(call step,CC)
	$(STACKS_CC_$(1)) $(filter-out -Wmissing-prototypes,$(STACKS_COMMON)) $$(STACKS_FLAGS_$$*) \
		-o $$@ $(STACKS_SOURCES) -L$$(@D) -l:renamed.so -l:lib$(1).so -pthread
endef
$(foreach compiler,gcc clang,$(eval $(call stacks_program,$(compiler))))
