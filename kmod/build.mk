# SPDX-License-Identifier: GPL-2.0
#
# Before 6.13 kbuild writes its output beside the sources, so it is given a
# tree of links to them, one for each kernel.

KDIR     ?= /lib/modules/$(shell uname -r)/build
KMOD_DIR ?= $(O)/kmod/$(notdir $(realpath $(KDIR)))

.PHONY: module
module:
	@test -f $(KDIR)/Makefile || \
		{ echo "No kernel headers in $(KDIR): install them, or set KDIR" >&2; exit 1; }
	@mkdir -p $(KMOD_DIR)/kmod
	@ln -sfn -t $(KMOD_DIR) $(CURDIR)/Kbuild $(CURDIR)/uapi
	@ln -sf -t $(KMOD_DIR)/kmod $(CURDIR)/kmod/*.[ch]
	$(MAKE) -C $(KDIR) M=$(abspath $(KMOD_DIR)) O= modules
