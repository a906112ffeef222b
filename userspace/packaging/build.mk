# SPDX-License-Identifier: MIT
#
# A part's install-PART rule is the one list of its files.  `make install` and `make deb`
# both run those rules into a temporary folder, and go on from there.

LIBDIR     ?= $(PREFIX)/lib
MANDIR     ?= $(PREFIX)/share/man
SYSCONFDIR ?= $(if $(filter /usr /usr/,$(PREFIX)),,$(PREFIX))/etc
DEB_DIR    ?= $(O)/deb

COMPLETIONS := $(PREFIX)/share/bash-completion/completions
SYSUSERS    := $(PREFIX)/lib/sysusers.d
UDEV_RULES  := $(PREFIX)/lib/udev/rules.d
UNITS       := $(PREFIX)/lib/systemd/system

# $(call install_text,source,path) fills in the source's @NAMES@.
install_text = sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@SYSCONFDIR@|$(SYSCONFDIR)|' \
		   -e 's|@VERSION@|$(VERSION)|' $(1) | install -D -m 644 /dev/stdin $(DESTDIR)$(2)

INSTALLER = python3 -B userspace/packaging/install.py --destdir "$(DESTDIR)" --prefix "$(PREFIX)"

.PHONY: install uninstall deb
install: all
	@$(INSTALLER) --sysconfdir "$(SYSCONFDIR)" install $(INSTALL)

uninstall:
	@$(INSTALLER) uninstall

deb: all
	@python3 -B userspace/packaging/deb.py $(VERSION) $(DEB_DIR)
