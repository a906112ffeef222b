# SPDX-License-Identifier: GPL-2.0
#
# Before 6.13 kbuild writes its output beside the sources, so it is given a
# tree of links to the sources.  Each kernel has its own tree.

KDIR     ?= /lib/modules/$(shell uname -r)/build
KMOD_DIR ?= $(O)/kmod/$(notdir $(realpath $(KDIR)))

.PHONY: module
# Do not pass our O on: kbuild takes O, even an empty one, as the kernel's build folder.
module: MAKEOVERRIDES := $(filter-out O=%,$(MAKEOVERRIDES))
module:
	@test -f $(KDIR)/Makefile || \
		{ echo "No kernel headers in $(KDIR): install them, or set KDIR" >&2; exit 1; }
	@mkdir -p $(KMOD_DIR)/kmod
	@ln -sfn -t $(KMOD_DIR) $(CURDIR)/Kbuild $(CURDIR)/uapi
	@ln -sf -t $(KMOD_DIR)/kmod $(CURDIR)/kmod/*.[ch] $(CURDIR)/kmod/probe.sh
	$(MAKE) -C $(KDIR) M=$(abspath $(KMOD_DIR)) modules

DKMS_DIR     := $(PREFIX)/src/bpe-$(VERSION)
DKMS_SOURCES  = Kbuild $(wildcard uapi/linux/*.h) \
		$(filter-out kmod/build.mk kmod/packaging,$(wildcard kmod/*))
INSTALL      += install-dkms

install-dkms:
	$(call install_text,kmod/packaging/dkms.conf,$(DKMS_DIR)/dkms.conf)
	cp -R --parents $(DKMS_SOURCES) $(DESTDIR)$(DKMS_DIR)
	chmod -R u=rwX,go=rX $(DESTDIR)$(DKMS_DIR)
	install -D -m 644 -t $(DESTDIR)$(UDEV_RULES) kmod/packaging/60-bpe.rules
	install -D -m 644 kmod/packaging/sysusers.conf $(DESTDIR)$(SYSUSERS)/bpe.conf
	install -D -m 644 kmod/packaging/modules-load.conf \
		$(DESTDIR)$(PREFIX)/lib/modules-load.d/bpe.conf
