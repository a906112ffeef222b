# SPDX-License-Identifier: MIT
"""make install and make uninstall.

The record says what an install made, so uninstall removes no folder that was there before,
and a newer install leaves no file of an older one.
"""

import argparse
import hashlib
import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from stage import files, run, stage

RECORD = "share/bpe/installed.json"
NEXT_STEPS = """Installed.  To offload from this machine, also run:
  sudo systemd-sysusers && sudo udevadm control --reload
  sudo dkms install {source} && sudo modprobe bpe"""


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Installation:
    """Names are relative to @root.  @settings maps a name to its digest as it was shipped."""

    def __init__(self, root: Path, prefix: str) -> None:
        self.root = root
        self.record = Path(prefix.lstrip("/"), RECORD)
        path = root / self.record
        saved = json.loads(path.read_text()) if path.exists() else {}
        self.files: set[str] = set(saved.get("files", []))
        self.folders: set[str] = set(saved.get("folders", []))
        self.settings: dict[str, str] = saved.get("settings", {})

    def _make_parents(self, name: Path) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        for folder in reversed(name.parents):
            if not (self.root / folder).is_dir():
                (self.root / folder).mkdir()
                self.folders.add(str(folder))

    def _is_edited(self, name: str) -> bool:
        path = self.root / name
        return path.exists() and digest(path) != self.settings.get(name)

    def save(self) -> None:
        self._make_parents(self.record)
        saved = {
            "files": sorted(self.files),
            "folders": sorted(self.folders),
            "settings": self.settings,
        }
        (self.root / self.record).write_text(json.dumps(saved, indent=1) + "\n")

    def add(self, source: Path, name: Path, is_setting: bool) -> None:
        if is_setting:
            if self._is_edited(str(name)):
                return
            self.settings[str(name)] = digest(source)
        self._make_parents(name)
        # A running program keeps the old file.
        (self.root / name).unlink(missing_ok=True)
        self.files.add(str(name))
        shutil.copy(source, self.root / name, follow_symlinks=False)

    def remove(self, names: set[str]) -> None:
        for name in sorted(names):
            if name in self.settings and self._is_edited(name):
                print(f"keeping {self.root / name}, which was edited", file=sys.stderr)
            else:
                (self.root / name).unlink(missing_ok=True)
            self.files.remove(name)

    def prune(self) -> None:
        for name in sorted(self.folders, reverse=True):
            with suppress(OSError):
                (self.root / name).rmdir()
                self.folders.remove(name)


def install(there: Installation, rules: list[str], sysconfdir: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        stage(Path(folder), *rules)
        staged = {path.relative_to(folder): path for path in files(Path(folder))}
        there.save()
        try:
            for name, source in staged.items():
                there.add(source, name, name.is_relative_to(sysconfdir.lstrip("/")))
            there.remove(there.files - set(map(str, staged)))
            there.prune()
        finally:
            there.save()


def uninstall(there: Installation) -> None:
    record = there.root / there.record
    if not record.exists():
        print(f"nothing to uninstall: there is no {record}", file=sys.stderr)
        return
    there.remove(there.files)
    record.unlink()
    there.prune()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--destdir", required=True)
    parser.add_argument("--prefix", required=True)
    parser.add_argument("--sysconfdir")
    parser.add_argument("action", choices=["install", "uninstall"])
    parser.add_argument("rules", nargs="*")
    args = parser.parse_args()
    if not args.prefix.startswith("/") or len(args.prefix.split()) > 1:
        sys.exit(f"PREFIX must be an absolute path without spaces, not '{args.prefix}'")

    there = Installation(Path(args.destdir or "/"), args.prefix)
    if args.action == "install":
        install(there, args.rules, args.sysconfdir)
    else:
        uninstall(there)
    if args.destdir:
        return
    if not os.geteuid():
        run("/sbin/ldconfig")
    for name in there.files:
        if name.endswith("/dkms.conf"):
            print(NEXT_STEPS.format(source=Path("/", name).parent))


if __name__ == "__main__":
    try:
        main()
    except PermissionError as error:
        sys.exit(f"{error.filename}: permission denied; use sudo, or another PREFIX")
    except OSError as error:
        sys.exit(str(error))
