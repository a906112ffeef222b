# SPDX-License-Identifier: MIT

ALL     += $(O)/bin/bpe
INSTALL += install-cli

$(O)/bin/bpe: $(call objects,$(wildcard userspace/cli/*.c)) $(LIBBPE_A)
	$(LINK) $^ $(LIBBPE_LIBS) -lnvme

install-cli: $(O)/bin/bpe
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/bin $<
	install -D -m 644 -t $(DESTDIR)$(MANDIR)/man1 Documentation/man/bpe.1
	install -D -m 644 userspace/cli/packaging/bpe.bash $(DESTDIR)$(COMPLETIONS)/bpe
	$(call install_text,userspace/cli/packaging/70-bpe-attach.rules,$(UDEV_RULES)/70-bpe-attach.rules)
