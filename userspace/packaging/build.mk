# SPDX-License-Identifier: MIT
#
# Each part lists the files that it installs in one place: its install-PART rule.  `make install`
# and `make deb` both run those rules with a staging folder as DESTDIR, and take the files from it.

LIBDIR     ?= $(PREFIX)/lib
MANDIR     ?= $(PREFIX)/share/man
SYSCONFDIR ?= $(if $(filter /usr /usr/,$(PREFIX)),,$(PREFIX))/etc
DEB_DIR    ?= $(O)/deb

COMPLETIONS := $(PREFIX)/share/bash-completion/completions
SYSUSERS    := $(PREFIX)/lib/sysusers.d
UDEV_RULES  := $(PREFIX)/lib/udev/rules.d
UNITS       := $(PREFIX)/lib/systemd/system

# $(call install_text,source,path) installs source as path, with each @NAME@ replaced by its value.
install_text = sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@SYSCONFDIR@|$(SYSCONFDIR)|' \
		   -e 's|@VERSION@|$(VERSION)|' $(1) | install -D -m 644 /dev/stdin $(DESTDIR)$(2)

INSTALLER = python3 -B userspace/packaging/install.py --destdir "$(DESTDIR)" --prefix "$(PREFIX)"

.PHONY: install uninstall deb deb-check-depends
install: all
	@$(INSTALLER) --sysconfdir "$(SYSCONFDIR)" install $(INSTALL)

uninstall:
	@$(INSTALLER) uninstall

DEBIAN    := userspace/packaging/debian
DEB_WORK  := $(O)/dpkg
DEB_STAGE := $(DEB_WORK)/bpe
DEB_DATE   = $(shell date -uR $(if $(SOURCE_DATE_EPOCH),-d @$(SOURCE_DATE_EPOCH)))

# $(call deb_files,package) gives the variables that make an install rule fill that package.
deb_files = -s DESTDIR=$(DEB_STAGE)/files/$(1) PREFIX=/usr SYSCONFDIR=/etc MANDIR=/usr/share/man \
	    LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)

deb-check-depends:
	@dpkg-checkbuilddeps -I $(DEBIAN)/control || \
		{ echo "Run: sudo apt build-dep ./userspace/packaging" >&2; exit 1; }

# dpkg-buildpackage writes the packages into the parent of the folder that it runs in.
deb: deb-check-depends all
	rm -rf $(DEB_WORK)
	$(MAKE) $(call deb_files,bpe) install-cli
	$(MAKE) $(call deb_files,bpe-dkms) install-dkms
	$(MAKE) $(call deb_files,bpe-target) install-target
	$(MAKE) $(call deb_files,libbpe0) install-lib-shared
	$(MAKE) $(call deb_files,libbpe-dev) install-lib-dev
	$(if $(HAVE_ARROW),$(MAKE) $(call deb_files,bpe-arrow) install-arrow)
	cp -R $(DEBIAN) $(DEB_STAGE)
	sed -e 's/@VERSION@/$(VERSION)/' -e 's/@DATE@/$(DEB_DATE)/' $(DEBIAN)/changelog.in \
		>$(DEB_STAGE)/debian/changelog
	cd $(DEB_STAGE) && MAKEFLAGS=s DH_QUIET=1 \
		dpkg-buildpackage --build=binary --no-pre-clean --no-sign --no-check-builddeps \
		$(if $(HAVE_ARROW),,--build-profiles=pkg.bpe.noarrow)
	mkdir -p $(DEB_DIR)
	rm -f $(patsubst %,$(DEB_DIR)/%_*.deb,$(shell sed -n 's/^Package: //p' $(DEBIAN)/control))
	mv $(DEB_WORK)/*.deb $(DEB_DIR)
	@ls -1 $(DEB_DIR)/*.deb
