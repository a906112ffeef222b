# SPDX-License-Identifier: MIT

DECODER_OBJS := $(call objects,$(wildcard userspace/target/decoder/*.c))
TARGET_OBJS  := $(call objects,$(wildcard userspace/target/*.c userspace/target/*/*.c))
TARGET_OBJS  := $(filter-out $(DECODER_OBJS),$(TARGET_OBJS))
TARGET_PKG   := userspace/target/packaging

$(O)/libexec/bpe-decoder: $(DECODER_OBJS) $(TOKENIZER_OBJS)
	$(LINK) $^ $(TOKENIZER_LIBS) -lseccomp

$(O)/bin/bpe-target: $(TARGET_OBJS) $(TOKENIZER_OBJS) | $(O)/libexec/bpe-decoder
	$(LINK) $^ $(TOKENIZER_LIBS) -lxxhash -lcrypto -lz

install-target: $(O)/bin/bpe-target
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/bin $<
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/libexec $(O)/libexec/bpe-decoder
	install -D -m 644 -t $(DESTDIR)$(MANDIR)/man8 Documentation/man/bpe-target.8
	install -D -m 644 $(TARGET_PKG)/bpe-target.bash $(DESTDIR)$(COMPLETIONS)/bpe-target
	install -D -m 644 $(TARGET_PKG)/sysusers.conf $(DESTDIR)$(SYSUSERS)/bpe-target.conf
	install -D -m 644 $(TARGET_PKG)/bpe-target.default $(DESTDIR)$(SYSCONFDIR)/default/bpe-target
	$(call install_text,$(TARGET_PKG)/bpe-target.service,$(UNITS)/bpe-target.service)
	$(call install_text,$(TARGET_PKG)/bpe-sidecar@.service,$(UNITS)/bpe-sidecar@.service)

ALL     += $(O)/bin/bpe-target
INSTALL += install-target
